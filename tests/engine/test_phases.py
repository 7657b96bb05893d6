"""Runs of the paper's recipe, in this process."""

import os
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest
import torch
from fakes import write_coco
from filelock import FileLock
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.visualization import Visualizer
from mmpose.registry import HOOKS, MODELS
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mmhandlift.engine import scripts
from mmhandlift.engine.checkpoints import SafeCheckpointHook
from mmhandlift.engine.phases import Phase, PhasedTrainLoop
from mmhandlift.engine.precision import set_precision
from mmhandlift.engine.runner import HandRunner
from mmhandlift.errors import InputError
from mmhandlift.evaluation.hand_metric import HandMetric
from mmhandlift.files import config_path

CONFIG = Path(__file__).parents[1] / 'configs' / 'tiny_rhd_stb.py'

# Crops of a quarter of the side take a sixteenth of the time.
SMALL = ('model.head.decoder.input_size=(64,64)', 'model.head.decoder.heatmap_size=(16,16)')


class Killed(BaseException):
    pass


@HOOKS.register_module()
class Spy(Hook):
    """Records each step, and can end the run in the middle of an epoch."""

    steps = []  # noqa: RUF012

    def __init__(self, kill_in=None, poison_in=None):
        self.kill_in, self.poison_in = kill_in, poison_in
        Spy.steps = []

    def before_train_iter(self, runner, batch_idx, data_batch):
        if (runner.epoch, batch_idx) == (self.kill_in, 1):
            raise Killed
        if runner.epoch == self.poison_in:
            runner.model.head.final_layer.bias.data.fill_(float('nan'))
        names = runner.model.named_parameters()
        Spy.steps.append(
            dict(
                epoch=runner.epoch,
                lr=runner.optim_wrapper.get_lr()['lr'][0],
                samples=[(s.dataset_name, s.id, s.crop) for s in data_batch['data_samples']],
                trained={name.split('.')[0] for name, weight in names if weight.requires_grad},
                pictures=data_batch['inputs'][0].numel() > 0,
            )
        )


@pytest.fixture(scope='module')
def train(fake_data):
    def run(work_dir, *options, flags=(), config=CONFIG):
        spy = ['custom_hooks.0.type=Spy', *SMALL, *options]
        scripts.train([str(config), '--work-dir', str(work_dir), *flags, '--cfg-options', *spy])
        return Spy.steps

    with mock.patch.dict('os.environ', MMHANDLIFT_DATA=str(fake_data)):
        yield run


