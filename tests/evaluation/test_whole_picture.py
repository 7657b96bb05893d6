import numpy as np
import pytest
from fakes import RHD_CAMERA, random_hand

from mmhandlift.datasets.base import hand_sample
from mmhandlift.evaluation.whole_picture import match, summarise

JOINTS = random_hand(np.random.default_rng(0))
# The palm is at 20 and the middle MCP at 40, so the wrist is at 0 and the size is 100.
PIXELS = np.column_stack([[20, *[40] * 19, 100], np.zeros(21)])
SAMPLE = hand_sample(PIXELS, np.ones(21, bool), JOINTS, 0, RHD_CAMERA)


def hand(off_px, side='left'):
    keypoints = PIXELS + np.reshape(off_px, (-1, 1)) * (0, 1)
    return dict(keypoints=keypoints, keypoints_3d=2 * JOINTS, hand_side=side)


def test_the_nearest_hand_is_scored_and_a_miss_counts_against_pck():
    half_right = hand([900] + [9] * 10 + [11] * 10, side='right')
    matches = [
        match(SAMPLE, hands) for hands in ([hand(30), half_right], [hand(0)], [hand(51)], [])
    ]
    assert [m.nearest for m in matches] == [1, 0, None, None]
    assert summarise(matches) == pytest.approx(
        dict(found=0.5, pck=30 / 80, error_3d_mm=0, side_right=0.5), abs=1e-3
    )
