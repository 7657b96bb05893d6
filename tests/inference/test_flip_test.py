from dataclasses import replace

import numpy as np
import pytest

from mmhandlift.inference.flip_test import needs_flip_test, reconcile
from mmhandlift.inference.hand import Hand

POINTS = np.random.default_rng(0).uniform(0, 100, (21, 2))
JOINTS = np.ones((21, 3))
CLEAR = Hand(POINTS, np.full(21, 0.95), JOINTS, -JOINTS, 0.99, 1.0, 0.9)


@pytest.mark.parametrize(
    'doubt', [dict(scores=np.r_[0.5, [0.99] * 20]), dict(p_right=0.4), dict(presence=0.6)]
)
def test_only_a_hand_in_doubt_is_tested(doubt):
    assert not needs_flip_test(CLEAR)
    assert needs_flip_test(replace(CLEAR, **doubt))


def test_readings_that_agree_are_averaged_under_the_likelier_handedness():
    other = replace(
        CLEAR, keypoints_px=POINTS + 2, p_right=0.3, joints=-JOINTS, mirror_joints=JOINTS
    )
    both = reconcile(CLEAR, other)
    assert both.is_right
    np.testing.assert_allclose(both.keypoints_px, POINTS + 1)
    np.testing.assert_allclose(both.joints, JOINTS)


def test_of_readings_that_disagree_the_clearer_is_kept_and_presence_falls():
    other = replace(CLEAR, keypoints_px=POINTS + 50, scores=np.full(21, 0.4), presence=0.2)
    both = reconcile(other, CLEAR)
    np.testing.assert_array_equal(both.keypoints_px, POINTS)
    assert both.presence == pytest.approx(0.6)
