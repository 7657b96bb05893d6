from dataclasses import replace

import numpy as np
import pytest

from mmhandlift.apis.hand import Hand
from mmhandlift.apis.second_opinion import is_doubtful, reconcile

KEYPOINTS = np.random.default_rng(0).uniform(0, 100, (21, 2))
RIGHT, LEFT = np.ones((21, 3)), -np.ones((21, 3))
HAND = Hand(KEYPOINTS, np.full(21, 0.8), RIGHT, LEFT, right=0.99, presence=1, finder_score=0.9)


def test_doubt_is_about_the_joints_or_the_side_of_what_is_a_hand():
    clear = replace(HAND, scores=np.ones(21))
    assert is_doubtful(HAND)
    assert is_doubtful(replace(clear, right=0.3))
    assert not is_doubtful(clear)
    assert not is_doubtful(replace(HAND, presence=0.2))


def test_a_joint_is_the_mean_unless_one_reading_is_far_surer():
    other = replace(HAND, keypoints_px=KEYPOINTS + 4, scores=np.array([0.1, *[0.8] * 20]))
    shift = reconcile(HAND, other).keypoints_px - KEYPOINTS
    np.testing.assert_allclose(shift, [[0, 0], *[[2, 2]] * 20], atol=0.01)


def test_the_surer_side_wins_and_both_poses_are_read_as_that_side():
    other = replace(HAND, joints=3 * LEFT, mirror_joints=3 * RIGHT, right=0.3)
    for merged in (reconcile(HAND, other), reconcile(other, HAND)):
        assert merged.is_right
        np.testing.assert_allclose([merged.joints, merged.mirror_joints], [2 * RIGHT, 2 * LEFT])


def test_readings_that_disagree_are_not_mixed():
    other = replace(HAND, keypoints_px=KEYPOINTS[::-1], presence=0.2)
    merged = reconcile(other, HAND)
    np.testing.assert_array_equal(merged.keypoints_px, KEYPOINTS)
    assert merged.presence == pytest.approx(0.6)
