"""What one sighting says of a hand's joints.

A joint X on the ray (u, v, 1) gives ``X.x + t.x = u (X.z + t.z)`` and the same for y, where t is
the hand's place. The network's 3D joint N gives ``X + c + s N = 0``, for some shift c and scale s.
All these are linear, so t, c and s can be solved away, which leaves a quadratic form in X alone.
"""

import math

import cv2
import numpy as np

from mmhandlift.geometry import camera_matrix, invert, rotation_to_axis, to_rays
from mmhandlift.inference.hand import Hand
from mmhandlift.kinematics.forward import CENTRING, MIRROR
from mmhandlift.skeleton import FINGERTIPS, NUM_JOINTS, PALM

# The errors, in reference bones, of a joint with a good score: x and y in the picture, then in 3D.
_ERRORS = np.array([0.07, 0.07, 0.16, 0.16, 0.14])
# How each of those errors grows as the score falls.
_POWERS = np.array([0.6, 0.6, 0.35, 0.35, 0.35])
_GOOD_SCORE, _MIN_SCORE, _MAX_SCORE = 0.9, 0.02, 0.99
# A fingertip this near the thumb's, in reference bones along x, y and z, is drawn towards it, so
# that the fit does not open a pinch. The second row is the gap that costs as much as one error.
_PINCH_REACH, _PINCH_GAP = np.array([(0.5, 0.5, 1.6), (0.8, 0.8, 0.16)])
# A camera that is not known is taken to be at least this many hand sizes away.
_MIN_FOCAL_SIZES = 3.0

_THUMB_TIP, *_TIPS = FINGERTIPS
_GAPS = np.eye(NUM_JOINTS)[_TIPS] - np.eye(NUM_JOINTS)[_THUMB_TIP]
_PINCHES = np.array([np.kron(np.outer(gap, gap), np.diag(_PINCH_GAP**-2)).ravel() for gap in _GAPS])
# A joint's five equations in X, t, c and s, without the terms that the sighting gives.
_EQUATIONS = np.zeros((NUM_JOINTS, 5, 10))
_EQUATIONS[:, :2, 0:2] = _EQUATIONS[:, :2, 3:5] = np.eye(2)
_EQUATIONS[:, 2:, 0:3] = _EQUATIONS[:, 2:, 6:9] = np.eye(3)
_OWN_BLOCKS = np.flatnonzero(np.kron(np.eye(NUM_JOINTS), np.ones((3, 3))))
_RIDGE = 1e-9 * np.eye(7)


class Evidence:
    """A sighting, as a camera would have it that faced the hand and saw a right one.

    Attributes:
        view: The orthogonal matrix from the picture's axes to that camera's.
        joints: The network's ``(21, 3)`` joints.
        precision: The ``(63, 63)`` matrix P for which flattened joints x have the misfit x P x.
    """

    def __init__(
        self, hand: Hand, intrinsics: np.ndarray | None, image_size: tuple[int, int]
    ) -> None:
        if intrinsics is None:
            focal = max(*image_size, _MIN_FOCAL_SIZES * hand.size_px)
            intrinsics = camera_matrix(focal, focal, *hand.keypoints_px[PALM].tolist())
        rays = to_rays(hand.keypoints_px, intrinsics)
        self.view = rotation_to_axis(rays[PALM])
        if not hand.is_right:
            self.view *= MIRROR[:, None]
        rays = rays @ self.view.T
        self._rays = rays[:, :2] / np.maximum(rays[:, 2:], 1e-3)
        self.joints = hand.joints @ self.view.T
        doubt = 1 - np.minimum(np.maximum(hand.scores, _MIN_SCORE), _MAX_SCORE)
        self._weights = (np.log(doubt) / math.log(1 - _GOOD_SCORE))[:, None] ** _POWERS / _ERRORS
        self.precision = self._precision()

    def _precision(self) -> np.ndarray:
        rows = _EQUATIONS.copy()
        rows[:, :2, 2] = rows[:, :2, 5] = -self._rays
        rows[:, 2:, 9] = self.joints
        rows *= self._weights[..., None]
        blocks = rows.swapaxes(1, 2) @ rows
        between, shared = blocks[:, :3, 3:].reshape(-1, 7), blocks[:, 3:, 3:].sum(axis=0)
        precision = self._pinches() - (between @ invert(shared + _RIDGE) @ between.T).ravel()
        precision[_OWN_BLOCKS] += blocks[:, :3, :3].ravel()
        return precision.reshape(3 * NUM_JOINTS, -1)

    def _pinches(self) -> np.ndarray:
        gaps = _GAPS @ self.joints
        depth = cv2.norm(CENTRING @ self.joints[:, :2]) / (cv2.norm(CENTRING @ self._rays) + 1e-9)
        gaps[:, :2] = _GAPS @ self._rays * depth
        return np.exp(-((gaps**2 @ _PINCH_REACH**-2) ** 2)) @ _PINCHES