@pytest.fixture(scope='module')
def whole(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp('whole')
    return folder, train(folder)


def test_the_papers_recipe():
    cfg = Config.fromfile(config_path('hrnet_rhd_stb'))
    phases, lr = [Phase(**phase) for phase in cfg.train_cfg.phases], cfg.optim_wrapper.optimizer.lr
    rates = [lr * phase.rate(epoch, 0, 1) for phase in phases for epoch in range(phase.epochs)]
    assert rates == pytest.approx(([1e-3] * 10 + [1e-4] * 10) * 2 + ([1e-5] * 15 + [1e-6] * 10) * 2)
    assert cfg.train_dataloader.batch_size == 16


def test_warm_up_and_cosine():
    phase = Phase({}, epochs=2, cosine=True, warmup_iters=3)
    assert [phase.rate(0, 0, 10), phase.rate(1, 0, 10)] == pytest.approx([0.25, 0.5])


def test_each_phase_has_its_data_rate_and_weights(whole):
    folder, steps = whole
    net, lifter = {'backbone', 'head', 'side_head'}, {'lifter'}
    phases = [
        (dict(rhd=6), 1e-3, net),
        (dict(rhd=6, stb=6), 1e-3, net),
        (dict(rhd=6), 1e-5, lifter),
        (dict(stb=10, rhd=2), 1e-5, lifter),
    ]
    for epoch in range(8):
        counts, lr, trained = phases[epoch // 2]
        ours = [step for step in steps if step['epoch'] == epoch]
        assert Counter(sample[0] for step in ours for sample in step['samples']) == counts
        for step in ours:
            assert step['lr'] == pytest.approx(lr * 0.1 ** (epoch % 2))
            assert (step['trained'], step['pictures']) == (trained, trained == net)
    assert [path.name for path in folder.glob('*.pth')] == ['epoch_8.pth']


@pytest.mark.parametrize('epoch', [4, 5])
def test_a_run_killed_in_phase_3_ends_as_if_it_had_not_been(train, whole, tmp_path, epoch):
    with pytest.raises(Killed):
        train(tmp_path / 'first', f'custom_hooks.0.kill_in={epoch}')
    moved = shutil.move(tmp_path / 'first', tmp_path / 'moved')
    before = torch.load(moved / f'epoch_{epoch}.pth', weights_only=True)['state_dict']
    resumed = train(moved, 'train_dataloader.num_workers=1', flags=['--resume'])

    assert resumed == [step for step in whole[1] if step['epoch'] >= epoch]
    after, expected = (torch.load(f / 'epoch_8.pth')['state_dict'] for f in (moved, whole[0]))
    torch.testing.assert_close(after, expected, rtol=0, atol=0)
    for name, tensor in before.items():
        assert torch.equal(after[name], tensor) != name.startswith('lifter'), name


def test_a_loss_that_turns_nan_stops_the_run_and_keeps_the_good_checkpoint(train, tmp_path):
    with pytest.raises(SystemExit, match=r'diverged.*the loss at step'):
        train(tmp_path, 'custom_hooks.0.poison_in=1')
    assert [path.name for path in tmp_path.glob('*.pth')] == ['epoch_1.pth']


def test_a_full_disk_leaves_a_run_that_resumes_at_the_configured_rate(train, tmp_path):
    def fill(path, data):
        with open(path, 'wb') as file:
            file.write(data[:100])
        raise OSError('No space left on device')

    train(tmp_path, 'train_cfg.max_epochs=1', flags=['--no-validate'])
    with mock.patch.object(Path, 'write_bytes', fill), pytest.raises(SystemExit, match='No space'):
        train(tmp_path, flags=['--resume'])
    assert [path.name for path in tmp_path.glob('*.pth')] == ['epoch_1.pth']
    options = ['train_cfg.max_epochs=2', 'optim_wrapper.optimizer.lr=5e-4']
    steps = train(tmp_path, *options, flags=['--resume', '--no-validate'])
    assert {(step['epoch'], step['lr']) for step in steps} == {(1, 5e-4 * 0.1)}


def test_forgetting_to_resume_loses_no_checkpoint(train, tmp_path):
    train(tmp_path, 'train_cfg.max_epochs=1', flags=['--no-validate'])
    first = (tmp_path / 'epoch_1.pth').read_bytes()
    (tmp_path / '.left_by_a_kill.partial.pth').touch()
    train(tmp_path, 'train_cfg.max_epochs=1', 'randomness.seed=1', flags=['--no-validate'])
    assert not list(tmp_path.glob('.*'))
    assert (tmp_path / 'epoch_1.pth').read_bytes() != first
    assert [path.read_bytes() for path in tmp_path.glob('before_*/epoch_1.pth')] == [first]


@pytest.fixture
def finished(whole, tmp_path):
    """A copy of a finished run's work folder."""
    return shutil.copytree(whole[0], tmp_path / 'run')


@pytest.mark.parametrize('record', [None, '/gone/epoch_3.pth'])
def test_resuming_needs_no_record_of_the_latest_checkpoint(train, finished, record):
    path, before = finished / 'last_checkpoint', (finished / 'epoch_8.pth').read_bytes()
    path.write_text(record) if record else path.unlink()
    assert train(finished, flags=['--resume']) == []
    assert (finished / 'epoch_8.pth').read_bytes() == before


@pytest.mark.parametrize('start', ['afresh', 'earlier', 'elsewhere'])
def test_no_start_replaces_a_checkpoint_that_it_does_not_follow_from(train, whole, finished, start):
    (finished / 'last_checkpoint').unlink()
    for name in ('epoch_1.pth', 'epoch_9.pth'):
        (finished / name).write_text(name)
    origin = dict(earlier=finished, elsewhere=whole[0]).get(start)
    flags = ['--resume', str(origin / 'epoch_8.pth')] if origin else []
    train(finished, 'train_cfg.max_epochs=1', flags=[*flags, '--no-validate'])
    aside = sorted(path.name for path in finished.glob('before_*/*'))
    assert aside == ['epoch_1.pth', 'epoch_8.pth', 'epoch_9.pth'][2 * (start == 'earlier') :]


def test_a_users_config_in_the_work_folder_is_never_replaced(train, finished):
    saved, flags = finished / CONFIG.name, dict(flags=['--resume'])
    train(finished, 'train_cfg.val_interval=7', **flags)
    assert 'val_interval=7' in saved.read_text()
    train(finished, 'train_cfg.val_interval=6', config=saved, **flags)
    assert 'val_interval=7' in saved.read_text()
    saved.write_text(mine := f'# Mine.\n_base_ = [{str(CONFIG)!r}]\n')
    for config in (saved, CONFIG):
        train(finished, config=config, **flags)
        assert saved.read_text() == mine


def test_a_second_run_in_a_folder_is_refused_and_changes_nothing(train, finished):
    before = {path: path.read_bytes() for path in finished.glob('*.p*')}
    with FileLock(finished / 'run.lock'), pytest.raises(SystemExit, match='Another run is train'):
        train(finished, 'randomness.seed=1')
    assert {path: path.read_bytes() for path in finished.glob('*.p*')} == before


def test_a_lifter_phase_with_no_3d_labels_stops_the_run_before_it_starts(train, tmp_path):
    source = 'train_dataloader.dataset.sources.flat'
    flat = [f'{source}.type=CocoHandDataset', f'{source}.ann_file={write_coco(tmp_path)[0]}']
    mix = ['train_cfg.phases.2.mix.rhd=0', 'train_cfg.phases.2.mix.flat=1']
    with pytest.raises(SystemExit, match='Phase 3 trains the lifter, but no hand in flat has'):
        train(tmp_path, *flat, f'{source}.sides=False', *mix)
    assert not Spy.steps


@pytest.mark.parametrize(('fails', 'kept'), [(True, 1), (False, 2)])
def test_the_best_checkpoint_goes_only_once_a_better_is_written(train, tmp_path, fails, kept):
    def write(path, data, original=Path.write_bytes):
        if fails and list(tmp_path.glob('epoch_2.pth')) and path.suffix == '.pth':
            raise OSError('No space left on device')
        original(path, data)

    best = ['default_hooks.checkpoint.save_best=score', 'default_hooks.checkpoint.rule=greater']
    scores = mock.patch.object(HandMetric, 'evaluate', side_effect=[dict(score=1), dict(score=2)])
    with scores, mock.patch.object(Path, 'write_bytes', write), suppress(SystemExit):
        train(tmp_path, 'train_cfg.max_epochs=2', 'train_cfg.val_interval=1', *best)
    assert [path.name for path in tmp_path.glob('best_*')] == [f'best_score_epoch_{kept}.pth']


def test_runs_that_start_in_the_same_second_each_keep_their_own_best(train, tmp_path):
    best = ['default_hooks.checkpoint.save_best=score', 'default_hooks.checkpoint.rule=greater']
    scores = mock.patch.object(HandMetric, 'evaluate', side_effect=[dict(score=2), dict(score=1)])
    with scores, mock.patch('time.strftime', return_value='20270101_000000'):
        for name in 'ab':
            train(tmp_path / name, 'train_cfg.max_epochs=1', *best)
    assert len(list(tmp_path.glob('*/best_*'))) == 2


def test_tensorboard_gets_losses_scores_and_pictures(train, tmp_path):
    backend = 'visualizer.vis_backends.0.type=TensorboardVisBackend'
    drawing = ['visualizer.name=board', 'default_hooks.visualization.enable=True']
    train(tmp_path, 'train_cfg.max_epochs=1', backend, *drawing)
    Visualizer.get_instance('board').close()
    tags = EventAccumulator(str(next(tmp_path.glob('*/vis_data')))).Reload().Tags()
    assert {'loss_heatmaps', 'rhd/epe_mean_px'} < set(tags['scalars'])
    assert tags['images'] == ['rhd_000000']


@pytest.mark.parametrize(('cores', 'workers'), [(2, 0), (8, 2), (64, 8)])
def test_loader_workers_leave_a_cpus_cores_to_pytorch(monkeypatch, cores, workers):
    monkeypatch.setattr('mmhandlift.engine.settings.usable_cores', lambda: cores)
    monkeypatch.setattr('mmengine.device.get_device', lambda: 'cpu')
    path = config_path('hrnet_rhd_stb')
    assert scripts._read_config(path, None).train_dataloader.num_workers == workers
    asked = {'train_dataloader.num_workers': 5}
    assert scripts._read_config(path, asked).train_dataloader.num_workers == 5


def test_workers_come_in_a_number_that_keeps_repeated_renders_together(monkeypatch):
    monkeypatch.setattr('mmhandlift.engine.settings.usable_cores', lambda: 24)
    monkeypatch.setattr('mmengine.device.get_device', lambda: 'cpu')
    assert (
        scripts._read_config(config_path('imagenet_pose'), None).train_dataloader.num_workers == 4
    )


def test_a_config_inside_a_checkpoint_is_not_run(train, whole, tmp_path):
    checkpoint = torch.load(whole[0] / 'epoch_8.pth')
    checkpoint['meta']['config'] = f"open('{tmp_path / 'ran'}', 'w').close()"
    torch.save(checkpoint, tmp_path / 'armed.pth')
    assert train(tmp_path, flags=['--resume', str(tmp_path / 'armed.pth')]) == []
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('resuming', [False, True])
def test_a_checkpoint_that_cannot_be_used_is_named_and_never_run(
    train, tiny_pose, tmp_path, resuming
):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / 'ran'),)

    torch.save(dict(state_dict={}, meta=Trap()), tmp_path / 'trap.pth')
    (tmp_path / 'cut.pth').write_bytes(tiny_pose[1].read_bytes()[:9000])
    causes = {tmp_path / 'trap.pth': 'damaged', tmp_path / 'cut.pth': 'damaged'}
    for path, cause in (
        causes | {tiny_pose[1]: 'no run to resume'} if resuming else causes
    ).items():
        with pytest.raises(SystemExit, match=f'{path.name}.*{cause}'):
            train(tmp_path, f'load_from={path}', flags=['--resume', str(path)] * resuming)
    assert not (tmp_path / 'ran').exists()


