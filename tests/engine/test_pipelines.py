"""Pipelines follow the model, and MMPose's own transforms keep the 3D labels right."""

import pickle

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.runner import Runner
from mmpose.registry import DATASETS, MODELS

from mmhandlift.datasets.find_hand import FindHand
from mmhandlift.datasets.mix import Draw
from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.errors import InputError
from mmhandlift.files import config_path
from mmhandlift.geometry import from_canonical, project
from mmhandlift.media.pictures import read_picture

pytestmark = pytest.mark.usefixtures('mmpose_scope')

LOAD, CROP, TARGET = (dict(type=name) for name in ('LoadPicture', 'CropHand', 'GenerateHandTarget'))
PACK, BOX = dict(type='PackHandInputs'), dict(type='GetBBoxCenterScale')
FLIP = dict(type='RandomFlip', prob=0.75, direction=['horizontal', 'vertical', 'diagonal'])
TURN = dict(type='RandomBBoxTransform', rotate_prob=1, scale_factor=(1.3, 1.5))
AFFINE = dict(type='TopdownAffine', input_size=(256, 256))
UDP = dict(_delete_=True, type='UDPHeatmap', input_size=(256, 256), heatmap_size=(64, 64))


@pytest.fixture
def cfg(tiny_pose, fake_data, monkeypatch):
    monkeypatch.setenv('MMHANDLIFT_DATA', str(fake_data))
    return Config.fromfile(tiny_pose[0])


def fitted(cfg, pipeline, training=True):
    model = MODELS.build(cfg.model).eval()
    dataset = DATASETS.build(dict(cfg.train_dataloader.dataset, pipeline=pipeline))
    fit_pipelines(dataset, model, training)
    return model, dataset


@pytest.mark.parametrize(
    ('steps', 'options'),
    [
        ([BOX, FLIP, TURN, AFFINE], {}),
        ([BOX, FLIP, TURN, dict(AFFINE, use_udp=True)], {'model.head.decoder': UDP}),
        ([FLIP, dict(CROP, framing=dict(turn_deg=40, mirror=0.5))], {}),
    ],
)
def test_3d_labels_and_side_follow_stock_flips_and_turns(cfg, steps, options):
    cfg.merge_from_dict(options)
    model, dataset = fitted(cfg, [dict(type='LoadImage'), *steps, TARGET, PACK])
    plain = fitted(cfg, [LOAD, CROP, TARGET, PACK])[1][0]['data_samples'].gt_instance_labels
    drawn = [dataset[Draw(0, seed, True)] for seed in range(12)]
    for sample in (each['data_samples'] for each in drawn):
        labels, true = sample.gt_instance_labels, sample.gt_instances
        # It is the same shape only if the side changed with each mirroring.
        torch.testing.assert_close(labels.canonical, plain.canonical, atol=1e-4, rtol=0)
        joints = (
            from_canonical(labels.canonical, labels.rotation, labels.hand_side)[0] + labels.palm
        )
        seen, given = (
            (points - points[0]) / (points - points[0]).norm()
            for points in (joints[1:, :2] / joints[1:, 2:], labels.keypoints[0, 1:])
        )
        torch.testing.assert_close(seen, given, atol=1e-4, rtol=0)
        projected = project(true.joints_cam_mm, sample.intrinsics)
        np.testing.assert_allclose(projected[:, 1:], true.keypoints[:, 1:], atol=1e-2)
    assert len({each['data_samples'].flip_direction for each in drawn}) == 4
    losses = model(**model.data_preprocessor(pseudo_collate(drawn[:2])), mode='loss')
    assert all(loss > 0 for loss in losses.values())


@pytest.mark.parametrize('udp', [False, True])
def test_predictions_go_back_through_topdown_affine(cfg, udp):
    cfg.merge_from_dict({'model.head.decoder': UDP} if udp else {})
    pack = dict(type='PackPoseInputs', pack_transformed=True)
    model, dataset = fitted(cfg, [LOAD, BOX, dict(AFFINE, use_udp=udp), pack], training=False)
    [sample] = model.test_step(pseudo_collate([dataset[0]]))
    true = sample.gt_instances
    back = sample.crop.to_picture(true.transformed_keypoints, 256)
    np.testing.assert_allclose(back, true.keypoints, atol=1e-3)


