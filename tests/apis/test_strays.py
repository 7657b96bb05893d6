import numpy as np
import pytest
from fakes import random_hand

from mmhandlift.apis.strays import without_strays

JOINTS = random_hand(np.random.default_rng(0), (0, 0, 0)) / 40
TRUE = 20 * JOINTS[:, :2] + (60, 70)


@pytest.mark.parametrize(
    ('strays', 'score', 'moved'), [([12], 0.3, True), ([12], 0.9, False), (range(8), 0.1, False)]
)
def test_only_a_few_doubtful_joints_are_moved_to_the_3d_pose(strays, score, moved):
    keypoints, scores = TRUE.copy(), np.full(21, 0.9)
    keypoints[strays] += 60
    scores[strays] = score
    expected = TRUE if moved else keypoints
    np.testing.assert_allclose(without_strays(keypoints, scores, JOINTS), expected, atol=1.5)


def test_a_collapsed_hand_stays_finite():
    assert np.isfinite(without_strays(TRUE, np.zeros(21), np.zeros((21, 3)))).all()
