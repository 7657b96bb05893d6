"""The shipped weights, on the README's render of a left hand and a right one."""

import sys
from pathlib import Path

import numpy as np
import pytest

from mmhandlift import HandInferencer
from mmhandlift.media.pictures import read_picture

PICTURE = read_picture(Path(__file__).parents[2] / 'docs' / 'images' / 'sample.jpg')


@pytest.fixture(scope='module')
def hands_in():
    inferencer = HandInferencer()
    return lambda image: {h['hand_side']: h for h in next(inferencer(image))['predictions'][0]}


def test_two_hands_give_two_results_with_their_fingertips_in_place(hands_in):
    hands = hands_in(PICTURE)
    assert hands.keys() == {'left', 'right'}
    assert hands['left']['keypoints'][20] == pytest.approx((194, 86), abs=15)  # the thumb
    assert hands['right']['keypoints'][16] == pytest.approx((436, 190), abs=20)  # the index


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
