"""The command as users start it, with real networks. tests/inference checks what it computes."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from mmhandlift import HandInferencer, __version__
from mmhandlift.cli import main
from mmhandlift.media.pictures import write_picture
from mmhandlift.media.video import VideoWriter

PICTURE = np.random.default_rng(0).integers(0, 255, (96, 128, 3), np.uint8)
# Runs the command, then says what it loaded and whether it reached for the network.
WATCHED = """
import json, os, sys
seen = {'sockets': []}
def watch(event, args):
    if event in ('socket.connect', 'socket.sendto', 'socket.getaddrinfo'):
        seen['sockets'].append(event)
    if event == 'import' and args[0] == 'onnxruntime':
        seen.setdefault('telemetry_off', os.environ.get('ORT_DISABLE_TELEMETRY'))
sys.addaudithook(watch)
from mmhandlift.cli import main
try:
    main(sys.argv[1:])
finally:
    print(json.dumps({**seen, 'modules': list(sys.modules)}))
"""


def watched(*words):
    env = {k: v for k, v in os.environ.items() if k != 'ORT_DISABLE_TELEMETRY'}
    done = subprocess.run(
        [sys.executable, '-c', WATCHED, *words], capture_output=True, text=True, env=env, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope='module')
def models(tiny_pose, tiny_finder):
    """Flags for both networks, whose graphs are in the cache."""
    HandInferencer(*tiny_pose, finder=tiny_finder[0], finder_weights=tiny_finder[1])
    names = ('--model', '--weights', '--finder', '--finder-weights')
    return [f'{name}={path}' for name, path in zip(names, tiny_pose + tiny_finder, strict=True)]


def test_help_loads_no_numerical_library():
    assert not {'numpy', 'cv2', 'torch'} & set(watched('predict', '--help')['modules'])


def test_the_version_is_the_packages(capsys):
    with pytest.raises(SystemExit):
        main(['--version'])
    assert capsys.readouterr().out == f'{__version__}\n'


def test_the_demo_finds_two_hands_without_the_decoders_that_it_does_not_need(tmp_path):
    sample = Path(__file__).parents[1] / 'docs' / 'images' / 'sample.jpg'
    seen = watched('predict', sample, '--out-dir', tmp_path)
    hands = json.loads((tmp_path / 'predictions/sample.json').read_text())
    assert sorted(hand['hand_side'] for hand in hands) == ['left', 'right']
    assert not {'av', 'pillow_heif', 'torch'} & set(seen['modules'])


def test_a_second_run_loads_no_torch_and_reports_to_nobody(models, tmp_path):
    write_picture(tmp_path / 'a.png', PICTURE)
    words = ['predict', tmp_path / 'a.png', '--out-dir', tmp_path, '--bbox-thr=0', *models]
    seen = watched(*words)
    assert json.loads((tmp_path / 'predictions/a.json').read_text())
    assert not {'torch', 'mmpose'} & set(seen['modules'])
    assert (seen['telemetry_off'], seen['sockets']) == ('1', [])


@pytest.mark.skipif(os.name != 'posix', reason='sends a POSIX signal')
def test_ctrl_c_leaves_a_playable_video_and_valid_results(tmp_path):
    with VideoWriter.open(tmp_path / 'a.mp4', 30) as writer:
        for index in range(3000):
            writer.write(index / 30, PICTURE)
    words = ['predict', tmp_path / 'a.mp4', '--out-dir', tmp_path, '--bbox', '9', '9', '90', '90']
    command = [sys.executable, '-m', 'mmhandlift', *words]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            if any(path.stat().st_size for path in tmp_path.rglob('*.json')):
                break
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        err = process.communicate()[1]
    assert (process.returncode, err.splitlines()[-1]) == (130, 'mmhandlift: stopped')
    records = json.loads((tmp_path / 'predictions/a.json').read_text())
    with av.open(str(tmp_path / 'visualizations/a.mp4')) as container:
        assert 0 < sum(1 for _ in container.decode(video=0)) == len(records) < 3000


def test_two_runs_at_once_share_an_output_folder(tmp_path):
    runs = []
    for folder, picture in [('x', PICTURE), ('y', PICTURE[::-1])]:
        write_picture(tmp_path / folder / 'a.png', picture)
        words = ['predict', tmp_path / folder, '--pred-out-dir', tmp_path / 'out', '--quiet']
        runs.append(subprocess.Popen([sys.executable, '-m', 'mmhandlift', *words]))
    assert [run.wait() for run in runs] == [0, 0]
    assert {path.name for path in tmp_path.glob('out/[!.]*')} == {'a.json', 'a_2.json'}


@pytest.mark.skipif(sys.platform != 'linux', reason='caps memory as Linux does')
def test_a_picture_past_the_limit_is_refused_under_a_memory_cap(tmp_path):
    Image.new('1', (17_000, 17_000)).save(tmp_path / 'huge.png')  # 0.9 GB once decoded
    capped = 'ulimit -d 800000 && exec "$0" -m mmhandlift predict "$1"'
    env = dict(os.environ, OMP_NUM_THREADS='1', OPENBLAS_NUM_THREADS='1')
    command = ['sh', '-c', capped, sys.executable, tmp_path / 'huge.png']
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert done.returncode == 1
    assert done.stderr.endswith('huge.png: larger than the limit of 250,000,000 pixels\n')


def test_exported_graphs_stand_in_for_their_configs(tiny_pose, tiny_finder, tmp_path):
    write_picture(tmp_path / 'a.png', PICTURE)
    pose, finder, int8 = (str(tmp_path / f'{name}.onnx') for name in ('pose', 'finder', 'int8'))
    assert main(['export', *map(str, tiny_pose), '--out', pose]) == 0
    assert main(['export', *map(str, tiny_finder), '--out', finder]) == 0
    assert main(['export', *map(str, tiny_finder), '--out', int8, '--int8', str(tmp_path)]) == 0
    assert os.path.getsize(int8) < 0.5 * os.path.getsize(finder)
    from_configs = HandInferencer(*tiny_pose, finder=tiny_finder[0], finder_weights=tiny_finder[1])
    [expected] = from_configs(PICTURE, bbox_thr=0)
    assert list(HandInferencer(pose, finder=finder)(PICTURE, bbox_thr=0)) == [expected]
    assert next(HandInferencer(pose, finder=int8)(PICTURE, bbox_thr=0))['predictions'][0]


def test_export_never_writes_over_a_checkpoint(tiny_pose, capsys):
    assert main(['export', *map(str, tiny_pose), '--out', str(tiny_pose[1])]) == 1
    assert 'must end in .onnx' in capsys.readouterr().err
