import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mmhandlift.crop import Crop
from mmhandlift.files import graph_path
from mmhandlift.inference.detector import NetworkDetector
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.network import ModelFiles
from mmhandlift.inference.runtimes import open_network
from mmhandlift.media.pictures import read_picture
from mmhandlift.media.video import VideoWriter
from mmhandlift.skeleton import SIDES

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs an example on three frames of two open hands, and gives its globals."""
    with VideoWriter.open(tmp_path / 'clip.mp4', 25) as video:
        for time_s in (0, 0.04, 0.2):
            video.write(time_s, read_picture(ROOT / 'docs/images/sample.jpg'))
    monkeypatch.setattr('sys.argv', ['example', str(tmp_path / 'clip.mp4')])
    return lambda name: runpy.run_path(str(ROOT / 'examples' / name), run_name='__main__')


def test_the_callback_follows_both_hands_and_survives_a_bad_frame(run, capsys):
    run('callback.py')['on_frame'](None, 1.0)
    *lines, skipped = capsys.readouterr().out.splitlines()
    times, hands = zip(*(line.split(' s ') for line in lines), strict=True)
    assert times == ('0.000', '0.040', '0.200')
    assert set(hands) in ({'0:left 1:right'}, {'0:right 1:left'})
    assert skipped.startswith('Skipped a frame')


def test_a_pinch_presses_drags_and_releases(run):
    def frame(time, gap_mm):
        joints = np.zeros((21, 3))
        joints[20, 0] = gap_mm or 0
        hand = {'track_id': 7, 'keypoints_3d': joints, 'keypoints': [(time, 0)] * 21}
        return {'time': time, 'predictions': [[hand] if gap_mm else []]}

    results = [frame(*each) for each in enumerate([30, 10, 30, 60, 30, 10, None])]
    assert [(time, event) for time, _, event, _ in run('pinch.py')['events'](results)] == [
        *((1, 'press'), (2, 'drag'), (3, 'release')),
        *((5, 'press'), (6, 'release')),
    ]


def test_the_graphs_alone_give_the_hands_that_the_package_does():
    picture, script = ROOT / 'docs/images/sample.jpg', ROOT / 'examples/exported_graphs.py'
    command = [sys.executable, script, graph_path('finder'), graph_path('pose'), picture]
    hands = list(map(json.loads, subprocess.check_output(command).splitlines()))
    pose, finder = (open_network(ModelFiles.of(kind, None, None)) for kind in ('pose', 'finder'))
    estimator = TopDownEstimator(pose, NetworkDetector(finder), max_passes=1)
    by_side = {SIDES[hand.is_right]: hand for hand in estimator.find([read_picture(picture)])[0]}
    assert sorted(hand['hand_side'] for hand in hands) == sorted(by_side) == ['left', 'right']
    for hand in hands:
        ours = by_side[hand['hand_side']]
        assert np.linalg.norm(hand['keypoints'] - ours.keypoints_px, axis=1).mean() < 4
        assert np.linalg.norm(hand['keypoints_3d'] - 40 * ours.joints, axis=1).mean() < 4


def test_the_documented_test_vector_is_that_of_our_crop():
    crop, page = Crop(300, 200, 240, 0.5), (ROOT / 'docs/export.md').read_text()
    keypoint, joint = crop.to_picture(np.array([50, 20]), 192), [1, -2, 0.5] @ crop.axes * 40
    assert '| 50, 20 | {:.2f}, {:.2f} |'.format(*keypoint) in page
    assert '| 1, -2, 0.5 | {:.2f}, {:.2f}, {:.2f} |'.format(*joint) in page