def test_scoring_leaves_the_runs_saved_config_alone(train, whole):
    saved = whole[0] / CONFIG.name
    before = saved.read_bytes()
    scripts.score([str(saved), str(whole[0] / 'epoch_8.pth')])
    assert saved.read_bytes() == before


def test_a_weight_that_is_not_finite_is_never_saved():
    checkpoint = dict(state_dict={'head.weight': torch.tensor([1, float('inf')])})
    with pytest.raises(InputError, match=r'head\.weight is not finite'):
        SafeCheckpointHook().before_save_checkpoint(None, checkpoint)


def test_starting_from_weights_downloads_no_imagenet_ones(monkeypatch):
    monkeypatch.setattr(scripts, '_runner', runner := mock.Mock())
    options = ['--cfg-options', 'load_from=weights.safetensors']
    scripts.train([str(config_path('imagenet_finder')), *options])
    assert runner.call_args.args[0].model.backbone.pretrained is False


def test_mixed_precision_trains_both_halves(train, tmp_path):
    options = ['train_cfg.max_epochs=1', 'train_cfg.phases.0.trains=all']
    train(tmp_path, *options, 'train_cfg.phases.0.epoch_size=2', flags=['--amp', '--no-validate'])
    checkpoint = torch.load(tmp_path / 'epoch_1.pth')
    assert 'CpuAmpOptimWrapper' in checkpoint['meta']['cfg']
    assert all(
        state['exp_avg'].isfinite().all() for state in checkpoint['optimizer']['state'].values()
    )


