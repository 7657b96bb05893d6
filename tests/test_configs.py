"""Every config takes a training step and makes a prediction, and keeps to its device."""

import shutil
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import write_coco, write_dexter_object
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmpose.registry import DATASETS, METRICS, MODELS
from torch.fx.experimental import _config as fx_config
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmhandlift.datasets.dexter_object import SEQUENCES
from mmhandlift.datasets.mix import MixSampler
from mmhandlift.engine.phases import Phase
from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.files import config_path

# The one config with no phases has its own test, among MMPose's routes.
CONFIGS = sorted(
    set(Path(__file__).parents[1].glob('configs/*.py')) - {config_path('pose_lifter_stb').resolve()}
)
PHOTOS = '$MMHANDLIFT_DATA/open/photos/labels.json'
FAKED = ('RHDDataset', 'STBDataset', 'DexterObjectDataset')

# Between them, these have every kind of our own layers and losses.
UNLIKE = [
    path
    for path in CONFIGS
    if path.stem.startswith(('bundled', 'imagenet', 'hrnet_rendered', 'lifter', 'rtmpose'))
]
pytestmark = pytest.mark.usefixtures('mmpose_scope')


@pytest.fixture(scope='module', autouse=True)
def _data(fake_data, tmp_path_factory):
    root = shutil.copytree(fake_data, tmp_path_factory.mktemp('configs') / 'data')
    write_coco(root / 'open' / 'photos', count=12)  # enough for both palms and backs
    for sequence in SEQUENCES:
        write_dexter_object(root / 'dexter_object', sequence, b'0, 0, 500; 9, 9, 500;' * 4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('MMHANDLIFT_DATA', str(root))
        yield


def build(loader, model, training=False):
    """Folders of textures are left out, and the fake photographs stand for any other labels."""
    for part in filter(None, [*loader.dataset.sources.values(), *loader.dataset.pipeline]):
        part.pop('renderer', None)
        part.pop('backgrounds', None)
    for source in filter(None, loader.dataset.sources.values()):
        if source.type == 'RenderedHandDataset':
            source.update(count=4, empty=0)
        elif source.type not in FAKED:
            kept = {key: source[key] for key in ('data_mode', 'pipeline') if key in source}
            source.clear()
            source.update(kept, type='CocoHandDataset', ann_file=PHOTOS)
    dataset = DATASETS.build(loader.dataset)
    fit_pipelines(dataset, model, training)
    return dataset


def backward_in_each_kind_of_phase(model, cfg, precision=nullcontext):
    """Yield the gradients of each."""
    dataset = build(cfg.train_dataloader, model, training=True)
    sampler = MixSampler(dataset, seed=0)
    phases = [Phase(**phase) for phase in cfg.train_cfg.phases]
    for phase in {(phase.trains, phase.pictures): phase for phase in phases}.values():
        sampler.plan(phase.mix, 1, phase.pictures)
        model.set_trainable(phase.trains)
        batch = model.data_preprocessor(pseudo_collate([dataset[draw] for draw in sampler]))
        model.zero_grad()
        with precision():
            losses = model.train()(**batch, mode='loss')
        sum(losses.values()).backward()
        yield [weight.grad for weight in model.parameters() if weight.requires_grad]


@pytest.mark.parametrize('path', CONFIGS, ids=lambda path: path.stem)
def test_a_step_in_each_kind_of_phase_and_a_score(path):
    cfg = Config.fromfile(path)
    codec = cfg.model.get('head', {}).get('decoder', {})
    if codec.get('input_size') == (256, 256):  # a quarter of the work
        codec.update(input_size=(128, 128), heatmap_size=[n // 2 for n in codec.heatmap_size])
    model = MODELS.build(cfg.model)
    for gradients in backward_in_each_kind_of_phase(model, cfg):
        assert 0 < sum(gradient.abs().sum() for gradient in gradients) < np.inf

    metric = METRICS.build(cfg.test_evaluator)
    with torch.no_grad():
        samples = model.eval().test_step(pseudo_collate([build(cfg.test_dataloader, model)[0]]))
    metric.process(None, [sample.to_dict() for sample in samples])
    scores = metric.evaluate(1)
    assert scores
    assert np.isfinite(list(scores.values())).all()


@pytest.mark.parametrize('path', UNLIKE, ids=lambda path: path.stem)
def test_a_step_in_bfloat16(path):
    cfg = Config.fromfile(path)
    model, precision = MODELS.build(cfg.model), partial(torch.autocast, 'cpu', torch.bfloat16)
    for gradients in backward_in_each_kind_of_phase(model, cfg, precision):
        assert 0 < sum(gradient.abs().sum() for gradient in gradients) < np.inf


class OneDevice(TorchDispatchMode):
    """Refuses what a GPU would: tensors from two devices, but for copies, indices and scalars."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.overloadpacket.__name__ not in ('copy_', 'index', 'index_put', 'index_put_'):
            leaves = tree_leaves((args, kwargs))
            devices = {each.device for each in leaves if torch.is_tensor(each) and each.dim()}
            assert len(devices) <= 1, op
        return op(*args, **kwargs or {})


@pytest.mark.parametrize('path', UNLIKE, ids=lambda path: path.stem)
def test_no_tensor_is_left_on_the_cpu(path, monkeypatch):
    """PyTorch's meta device, which has shapes and no values, stands in for a GPU."""
    monkeypatch.setattr(torch, 'autocast', lambda *_, **__: nullcontext())  # meta has none
    cfg = Config.fromfile(path)
    model = MODELS.build(cfg.model).to('meta')
    run = model.find if 'finder' in path.stem else model.estimate
    pictures = torch.empty(
        2, *[model.input_size // 32 * 32] * 2, 3, dtype=torch.uint8, device='meta'
    )
    with OneDevice(), fx_config.patch(meta_nonzero_assume_all_nonzero=True):
        for gradients in backward_in_each_kind_of_phase(model, cfg):
            assert all(gradient.is_meta for gradient in gradients)
        model.eval()
        assert all(output.is_meta for output in run(pictures))
