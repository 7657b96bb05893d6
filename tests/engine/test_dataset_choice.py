"""Any weights on any dataset, in one command."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from fakes import write_coco, write_freihand, write_interhand
from mmengine import Config
from mmpose.registry import DATASETS, MODELS

from mmhandlift import HandInferencer
from mmhandlift.engine import scripts
from mmhandlift.engine.dataset_choice import use_test_sets
from mmhandlift.files import config_path


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv('MMHANDLIFT_DATA', raising=False)


def score(config, weights, *options):
    scripts.score([str(config), str(weights), '--out', 'scores.json', *options])
    return json.loads(Path('scores.json').read_text())


def test_the_bundled_model_on_benchmarks_and_on_a_users_labels():
    write_freihand(Path('data/freihand'), 'evaluation', count=1)
    write_interhand(Path('data/interhand'), 'test')
    write_coco(Path('mine'), count=1)
    options = [f'--dataset={name}' for name in ('freihand', 'interhand', 'mine')]
    scores = score(config_path('bundled_pose'), 'mmhandlift://bundled_pose', *options)
    for source in ('freihand', 'single', 'interacting', 'mine'):
        assert 0 < scores[f'{source}/pa_mpjpe_mm'] < scores[f'{source}/mpjpe_mm'] < 1000


def test_the_bundled_test_set_needs_no_file():
    [source] = Config.fromfile(config_path('bundled_pose')).test_dataloader.dataset.sources.values()
    assert not source.keys() & {'renderer', 'ann_file'}


@pytest.mark.parametrize('name', ['bundled_pose', 'imagenet_pose', 'finetune_coco'])
def test_no_test_crop_is_turned_by_the_labels(name):
    dataset = Config.fromfile(config_path(name)).test_dataloader.dataset
    assert not [
        part for part in (*dataset.sources.values(), *dataset.pipeline) if 'framing' in part
    ]


@pytest.mark.usefixtures('mmpose_scope')
def test_a_chosen_set_gets_its_published_crop_whatever_the_configs_was(tiny_pose):
    write_coco(Path('mine'))
    cfg = Config.fromfile(tiny_pose[0])
    cfg.test_dataloader.dataset.pipeline[1].framing = dict(upright=True)
    use_test_sets(cfg, ['mine'])
    assert DATASETS.build(cfg.test_dataloader.dataset)[0]['data_samples'].crop.angle == 0


@pytest.mark.usefixtures('mmpose_scope')
@pytest.mark.parametrize(
    ('name', 'key'), [('lifter_stb', 'freihand/mpjpe_mm'), ('pose_lifter_stb', 'MPJPE')]
)
def test_a_lifter_alone_is_scored_from_the_labels_of_any_set(name, key):
    write_freihand(Path('data/freihand'), 'evaluation', count=1)
    shutil.rmtree('data/freihand/evaluation')
    cfg = Config.fromfile(config_path(name))
    if name == 'lifter_stb':
        cfg.model.backbone.update(modules=(1, 1, 1), widths=(32, 4, 4, 4), blocks=1, bottlenecks=1)
    cfg.dump('lifter.py')
    torch.save(MODELS.build(cfg.model).state_dict(), 'lifter.pth')
    scores = score('lifter.py', 'lifter.pth', '--dataset=freihand')
    assert 0 < scores[key] < 1000
    assert not [name for name in scores if name.endswith('_px')]


def test_a_detector_is_scored_on_the_whole_pictures_of_a_users_labels():
    sample = Path(__file__).parents[2] / 'docs' / 'images' / 'sample.jpg'
    list(HandInferencer()(sample, coco='mine.json'))
    finder = config_path('bundled_finder'), 'mmhandlift://bundled_finder'
    assert score(*finder, '--dataset=mine.json')['mine/recall'] == 1


@pytest.mark.usefixtures('mmpose_scope')
@pytest.mark.filterwarnings('ignore:The metainfo config file')
def test_a_stock_model_scores_alike_on_its_dataset_and_on_ours():
    write_coco(Path('mine'))
    codec = dict(type='MSRAHeatmap', input_size=(32, 32), heatmap_size=(32, 32), sigma=1)
    model = dict(
        type='TopdownPoseEstimator',
        data_preprocessor=dict(type='PoseDataPreprocessor', mean=[0] * 3, std=[255] * 3),
        backbone=dict(type='ResNet', depth=18, base_channels=4, stem_channels=4),
        head=dict(type='HeatmapHead', in_channels=32, out_channels=21, decoder=codec),
    )
    model['head'].update(deconv_out_channels=[4] * 5, deconv_kernel_sizes=[4] * 5)
    steps = [dict(type=name) for name in ('LoadImage', 'GetBBoxCenterScale', 'PackPoseInputs')]
    steps.insert(2, dict(type='TopdownAffine', input_size=(32, 32)))
    dataset = dict(
        type='OneHand10KDataset', data_root='mine', ann_file='labels.json', pipeline=steps
    )
    loader = dict(dataset=dataset, sampler=dict(type='DefaultSampler', shuffle=False))
    settings = dict(model=model, test_dataloader=loader, test_cfg={}, default_scope='mmpose')
    Config(settings | dict(test_evaluator=dict(type='HandMetric'))).dump('stock.py')
    torch.manual_seed(0)
    tensors = MODELS.build(model).state_dict() | {'data_preprocessor.mean': torch.zeros(3)}
    torch.save(tensors, 'stock.pth')  # as MMPose's older releases saved it
    theirs, ours = score('stock.py', 'stock.pth'), score('stock.py', 'stock.pth', '--dataset=mine')
    # Only the root differs: the wrist there, and the palm centre here.
    assert ours['mine/epe_mean_px'] == pytest.approx(theirs['onehand10k/epe_mean_px'], rel=0.05)

    skeleton = dict(from_file='configs/_base_/datasets/onehand10k.py')
    loader['dataset'] = dict(
        type='CombinedDataset', metainfo=skeleton, datasets=[dataset], pipeline=steps
    )
    Config(settings).dump('combined.py')
    assert score('combined.py', 'stock.pth', '--dataset=mine') == ours


def test_an_unknown_name_lists_the_known_ones(tiny_pose):
    with pytest.raises(SystemExit, match=r'--dataset frei: .*rhd, stb, dexter_object, freihand'):
        score(*tiny_pose, '--dataset', 'frei')
