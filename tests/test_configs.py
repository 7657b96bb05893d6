"""Every config takes a training step and makes a prediction."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import write_coco, write_dexter_object
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmpose.registry import DATASETS, METRICS, MODELS

from mmhandlift.datasets.dexter_object import SEQUENCES
from mmhandlift.datasets.mix import MixSampler
from mmhandlift.engine.phases import Phase

CONFIGS = sorted((Path(__file__).parents[1] / 'configs').glob('*.py'))


@pytest.fixture(scope='module')
def data(fake_data, tmp_path_factory):
    root = shutil.copytree(fake_data, tmp_path_factory.mktemp('configs') / 'data')
    write_coco(root / 'open' / 'photos', count=12)  # enough for both palms and backs
    for name in ('train.json', 'val.json'):
        write_coco(root)[0].rename(root / name)
    for sequence in SEQUENCES:
        write_dexter_object(root / 'dexter_object', sequence, b'0, 0, 500; 9, 9, 500;' * 4)
    return root


def build(loader, path):
    for part in filter(None, [*loader.dataset.sources.values(), *loader.dataset.pipeline]):
        if part['type'] == 'RenderedHandDataset':
            part.update(count=4)
        if path.stem.startswith('bundled'):
            part.pop('renderer', None)  # only these may name folders, which are not here
    return DATASETS.build(loader.dataset)


@pytest.mark.usefixtures('mmpose_scope')
@pytest.mark.parametrize('path', CONFIGS, ids=lambda path: path.stem)
def test_a_step_in_each_kind_of_phase_and_a_score(path, data, monkeypatch):
    monkeypatch.setenv('MMHANDLIFT_DATA', str(data))
    cfg = Config.fromfile(path)
    model, dataset = MODELS.build(cfg.model), build(cfg.train_dataloader, path)
    sampler = MixSampler(dataset, seed=0)
    phases = [Phase(**phase) for phase in cfg.train_cfg.phases]
    for phase in {(phase.trains, phase.pictures): phase for phase in phases}.values():
        sampler.plan(phase.mix, 1, phase.pictures)
        model.set_trainable(phase.trains)
        batch = model.data_preprocessor(pseudo_collate([dataset[draw] for draw in sampler]))
        model.zero_grad()
        sum(model.train()(**batch, mode='loss').values()).backward()
        gradients = [weight.grad for weight in model.parameters() if weight.requires_grad]
        assert 0 < sum(gradient.abs().sum() for gradient in gradients) < np.inf

    metric = METRICS.build(cfg.test_evaluator)
    with torch.no_grad():
        samples = model.eval().test_step(pseudo_collate([build(cfg.test_dataloader, path)[0]]))
    metric.process(None, [sample.to_dict() for sample in samples])
    scores = metric.evaluate(1)
    assert scores
    assert np.isfinite(list(scores.values())).all()
