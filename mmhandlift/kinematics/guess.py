"""A quick guess at a right hand's pose from loose 3D joints, for the fit to start from."""

import cv2
import numpy as np

from mmhandlift.kinematics.forward import HIGH, HINGE, LOW, MEAN_BONES, PALM_JOINTS, REST, SUM_BONES
from mmhandlift.skeleton import FINGERS

_DIGITS = np.array(list(FINGERS.values()))
_MEAN_PALM = (SUM_BONES @ MEAN_BONES)[PALM_JOINTS]
_MEAN_PALM -= _MEAN_PALM.mean(axis=0)
_BENDS = np.array(
    [[HINGE[f'{name}_{at}'] for at in ('mcp', 'pip', 'dip')] for name in FINGERS if name != 'thumb']
)
_THUMB_BASE = [HINGE['thumb_oppose'], HINGE['thumb_open']]
_WELL_GUESSED = np.array([*_BENDS[:, :2].ravel(), *_THUMB_BASE])
_NEAR_RADIANS = 0.8


def guess_pose(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The palm's rotation, and the angles that follow from the way each bone points in it."""
    _, u, vt = cv2.SVDecomp(joints[PALM_JOINTS].T @ _MEAN_PALM)
    u[:, 2] *= cv2.determinant(u @ vt)
    palm = u @ vt
    digits = (joints @ palm)[_DIGITS]
    bones = digits[:, 1:] - digits[:, :-1]
    # A fingertip can turn through 280 degrees, but not 60 backwards.
    pitch = (np.arctan2(bones[:-1, :, 2], bones[:-1, :, 1]) + np.pi / 3) % (2 * np.pi) - np.pi / 3
    pitch[:, 1:] -= pitch[:, :-1]
    angles = REST.copy()
    angles[_BENDS] = pitch
    x, y, z = bones[-1, 0]
    angles[_THUMB_BASE] = np.arctan2((z, np.hypot(x, z)), (x, y))
    return palm, np.minimum(np.maximum(angles, LOW), HIGH)


def is_near(angles: np.ndarray, guess: np.ndarray) -> bool:
    """Whether these angles are near enough to a guess to be a better start than it is."""
    return bool(np.abs(angles - guess)[_WELL_GUESSED].max() < _NEAR_RADIANS)
