"""The lifter over each kind of MMPose's 2D heads, and with parts left out or swapped."""

from pathlib import Path

import mmpose
import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import DATASETS, MODELS

from mmhandlift.datasets.mix import Draw
from mmhandlift.deploy.export import export
from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.engine.runner import HandRunner
from mmhandlift.errors import InputError
from mmhandlift.files import config_path
from mmhandlift.inference.network import ModelFiles
from mmhandlift.inference.onnx_runtime import open_graph
from mmhandlift.models.estimate import Estimate
from mmhandlift.models.loading import load_weights

pytestmark = pytest.mark.usefixtures('mmpose_scope')

STOCK = Path(mmpose.__file__).parent / '.mim' / 'configs'
SIZE = (64, 64)
MSRA = dict(type='MSRAHeatmap', input_size=SIZE, heatmap_size=(16, 16), sigma=1, unbiased=True)
UDP = dict(type='UDPHeatmap', input_size=SIZE, heatmap_size=(16, 16), sigma=1)
SIMCC = dict(type='SimCCLabel', input_size=SIZE, sigma=2, normalize=False)
REGRESSION = dict(type='RegressionLabel', input_size=SIZE)
MAPS = dict(type='HeatmapHead', in_channels=4, out_channels=21, deconv_out_channels=None)
RTMCC = dict(
    type='RTMCCHead', in_channels=4, out_channels=21, input_size=SIZE, in_featuremap_size=(16, 16)
)
POOLED = dict(in_channels=4, num_joints=21, decoder=REGRESSION)
HEADS = dict(
    msra=dict(MAPS, decoder=MSRA),
    udp=dict(MAPS, decoder=UDP),
    simcc=dict(RTMCC, decoder=SIMCC),
    plain_simcc=dict(RTMCC, type='SimCCHead', deconv_out_channels=None, decoder=SIMCC),
    regression=dict(POOLED, type='RegressionHead'),
    rle=dict(POOLED, type='RLEHead'),
    coco=dict(RTMCC, decoder=dict(type='WristFirst', codec=SIMCC)),
    rhd=dict(MAPS, decoder=dict(type='WristFirst', layout='rhd', codec=MSRA)),
)
NETWORK_MAPS = {'model.lifter.maps': 'network', 'model.lifter.map_size': 8}
KEYPOINTS = np.random.default_rng(0).uniform(24, 40, (1, 21, 2)).astype('f4')


@pytest.fixture
def configured(tiny_pose, fake_data, monkeypatch):
    def make(head='msra', **options):
        cfg = Config.fromfile(tiny_pose[0])
        cfg.model.head = HEADS[head]
        if 'num_joints' in HEADS[head]:
            cfg.model.neck = dict(type='GlobalAveragePooling')
        cfg.merge_from_dict(options)
        torch.manual_seed(0)
        return cfg

    monkeypatch.setenv('MMHANDLIFT_DATA', str(fake_data))
    return make


def batch(model, loader, items):
    dataset = DATASETS.build(loader.dataset)
    fit_pipelines(dataset, model)
    return pseudo_collate([dataset[item] for item in items])


def assert_learns(cfg, pictures=True):
    model = MODELS.build(cfg.model)
    data = batch(model, cfg.train_dataloader, [Draw(i, i, pictures) for i in (0, 7)])
    sum(model(**model.data_preprocessor(data), mode='loss').values()).backward()
    for name, weight in (model if pictures else model.lifter).named_parameters():
        assert weight.grad.isfinite().all(), name
    return model.eval()


@pytest.mark.parametrize('head', HEADS)
def test_a_perfect_head_is_read_without_bias(configured, head):
    model = MODELS.build(configured(head).model)
    target = model.head.decoder.encode(KEYPOINTS, np.ones((1, 21), 'f4'))
    target = {name: torch.from_numpy(value) for name, value in target.items()}
    if 'heatmaps' in target:
        output = target['heatmaps'][None]
        torch.testing.assert_close(
            model.reader.draw(torch.from_numpy(KEYPOINTS)), output, atol=0.02, rtol=0
        )
    elif 'keypoint_labels' in target:
        output = target['keypoint_labels']
    else:
        output = target['keypoint_x_labels'], target['keypoint_y_labels']
    keypoints, scores = model.reader.read(output)
    np.testing.assert_allclose(keypoints, KEYPOINTS, atol=0.26)  # SimCC's bins are half a pixel
    assert abs((keypoints.numpy() - KEYPOINTS).mean()) < 0.05
    assert scores.min() > 0.75


