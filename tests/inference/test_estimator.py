"""The oracle reads a crop's place from 8-bit pixels, which is exact to a tenth of a pixel."""

from dataclasses import replace

import numpy as np
import pytest

from mmhandlift.errors import InputError
from mmhandlift.inference.detector import NetworkDetector
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.hand import Hand
from mmhandlift.inference.network import Network
from mmhandlift.skeleton import MEAN_BONE_MM, MIDDLE_MCP


@pytest.fixture
def find(oracle):
    """The one hand that is found in a picture of it."""

    def find(truth, **changes):
        pose, finder = oracle.networks.values()
        estimator = replace(TopDownEstimator(pose, NetworkDetector(finder)), **changes)
        [[hand]] = estimator.find([oracle.picture(truth)])
        return hand

    return find


def assert_is(hand, truth):
    np.testing.assert_allclose(hand.keypoints_px, truth.keypoints, atol=0.1)
    np.testing.assert_allclose(MEAN_BONE_MM * hand.joints, truth.joints_mm, atol=0.1)
    assert hand.is_right == truth.is_right


@pytest.mark.parametrize('turn', [0.0, 1.0, -2.5])
@pytest.mark.parametrize('right', [False, True])
def test_a_hand_comes_back_in_the_pictures_frame(oracle, find, turn, right):
    truth = oracle.hand(120, 95, right, turn)
    assert_is(find(truth), truth)


def test_the_second_pass_has_the_crop_of_training(oracle, find):
    find(truth := oracle.hand(120, 95, turn=1.0))
    first, second = oracle.crops
    assert (first.angle, second.angle) == pytest.approx((0, 1), abs=0.03)
    np.testing.assert_allclose((second.x, second.y), truth.keypoints[MIDDLE_MCP], atol=0.2)


def test_one_pass_can_be_asked_for(oracle, hands_of):
    assert hands_of(oracle.picture(oracle.hand(120, turn=1.0)), max_looks=1)[0]
    assert len(oracle.crops) == 1


@pytest.mark.parametrize('right', [True, False])
def test_only_a_hand_of_low_confidence_has_a_flip_test(oracle, find, right):
    find(oracle.hand(120, right=right, turn=1.0))
    unclear = oracle.hand(120, right=right, turn=1.0, joint_score=0.5)
    find(unclear, max_passes=2)
    assert not any(crop.mirrored for crop in oracle.crops)
    assert_is(find(unclear, max_passes=4), unclear)
    assert oracle.crops[-1].mirrored


def test_a_known_camera_aims_the_crops_and_results_stay_in_its_frame(oracle, find):
    oracle.aimed, truth = True, oracle.hand(45)
    hand = find(truth, intrinsics=oracle.camera)
    assert all(crop.axes[2, 0] < -0.2 for crop in oracle.crops)
    assert_is(hand, truth)


@pytest.mark.parametrize(
    ('right', 'joint_score', 'same'), [(0.9, 0.9, True), (0.1, 0.4, True), (0.1, 0.9, False)]
)
def test_one_hand_read_in_two_ways_is_one(oracle, right, joint_score, same):
    keypoints, joints = oracle.hand(120).keypoints, np.zeros((21, 3))
    first = Hand(keypoints, np.ones(21), joints, joints, 0.9, 1, 1)
    second = Hand(keypoints[::-1] + 1, np.full(21, joint_score), joints, joints, right, 1, 1)
    assert first.distance(second) > 0.4
    assert first.duplicates(second) == second.duplicates(first) == same


def test_a_network_that_gives_nan_is_an_error(oracle, find):
    broken = Network(lambda crops: [x * np.nan for x in oracle.estimate(crops)], 64)
    with pytest.raises(InputError, match='NaN'):
        find(oracle.hand(120), pose=broken)