@pytest.mark.parametrize(
    ('has_bfloat16', 'asked', 'mixed'),
    [(True, None, True), (False, None, False), (True, False, False)],
)
def test_mixed_precision_is_the_default_on_a_cpu_that_has_it(
    monkeypatch, has_bfloat16, asked, mixed
):
    assert torch.cpu._is_avx512_bf16_supported() in (True, False)  # it is private, and may go
    monkeypatch.setattr('torch.cpu._is_avx512_bf16_supported', lambda: has_bfloat16)
    monkeypatch.setattr('mmhandlift.engine.precision.get_device', lambda: 'cpu')
    for wrapper in ({}, dict(type='CpuAmpOptimWrapper')):  # as saved on another machine
        set_precision(wrapper, asked)
        assert wrapper == (dict(type='CpuAmpOptimWrapper') if mixed else {})


@pytest.mark.parametrize(
    ('device', 'expected'),
    [
        ('cuda', dict(type='AmpOptimWrapper', loss_scale='dynamic')),
        ('cpu', dict(type='CpuAmpOptimWrapper')),
        ('mps', {}),
    ],
)
def test_a_config_saved_with_amp_on_a_gpu_suits_any_device(monkeypatch, device, expected):
    monkeypatch.setattr('torch.cpu._is_avx512_bf16_supported', lambda: True)
    monkeypatch.setattr('mmhandlift.engine.precision.get_device', lambda: device)
    set_precision(wrapper := dict(type='AmpOptimWrapper', loss_scale='dynamic'))
    assert wrapper == expected