@pytest.mark.parametrize('head', HEADS)
def test_every_head_trains_and_predicts_in_3d(configured, head):
    cfg = configured(head, **{'model.test_cfg.flip_test': True})
    model = assert_learns(cfg)
    [sample] = model.test_step(batch(model, cfg.test_dataloader, [0]))
    assert sample.input_size == SIZE
    assert np.isfinite(sample.pred_instances.keypoints_3d).all()


@pytest.mark.parametrize('head', ['simcc', 'rle', 'coco'])
def test_joints_are_where_mmposes_own_model_puts_them(configured, head):
    cfg = configured(head)
    model = MODELS.build(cfg.model).eval()
    stock = MODELS.build(stock_model(cfg)).eval()
    stock.load_state_dict(model.state_dict(), strict=False)
    with torch.no_grad():
        ours, theirs = (
            each.test_step(batch(each, cfg.test_dataloader, [0]))[0].pred_instances
            for each in (model, stock)
        )
    np.testing.assert_allclose(ours.keypoints, theirs.keypoints, atol=1e-2)


@pytest.mark.parametrize(
    ('head', 'options'),
    [('coco', {'model.test_cfg.flip_test': True, 'model.side_head': None}), ('udp', NETWORK_MAPS)],
)
def test_the_exported_graph_agrees(configured, tmp_path, head, options):
    cfg = configured(head, **options)
    model = MODELS.build(cfg.model).eval()
    cfg.dump(tmp_path / 'config.py')
    torch.save(model.state_dict(), tmp_path / 'weights.pth')
    graph = export(ModelFiles.of('pose', tmp_path / 'config.py', tmp_path / 'weights.pth'))
    crops = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)
    outputs = open_graph(graph, 'pose', 'graph').run(crops)
    for given, expected in zip(outputs, model.estimate(torch.from_numpy(crops)), strict=True):
        np.testing.assert_allclose(given, expected.detach(), atol=2e-3)


def test_with_the_flip_test_a_mirror_image_gives_the_mirrored_hand(configured):
    model = MODELS.build(configured(**{'model.test_cfg.flip_test': True}).model).eval()
    crops = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8)
    seen, mirrored = model.estimate(crops), model.estimate(crops.flip(2))
    flip = torch.tensor([-1, 1, 1])
    torch.testing.assert_close(
        mirrored.keypoints * flip[:2] + torch.tensor([63, 0]), seen.keypoints
    )
    torch.testing.assert_close(mirrored.joints * flip, seen.joints)
    torch.testing.assert_close(1 - mirrored.right, seen.right)


def test_the_flip_test_averages_near_joints_and_takes_the_surer_of_distant_ones():
    def reading(xs, scores):
        keypoints, joints = torch.tensor([[[x, 5.0] for x in xs]]), torch.zeros(1, 2, 3)
        return Estimate(keypoints, torch.tensor([scores]), joints, *torch.ones(2, 1), joints)

    both = reading([10, 10], [0.9, 0.2]).with_mirror_image(reading([87, 9], [0.5, 0.8]), 100)
    assert both.keypoints.tolist() == [[[11, 5], [90, 5]]]


def test_with_no_side_head_the_side_is_told_and_not_scored(configured):
    cfg = configured(**{'model.side_head': None, 'model.test_cfg.true_side': False})
    model = assert_learns(cfg)
    for sample in model.test_step(batch(model, cfg.test_dataloader, [0, 1])):
        found, side = sample.pred_instances, torch.tensor(sample.gt_instances.hand_side)
        keypoints = torch.tensor(sample.crop.to_crop(found.keypoints, 64)).float()
        expected = 40 * model.lift(keypoints, side.float()).detach()
        np.testing.assert_allclose(found.keypoints_3d, expected, atol=1e-2)
        assert 'hand_side' not in found


@pytest.mark.parametrize('pictures', [True, False])
def test_on_the_papers_path_the_lifter_reads_the_networks_heatmaps(configured, pictures):
    model = assert_learns(configured(**NETWORK_MAPS), pictures)
    inputs, read = torch.randn(1, 3, 64, 64), []
    model.lifter.pose.register_forward_pre_hook(lambda _, args: read.append(args[0]))
    model.infer(inputs)
    expected = torch.nn.functional.avg_pool2d(model(inputs, None), 2)
    torch.testing.assert_close(read[0][:1], expected)
    drawn = MODELS.build(configured(**{'model.lifter.map_size': 8}).model)
    with pytest.raises(InputError, match='network_maps'):
        drawn.load_state_dict(model.state_dict())


