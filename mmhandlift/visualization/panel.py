"""The 3D view: each hand over a floor, seen from above and to one side so that depth shows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from mmhandlift.skeleton import BONES, FINGERS, NUM_JOINTS, PALM
from mmhandlift.visualization import pen

_BACKGROUND = (46, 39, 35)
_FLOOR = (60, 52, 47)
_GRID = (84, 74, 68)
_SHADOW = (40, 34, 31)
_PALM = (98, 87, 80)

_TURN, _TILT = math.radians(32), math.radians(20)
_VIEW = cv2.Rodrigues(np.array([_TILT, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, _TURN, 0]))[0]
# Lengths from here on are in units of about half an open hand's height.
_EYE_DISTANCE = 7.0
_FLOOR_Y = 0.9
_FLOOR_CORNERS = 0.8 * np.array([[-1, 0, -1], [1, 0, -1], [1, 0, 1], [-1, 0, 1]]) + (0, _FLOOR_Y, 0)
_GRID_LINES = np.concatenate(
    [
        np.linspace(_FLOOR_CORNERS[[0, 3]], _FLOOR_CORNERS[[1, 2]], 7),
        np.linspace(_FLOOR_CORNERS[[0, 1]], _FLOOR_CORNERS[[3, 2]], 7),
    ]
)
_PALM_OUTLINE = [PALM, *(joints[0] for joints in FINGERS.values())]


def draw_panel(hands: Sequence[Mapping[str, Any]], height: int, width: int) -> np.ndarray:
    """Draw each hand's `keypoints_3d` in a cell of its own, in the order given."""
    panel = np.empty((height, width, 3), np.uint8)
    cv2.rectangle(panel, (0, 0), (width, height), _BACKGROUND, -1)
    count = max(len(hands), 1)
    columns = max(range(1, count + 1), key=lambda n: min(width / n, height / math.ceil(count / n)))
    cell = np.array([width / columns, height / math.ceil(count / columns)])
    for index in range(count):
        corner = cell * divmod(index, columns)[::-1]
        _draw_cell(panel, hands[index] if hands else None, corner + cell / 2, cell.min())
    return panel


def _draw_cell(
    panel: np.ndarray, hand: Mapping[str, Any] | None, centre_px: np.ndarray, side_px: float
) -> None:
    def project(points: np.ndarray) -> np.ndarray:
        seen = points @ _VIEW.T
        flat = seen[..., :2] * _EYE_DISTANCE / (_EYE_DISTANCE + seen[..., 2:])
        return centre_px + 0.39 * side_px * (flat - (0, 0.15))

    pen.polygon(panel, project(_FLOOR_CORNERS), _FLOOR)
    pen.lines(panel, project(_GRID_LINES), _GRID, side_px / 600)
    if hand is None:
        return
    joints = np.asarray(hand['keypoints_3d'], dtype=float)
    # Summed bones do not change as fingers curl, so the view does not zoom in a video.
    bones = np.linalg.norm(np.diff(joints[np.array(BONES)], axis=1), axis=-1)
    reach = bones.reshape(len(FINGERS), -1).sum(axis=1).max()
    joints = (joints - joints.mean(axis=0)) / max(0.72 * reach, 1e-6)
    shadow = joints * (1, 0, 1) + (0, _FLOOR_Y, 0)
    width = side_px / 80
    pen.lines(panel, project(shadow)[np.array(BONES)], _SHADOW, width)
    points = project(joints)
    pen.polygon(panel, points[_PALM_OUTLINE], _PALM)
    pen.skeleton(panel, points, joints @ _VIEW[2], np.ones(NUM_JOINTS, bool), width, width)
    pen.label(panel, hand, centre_px - side_px * np.array([0.46, 0.38]), max(side_px / 30, 8))
