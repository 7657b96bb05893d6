"""Both kinds of model through MMPose's own inferencer, functions, visualizer and metric."""

from pathlib import Path

import numpy as np
import pytest
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.runner import Runner
from mmpose.apis import MMPoseInferencer, inference_topdown, init_model
from mmpose.registry import DATASETS, METRICS, VISUALIZERS
from PIL import Image

from mmhandlift import HandInferencer
from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.errors import InputError
from mmhandlift.files import config_path, weights_path
from mmhandlift.geometry import align_similarity
from mmhandlift.media.pictures import read_picture
from mmhandlift.skeleton import SIDES

TESTS = Path(__file__).parent
SAMPLE = str(TESTS.parent / 'docs' / 'images' / 'sample.jpg')
BLANK = np.full((90, 120, 3), 128, np.uint8)
MODELS = dict(
    bundled_pose=weights_path('bundled_pose'),
    imagenet_pose=TESTS / 'stored' / 'pose_0.1.0.safetensors',
)


@pytest.fixture(scope='module', params=MODELS)
def files(request):
    return str(config_path(request.param)), str(MODELS[request.param])


@pytest.fixture(scope='module')
def stock(files):
    return MMPoseInferencer(*files, device='cpu')


@pytest.fixture(scope='module')
def model(files):
    return init_model(*files, device='cpu')


@pytest.fixture(scope='module')
def ours(files):
    return HandInferencer(model=files[0], weights=files[1], runtime='torch')


def assert_same_hands(found, expected):
    np.testing.assert_allclose(found.keypoints, [h['keypoints'] for h in expected], atol=1)
    # HandInferencer goes on to fit a skeleton, so only the shapes are the same.
    fitted = np.array([hand['keypoints_3d'] for hand in expected])
    assert np.linalg.norm(align_similarity(found.keypoints_3d, fitted) - fitted, axis=2).mean() < 10
    for joints, keypoints in zip(found.keypoints_3d, found.keypoints, strict=True):
        assert np.corrcoef(joints[:, :2].ravel(), (keypoints - keypoints[0]).ravel())[0, 1] > 0.95
        assert 70 < np.linalg.norm(joints, axis=1).max() < 170
    np.testing.assert_allclose(found.bbox_scores, [h['bbox_score'] for h in expected], atol=0.02)
    assert [SIDES[side] for side in found.hand_side] == [h['hand_side'] for h in expected]


def test_the_inferencer_finds_what_ours_does(stock, ours):
    [expected] = next(ours(SAMPLE))['predictions']
    [sample] = next(stock(SAMPLE, return_datasamples=True))['predictions']
    assert sorted(sample.pred_instances.hand_side) == [0, 1]
    assert_same_hands(sample.pred_instances, expected)


def test_no_hand_is_no_result_and_files_are_written(stock, tmp_path):
    options = dict(out_dir=str(tmp_path), draw_bbox=True, draw_heatmap=True, bbox_thr=0.1)
    results = stock([BLANK, SAMPLE], **options)
    assert [len(result['predictions'][0]) for result in results] == [0, 2]
    assert len([*tmp_path.glob('*/*')]) == 4


def test_the_whole_picture_is_one_hand_on_request(files):
    [[hand]] = next(MMPoseInferencer(*files, det_model='whole_image')(BLANK))['predictions']
    assert hand['bbox'] == ([0, 0, 120, 90],)


def test_inference_topdown_refines_each_box_in_order(model, ours):
    boxes = [hand['bbox'] for hand in next(ours(SAMPLE))['predictions'][0]][::-1]
    [expected] = next(ours(SAMPLE, bboxes=boxes))['predictions']
    for sample, hand in zip(inference_topdown(model, SAMPLE, boxes), expected, strict=True):
        assert_same_hands(sample.pred_instances, [hand])
        assert 'picture' not in sample