@pytest.mark.parametrize(
    ('head', 'options', 'cause'),
    [
        ('simcc', NETWORK_MAPS, 'needs a head with heatmaps'),
        ('msra', {'model.lifter.maps': 'network'}, 'multiple of its map_size'),
        ('msra', {**NETWORK_MAPS, 'model.lifter.views.count': 2}, 'no views'),
        ('msra', {'model.side_head': None, 'model.lifter.image_channels': 8}, 'image_channels'),
        ('msra', {'model.head.decoder.input_size': (48, 64)}, 'square'),
        ('msra', {'model.head.decoder.heatmap_size': (32, 32)}, 'decoder expects'),
        ('msra', {'model.head.out_channels': 17}, '17 joints'),
        ('udp', {'model.head.decoder.heatmap_type': 'combined'}, 'gaussian'),
        ('simcc', {'model.head.simcc_split_ratio': 1}, 'decoder expects'),
        ('msra', {'model.head.decoder': None}, 'give one of MSRAHeatmap'),
    ],
)
def test_parts_that_cannot_agree_are_refused(configured, head, options, cause):
    with pytest.raises(InputError, match=cause):
        MODELS.build(configured(head, **options).model).eval().infer(torch.zeros(1, 3, 64, 64))


def stock_model(cfg):
    parts = {key: cfg.model[key] for key in ('backbone', 'neck', 'head') if key in cfg.model}
    return dict(parts, type='TopdownPoseEstimator', data_preprocessor=dict(type='CropPreprocessor'))


@pytest.fixture
def stock_checkpoint(configured, tmp_path):
    """As MMPose saves one: with NumPy arrays in the description of its dataset."""
    state = MODELS.build(stock_model(configured('simcc'))).state_dict()
    state['data_preprocessor.mean'] = torch.zeros(3)
    hands = Config.fromfile(STOCK / '_base_/datasets/onehand10k.py')
    meta = dict(dataset_meta=parse_pose_metainfo(hands.dataset_info))
    torch.save(dict(state_dict=state, meta=meta), tmp_path / 'stock.pth')
    return tmp_path / 'stock.pth', state


def start_from(cfg, checkpoint, folder):
    cfg.update(load_from=str(checkpoint), work_dir=str(folder), log_level='ERROR')
    cfg.train_cfg.phases = [dict(trains='lifter', mix=dict(rhd=1), epochs=1, lr_scale=10)]
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    return HandRunner.from_cfg(cfg)


def test_a_new_lifter_trains_on_a_stock_checkpoint(configured, stock_checkpoint, tmp_path):
    path, state = stock_checkpoint
    model = start_from(configured('coco', **{'model.side_head': None}), path, tmp_path).train()
    assert torch.equal(model.head.cls_x.weight, state['head.cls_x.weight'])
    assert model.lifter.pose.hidden[0].bias.any()  # it starts at zero
    with pytest.raises(InputError, match=r'missing \(first lifter'):
        load_weights(model, path)  # it cannot be scored, since its lifter would be random


def test_a_stock_checkpoint_that_would_mislead_is_refused(configured, stock_checkpoint, tmp_path):
    with pytest.raises(InputError, match="type='WristFirst', layout='coco'"):
        load_weights(MODELS.build(configured('simcc').model), stock_checkpoint[0], to_train=True)
    with pytest.raises(InputError, match='leave it untrained'):
        start_from(configured('coco'), stock_checkpoint[0], tmp_path).train()


def test_the_rtmpose_config_has_the_tensors_of_mmposes_hand_model():
    name = 'hand_2d_keypoint/rtmpose/hand5/rtmpose-m_8xb256-210e_hand5-256x256.py'
    with torch.device('meta'):
        theirs, ours = (
            {key: each.shape for key, each in MODELS.build(cfg.model).state_dict().items()}
            for cfg in map(Config.fromfile, (STOCK / name, config_path('rtmpose')))
        )
    assert theirs == {k: v for k, v in ours.items() if k.startswith(('backbone.', 'head.'))}
