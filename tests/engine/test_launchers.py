"""The commands that users type, in processes of their own and outside the checkout."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / 'tests' / 'configs' / 'tiny_rhd_stb.py'
MIM = [sys.executable, '-m', 'mim']


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return str(probe.getsockname()[1])


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp('launchers')


@pytest.fixture(scope='module')
def run(fake_data, folder):
    def start_and_wait(*command, environments=({},)):
        shared = dict(os.environ, MMHANDLIFT_DATA=str(fake_data), CUDA_VISIBLE_DEVICES='')
        shared |= dict(OMP_NUM_THREADS='1', GLOO_SOCKET_IFNAME='lo')
        logs = [folder / f'{rank}.log' for rank in range(len(environments))]
        processes = []
        for log, extra in zip(logs, environments, strict=True):
            with log.open('w') as out:
                processes.append(
                    subprocess.Popen(
                        command, cwd=folder, env=shared | extra, stdout=out, stderr=out
                    )
                )
        for process, log in zip(processes, logs, strict=True):
            assert process.wait(timeout=400) == 0, log.read_text()[-4000:]

    return start_and_wait


@pytest.fixture(scope='module')
def checkpoint(run, folder):
    two = ['--launcher', 'pytorch', '--gpus', '2', '--port', free_port()]
    run(*MIM, 'train', 'mmhandlift', CONFIG, *two, '--work-dir', 'run')
    return folder / 'run' / 'epoch_8.pth'


@pytest.fixture(scope='module')
def metrics(run, folder, checkpoint):
    options = ['--checkpoint', checkpoint, '--out', 'one.json', '--show-dir', 'shown']
    run(*MIM, 'test', 'mmhandlift', CONFIG, *options)
    return json.loads((folder / 'one.json').read_text())


def test_two_processes_train_through_all_phases_and_score_as_one_does(folder, metrics):
    assert {'rhd/auc_20_50mm', 'stb/epe_mean_px', 'stb/side_accuracy'} < metrics.keys()
    scalars = next(folder.glob('run/*/vis_data/scalars.json')).read_text().splitlines()
    assert json.loads(scalars[-1]) == pytest.approx(json.loads(scalars[-1]) | metrics, rel=1e-4)


def test_show_dir_has_a_picture_for_each_sample(folder, metrics):
    names = sorted(path.stem for path in (folder / 'shown').glob('[!.]*'))
    assert names == ['rhd_000000', 'rhd_000001', 'rhd_000002', 'stb_000000', 'stb_000001']


def test_mmposes_own_script_gives_the_same_scores(run, folder, checkpoint, metrics):
    run(*MIM, 'test', 'mmpose', CONFIG, '--checkpoint', checkpoint, '--out', 'stock.json')
    assert json.loads((folder / 'stock.json').read_text()) == pytest.approx(metrics)


def test_two_slurm_tasks_give_the_same_scores(run, folder, checkpoint, metrics):
    job = dict(SLURM_NTASKS='2', SLURM_NODELIST='localhost')
    job |= dict(MASTER_ADDR='127.0.0.1', MASTER_PORT=free_port())
    tasks = [dict(job, SLURM_PROCID=rank, SLURM_LOCALID=rank) for rank in '01']
    options = ['--launcher', 'slurm', '--out', 'slurm.json']
    run(
        sys.executable, ROOT / 'tools' / 'test.py', CONFIG, checkpoint, *options, environments=tasks
    )
    assert json.loads((folder / 'slurm.json').read_text()) == pytest.approx(metrics, rel=1e-4)