def test_a_photograph_stored_on_its_side_is_searched_too(model, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(SAMPLE).rotate(90, expand=True).save(tmp_path / 'side.jpg', exif=exif, quality=95)
    [sample] = inference_topdown(model, str(tmp_path / 'side.jpg'))
    assert len(sample.pred_instances) == 2


def test_a_stock_test_pipeline_takes_boxes_but_cannot_search(model, monkeypatch):
    steps = [dict(type=name) for name in ('LoadImage', 'GetBBoxCenterScale', 'PackPoseInputs')]
    steps.insert(2, dict(type='TopdownAffine', input_size=(model.input_size,) * 2))
    [expected] = inference_topdown(model, SAMPLE, [[175, 10, 365, 250]])
    monkeypatch.setitem(model.cfg.test_dataloader.dataset, 'pipeline', steps)
    [sample] = inference_topdown(model, SAMPLE, [[175, 10, 365, 250]])
    apart = sample.pred_instances.keypoints - expected.pred_instances.keypoints
    assert np.median(np.linalg.norm(apart, axis=2)) < 8
    with pytest.raises(InputError, match='must begin with LoadPicture'):
        inference_topdown(model, SAMPLE)


def test_the_side_can_be_told(model, monkeypatch):
    [guessed] = inference_topdown(model, SAMPLE)
    monkeypatch.setitem(model.test_cfg, 'hand_side', 'right')
    [told] = inference_topdown(model, SAMPLE)
    assert told.pred_instances.hand_side.tolist() == [1, 1]
    same = told.pred_instances.keypoints_3d == guessed.pred_instances.keypoints_3d
    assert same.all(axis=(1, 2)).tolist() == (guessed.pred_instances.hand_side == 1).tolist()


@pytest.mark.parametrize('files', ['imagenet_pose'], indirect=True)
def test_heatmaps_lie_on_the_joints(stock):
    results = stock(SAMPLE, return_datasamples=True, draw_heatmap=True)
    [sample] = next(results)['predictions']
    columns, rows = sample.pred_instances.keypoints.round().astype(int).transpose(2, 0, 1)
    maps = sample.pred_fields.heatmaps
    assert np.median(maps[np.arange(21), rows, columns]) > 0.7 > 0.02 > maps.mean()


@pytest.mark.parametrize('files', ['imagenet_pose'], indirect=True)
def test_the_3d_visualizer_draws_a_panel_for_each_hand(model):
    visualizer = VISUALIZERS.build(dict(type='Hand3dVisualizer', name='3d', panels=3))
    visualizer.set_dataset_meta(model.dataset_meta)
    for picture, coloured in ((read_picture(SAMPLE), [True, True, False]), (BLANK, [False] * 3)):
        [sample] = inference_topdown(model, picture)
        drawn = visualizer.add_datasample('hands', picture, sample, out_file=None)
        panels = np.hsplit(drawn[:, -3 * len(picture) :], 3)
        assert [np.ptp(panel, axis=2).max() > 100 for panel in panels] == coloured


def test_mpjpe_scores_millimetres_from_the_palm(model, fake_data):
    source = dict(type='RHDDataset', data_root=str(fake_data / 'rhd'), split='test')
    dataset = DATASETS.build(dict(model.cfg.test_dataloader.dataset, sources=dict(rhd=source)))
    fit_pipelines(dataset, model)
    samples = model.test_step(pseudo_collate([dataset[index] for index in range(3)]))
    samples[2].gt_instances.joints_cam_mm[:] = np.nan
    errors = [
        np.linalg.norm(sample.pred_instances.keypoints_3d - (true - true[:, :1]), axis=2)
        for sample in samples[:2]
        for true in [sample.gt_instances.joints_cam_mm]
    ]
    metric = METRICS.build(dict(type='MPJPE'))
    metric.process(None, [sample.to_dict() for sample in samples])
    assert metric.evaluate(3) == pytest.approx(
        dict(MPJPE=np.mean(errors), MPJPE_rhd=np.mean(errors))
    )


def test_the_lifter_learns_as_the_head_of_a_pose_lifter(fake_data, tmp_path, monkeypatch):
    monkeypatch.setenv('MMHANDLIFT_DATA', str(fake_data))
    cfg = Config.fromfile(config_path('pose_lifter_stb'))
    cfg.model.head.update(pose_convs=(), pose_hidden=(64,), view_convs=(), view_hidden=(64,))
    cfg.update(work_dir=str(tmp_path), log_level='ERROR', val_cfg=None)
    cfg.update(val_dataloader=None, val_evaluator=None)
    cfg.train_cfg.max_epochs, cfg.optim_wrapper.optimizer.lr = 40, 1e-2
    cfg.default_hooks.checkpoint.interval = 40
    cfg.train_dataloader.dataset.update(indices=4)
    cfg.test_dataloader.dataset.update(split='train', indices=4)
    runner = Runner.from_cfg(cfg)
    before = runner.test()
    runner.train()
    after = runner.test()
    assert after['P-MPJPE'] <= after['MPJPE'] < before['MPJPE'] / 3
