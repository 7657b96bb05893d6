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
from mmhandlift.inference.network import METHODS

CONFIGS = sorted((Path(__file__).parents[1] / 'configs').glob('*.py'))

# Between them, these have every kind of our own layers and losses.
UNLIKE = [path for path in CONFIGS if path.stem.startswith(('bundled', 'hrnet_rendered', 'lifter'))]
pytestmark = pytest.mark.usefixtures('mmpose_scope')


@pytest.fixture(scope='module', autouse=True)
def _data(fake_data, tmp_path_factory):
    root = shutil.copytree(fake_data, tmp_path_factory.mktemp('configs') / 'data')
    write_coco(root / 'open' / 'photos', count=12)  # enough for both palms and backs
    for name in ('train.json', 'val.json'):
        write_coco(root)[0].rename(root / name)
    for sequence in SEQUENCES:
        write_dexter_object(root / 'dexter_object', sequence, b'0, 0, 500; 9, 9, 500;' * 4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('MMHANDLIFT_DATA', str(root))
        yield


def build(loader, path):
    for part in filter(None, [*loader.dataset.sources.values(), *loader.dataset.pipeline]):
        if part['type'] == 'RenderedHandDataset':
            part.update(count=4)
        if path.stem.startswith('bundled'):
            part.pop('renderer', None)  # only these may name folders, which are not here
    return DATASETS.build(loader.dataset)


def backward_in_each_kind_of_phase(model, cfg, path, precision=nullcontext):
    """Yield the gradients of each."""
    dataset = build(cfg.train_dataloader, path)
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
    model = MODELS.build(cfg.model)
    for gradients in backward_in_each_kind_of_phase(model, cfg, path):
        assert 0 < sum(gradient.abs().sum() for gradient in gradients) < np.inf

    metric = METRICS.build(cfg.test_evaluator)
    with torch.no_grad():
        samples = model.eval().test_step(pseudo_collate([build(cfg.test_dataloader, path)[0]]))
    metric.process(None, [sample.to_dict() for sample in samples])
    scores = metric.evaluate(1)
    assert scores
    assert np.isfinite(list(scores.values())).all()


@pytest.mark.parametrize('path', UNLIKE, ids=lambda path: path.stem)
def test_a_step_in_bfloat16(path):
    cfg = Config.fromfile(path)
    model, precision = MODELS.build(cfg.model), partial(torch.autocast, 'cpu', torch.bfloat16)
    for gradients in backward_in_each_kind_of_phase(model, cfg, path, precision):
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
    run = getattr(model, METHODS['finder' if 'finder' in path.stem else 'pose'])
    pictures = torch.empty(2, *[model.input_size] * 2, 3, dtype=torch.uint8, device='meta')
    with OneDevice(), fx_config.patch(meta_nonzero_assume_all_nonzero=True):
        for gradients in backward_in_each_kind_of_phase(model, cfg, path):
            assert all(gradient.is_meta for gradient in gradients)
        model.eval()
        assert all(output.is_meta for output in run(pictures))