def test_apples_gpu_takes_neither_cudas_precision_nor_its_launcher(monkeypatch):
    for module in ('precision', 'runner'):
        monkeypatch.setattr(f'mmhandlift.engine.{module}.get_device', lambda: 'mps')
    with pytest.raises(InputError, match='leave out --amp'):
        set_precision({}, True)
    with pytest.raises(InputError, match='leave out --launcher'):
        HandRunner.from_cfg(Config(dict(launcher='pytorch')))


@pytest.mark.parametrize(
    ('option', 'message'),
    [
        ('train_cfg.phases.1.trains=2D', "not '2D'"),
        ('train_cfg.phases.3.epoch=1', "'epoch'"),
        ('train_cfg.phases.3.mix.sbt=1', "'sbt'"),
        ('train_dataloader.dataset.label_pipeline=[]', 'label_pipeline'),
        ('train_cfg.phases.9.epochs=1', '--cfg-options: Index 9'),
    ],
)
def test_a_fault_in_the_config_stops_the_run_before_it_starts(train, tmp_path, option, message):
    with pytest.raises(SystemExit, match=message):
        train(tmp_path, option)
    assert not Spy.steps


def test_one_decay_epoch_needs_no_list():
    assert [Phase({}, 3, decay_epochs=2).rate(epoch, 0, 1) for epoch in range(3)] == [1, 1, 0.1]


@pytest.mark.usefixtures('mmpose_scope')
def test_a_backbones_frozen_layers_are_frozen_before_ddp_is_built():
    finder = MODELS.build(Config.fromfile(config_path('imagenet_finder')).model)
    loop = mock.MagicMock(phases=[Phase({}, 1)], _model=finder)
    PhasedTrainLoop._enter(loop, 0)
    assert not finder.backbone.body.conv_stem.weight.requires_grad


def test_no_data_gives_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv('MMHANDLIFT_DATA', str(tmp_path))
    with pytest.raises(SystemExit, match=rf'^error: RHD is missing: {tmp_path}/rhd .*https://'):
        scripts.train([str(CONFIG), '--work-dir', str(tmp_path)])
