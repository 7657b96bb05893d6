"""The shipped weights, on the README's render of a left hand and a right one."""

import sys
from pathlib import Path

import numpy as np
import pytest

from mmhandlift import HandInferencer
from mmhandlift.media.pictures import read_picture
from mmhandlift.skeleton import FINGERS

PICTURE = read_picture(Path(__file__).parents[2] / 'docs' / 'images' / 'sample.jpg')


@pytest.fixture(scope='module')
def hands_in():
    inferencer = HandInferencer()
    return lambda image: {h['hand_side']: h for h in next(inferencer(image))['predictions'][0]}


def test_two_hands_give_two_results(hands_in):
    assert hands_in(PICTURE).keys() == {'left', 'right'}


# The right hand pinches with its middle finger, which crosses in front of the index.
CROSSED = pytest.mark.xfail(reason='the model mixes up these two fingers', strict=True)


@pytest.mark.parametrize(
    ('side', 'finger', 'rendered_at'),
    [
        ('left', 'little', (333, 116)),
        ('left', 'ring', (347, 63)),
        ('left', 'middle', (339, 36)),
        ('left', 'index', (303, 30)),
        ('left', 'thumb', (194, 88)),
        ('right', 'little', (429, 375)),
        ('right', 'ring', (393, 366)),
        pytest.param('right', 'middle', (434, 192), marks=CROSSED),
        pytest.param('right', 'index', (394, 322), marks=CROSSED),
        ('right', 'thumb', (461, 198)),
    ],
)
def test_fingertips_are_where_they_were_rendered(hands_in, side, finger, rendered_at):
    found = hands_in(PICTURE)[side]['keypoints'][FINGERS[finger][-1]]
    assert found == pytest.approx(rendered_at, abs=15)


def test_mirroring_swaps_the_side_and_mirrors_the_joints(hands_in):
    plain, mirrored = hands_in(PICTURE), hands_in(PICTURE[:, ::-1])
    for side, other in (('left', 'right'), ('right', 'left')):
        flat = np.array(mirrored[other]['keypoints']) * (-1, 1) + (PICTURE.shape[1] - 1, 0)
        solid = np.array(mirrored[other]['keypoints_3d']) * (-1, 1, 1)
        size = np.ptp(flat, axis=0).max()
        assert np.linalg.norm(flat - plain[side]['keypoints'], axis=1).mean() < 0.05 * size
        assert np.linalg.norm(solid - plain[side]['keypoints_3d'], axis=1).mean() < 20


def test_a_picture_with_no_hand_gives_none(hands_in):
    assert hands_in(PICTURE[:, :130]) == {}  # a shoulder and a jaw


def test_openvino_finds_the_same_hands_and_loads_no_telemetry(hands_in):
    expected = hands_in(PICTURE)
    results = HandInferencer(runtime='openvino')([PICTURE] * 3, workers=2)
    for [hands] in (result['predictions'] for result in results):
        assert sorted(hand['hand_side'] for hand in hands) == sorted(expected)
        for hand in hands:
            apart = np.subtract(hand['keypoints'], expected[hand['hand_side']]['keypoints'])
            assert np.linalg.norm(apart, axis=1).mean() < 3
    assert 'openvino_telemetry' not in sys.modules