def test_one_option_sets_each_mode_even_for_mmengines_own_runner(cfg, tmp_path):
    decoder = dict(input_size=(64, 64), heatmap_size=(16, 16))
    cfg.merge_from_dict(
        dict(model=dict(virtual_camera=True, upright=True, head=dict(decoder=decoder)))
    )
    cfg.update(work_dir=str(tmp_path), log_level='ERROR')
    cfg.train_cfg.phases = [dict(phase, epochs=1) for phase in cfg.train_cfg.phases[::2]]
    runner = Runner.from_cfg(cfg)
    runner.train()
    assert runner.test()['rhd/epe_mean_px'] > 0
    assert runner.train_dataloader.dataset.pipeline.transforms[1].framing.upright
    sample = runner.test_dataloader.dataset[0]['data_samples']
    assert (sample.input_size, sample.crop.angle) == ((64, 64), 0)
    assert sample.crop.intrinsics is not None


@pytest.mark.parametrize(
    ('steps', 'cause'),
    [
        ([dict(CROP, size=128), TARGET, PACK], '128 x 128 pixels, but the model takes 256'),
        ([BOX, dict(AFFINE, input_size=(192, 256)), TARGET, PACK], '192 x 256 pixels'),
        ([BOX, dict(AFFINE, use_udp=True), TARGET, PACK], 'use_udp=False'),
        ([dict(CROP, virtual_camera=True), TARGET, PACK], 'agree on virtual_camera'),
        ([dict(CROP, framing=dict(upright=True)), TARGET, PACK], 'needs upright=True'),
        ([CROP, FLIP, TARGET, PACK], 'before the crop'),
        ([FLIP, FLIP, CROP, TARGET, PACK], 'only one RandomFlip'),
        ([CROP, TARGET, dict(type='PackPoseInputs')], 'PackHandInputs'),
        ([BOX, AFFINE, PACK], 'need GenerateHandTarget'),
        (
            [CROP, dict(type='GenerateTarget', encoder={k: UDP[k] for k in list(UDP)[1:]}), PACK],
            "UDPHeatmap differs from the head's",
        ),
    ],
)
def test_a_step_that_disagrees_with_the_model_is_refused_before_any_sample(cfg, steps, cause):
    with pytest.raises(InputError, match=cause):
        fitted(cfg, [LOAD, *steps])


def test_the_model_itself_refuses_crops_of_another_size(cfg):
    cfg.test_dataloader.dataset.pipeline[1].size = 128
    sample = DATASETS.build(cfg.test_dataloader.dataset)[0]
    with pytest.raises(InputError, match='128 x 128 pixels'):
        MODELS.build(cfg.model).test_step(pseudo_collate([sample]))


def test_a_pose_lifter_with_no_3d_labels_is_refused(cfg):
    model = MODELS.build(Config.fromfile(config_path('pose_lifter_stb')).model)
    dataset = DATASETS.build(cfg.train_dataloader.dataset.sources.stb)
    dataset.labels.joints_cam_mm = np.full_like(dataset.labels.joints_cam_mm, np.nan)
    with pytest.raises(InputError, match='nothing to learn from'):
        fit_pipelines(dataset, model, training=True)


def test_find_hand_survives_pickling_and_cuts_round_a_hand():
    picture = read_picture(config_path('dexter').resolve().parents[1] / 'docs/images/sample.jpg')
    find = FindHand()
    crop = find(dict(img=picture))['crop']
    assert pickle.loads(pickle.dumps(find))(dict(img=picture))['crop'] == crop
    assert crop.angle == 0
    assert 0.2 * len(picture) < crop.size < 1.2 * len(picture)
