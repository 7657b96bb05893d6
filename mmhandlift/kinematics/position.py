"""Where a fitted hand is, from where its joints fall in the picture.

A joint X on the ray (u, v, 1) gives ``X.x - u X.z + t.x = u t.z`` and the same for y, where t is
the palm centre, from which X is measured. So the left sides are a copy of the rays, scaled by the
depth and shifted.
"""

import math

import numpy as np

from mmhandlift.geometry import to_rays
from mmhandlift.inference.hand import Hand
from mmhandlift.kinematics.forward import PALM_JOINTS
from mmhandlift.skeleton import NUM_JOINTS

# Depth needs a hand of this size, with this many joints above this score.
_MIN_SIZE_PX, _MIN_SEEN, _SEEN_SCORE = 8.0, 7, 0.15
# The fit must then miss the 2D joints by less than this share of their own spread.
_MAX_MISFIT = 0.45
# The position rests mostly on the joints of the palm, so that it stays put as the fingers move.
_WEIGHTS = np.where(np.isin(np.arange(NUM_JOINTS), PALM_JOINTS), 1, 0.15)


def palm_depth(joints_mm: np.ndarray, hand: Hand, camera: np.ndarray) -> float | None:
    """The depth at which joints match a hand's 2D joints, or None if those cannot fix one."""
    if hand.size_px < _MIN_SIZE_PX or np.count_nonzero(hand.scores > _SEEN_SCORE) < _MIN_SEEN:
        return None
    weights, sides = _equations(joints_mm, hand, camera)
    sides -= weights @ sides
    moments = ((sides.T * weights) @ sides).tolist()
    of_rays, of_joints = moments[0][0] + moments[1][1], moments[2][2] + moments[3][3]
    if moments[0][2] + moments[1][3] <= math.sqrt((1 - _MAX_MISFIT**2) * of_rays * of_joints):
        return None
    # The ratio of the two spreads is always positive, and noise shrinks a regression's slope.
    depth_mm = math.sqrt(of_joints / of_rays)
    return depth_mm if depth_mm > -joints_mm[:, 2].min() else None


def palm_position(
    joints_mm: np.ndarray, hand: Hand, camera: np.ndarray, depth_mm: float
) -> np.ndarray:
    """The palm centre at this depth that best puts joints on a hand's 2D joints."""
    weights, sides = _equations(joints_mm, hand, camera)
    u, v, x, y = (weights @ sides).tolist()
    return np.array([depth_mm * u - x, depth_mm * v - y, depth_mm])


def _equations(
    joints_mm: np.ndarray, hand: Hand, camera: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each joint's weight, and its ``(21, 4)`` ray and left sides."""
    weights, rays = hand.scores * _WEIGHTS, to_rays(hand.keypoints_px, camera)[:, :2]
    sides = np.concatenate([rays, joints_mm[:, :2] - rays * joints_mm[:, 2:]], axis=1)
    return weights / weights.sum(), sides
