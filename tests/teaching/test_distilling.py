import itertools

import pytest
import torch
from mmengine import Config

from mmhandlift.errors import InputError
from mmhandlift.files import config_path
from mmhandlift.models.loading import load_network
from mmhandlift.teaching.distilling import distil
from mmhandlift.teaching.replay import Replay
from mmhandlift.teaching.student import Student

CPU = torch.device('cpu')


def numbered(count):
    """Batches of four samples whose pictures and labels both hold their number."""
    for start in range(0, count, 4):
        numbers = torch.arange(start, start + 4)
        yield dict(inputs=numbers[:, None].repeat(1, 3), labels=-numbers)
    raise InputError('a picture is missing')


def test_a_replay_keeps_the_newest_samples_with_their_labels_and_never_overuses_them():
    replay = Replay(numbered(10_000), capacity=10, most_uses=2, device=CPU)
    for _ in range(50):
        batch = replay.draw(6)
        assert replay.drawn <= 2 * replay.loaded
        assert (batch['inputs'] == -batch['labels'][:, None]).all()
        assert set(batch['inputs'].ravel().tolist()) <= set(range(replay.loaded)[-10:])


def test_a_loaders_error_reaches_the_trainer():
    with pytest.raises(InputError, match='a picture is missing'):
        Replay(numbered(8), capacity=10, most_uses=1, device=CPU).draw(9)


def on_renders(name):
    """A bundled config with no files to read, and with a teacher that is not trained."""
    cfg = Config.fromfile(config_path(name))
    cfg.model.backbone.init_cfg = cfg.distilling.student.teacher.init_cfg = None
    dataset = cfg.train_dataloader.dataset
    dataset.sources = dict(rendered=dict(dataset.sources.rendered, renderer={}))
    for step in dataset.pipeline:
        step.pop('backgrounds', None)
    cfg.train_cfg.phases[0].mix = dict(rendered=1)
    cfg.distilling.update(batch_size=4, kept=64)
    return cfg


@pytest.mark.usefixtures('mmpose_scope')
def test_copying_draws_the_new_stem_to_the_teachers_and_moves_nothing_else():
    torch.manual_seed(0)
    cfg = on_renders('bundled_finder')
    student = Student(cfg.model, **dict(cfg.distilling.student, teacher_size=64, hinted=1)).train()
    pictures = 255 * torch.rand(4, 3, 8, 8).repeat_interleave(8, 2).repeat_interleave(8, 3)
    batch = dict(
        inputs=pictures, hands=torch.full((4, 1, 6), -1e4), ignored=torch.full((4, 1, 4), -1e4)
    )
    optimiser, errors = torch.optim.Adam(student.parameters(), 1e-2), []
    for _ in range(15):
        optimiser.zero_grad()
        [loss] = student(batch, copying=True).values()
        loss.backward()
        optimiser.step()
        errors.append(loss.item())
    assert errors[-1] < 0.6 * errors[0]
    moved = {name for name, weight in student.named_parameters() if weight.grad is not None}
    assert {name.split('.')[2] for name in moved} == {'stem'}


@pytest.mark.parametrize('name', ['bundled_pose', 'bundled_finder'])
def test_a_run_trains_weights_that_load_and_are_never_replaced(name, tmp_path, monkeypatch, capsys):
    # Each reading of the clock is a second later, so the run has three steps.
    monkeypatch.setattr('mmhandlift.teaching.distilling.monotonic', itertools.count().__next__)
    out = tmp_path / 'out.pth'
    distil({out: on_renders(name)}, seconds=3, workers=0)
    report = capsys.readouterr().out
    assert 'loss_' in report
    assert 'nan' not in report
    trained = load_network(config_path(name), out).state_dict()
    assert all(tensor.isfinite().all() for tensor in trained.values())
    with pytest.raises(InputError, match='exists'):
        distil({out: on_renders(name)}, seconds=3, workers=0)
