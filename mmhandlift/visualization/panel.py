"""The 3D view: each hand over a floor, seen from above and to one side so that depth shows."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from mmhandlift.kinematics.armature import JOINT_NODES, NODES
from mmhandlift.kinematics.forward import PALM_JOINTS
from mmhandlift.kinematics.mesh import load_mesh
from mmhandlift.kinematics.rotations import unit
from mmhandlift.skeleton import BONES, FINGER_COLOURS_RGB, FINGERS, NUM_JOINTS
from mmhandlift.visualization import pen

_BACKGROUND = (46, 39, 35)
_FLOOR = (60, 52, 47)
_GRID = (84, 74, 68)
_SHADOW = (40, 34, 31)
_PALM = (98, 87, 80)
_SKIN = (232, 222, 214)
# How much of its finger's colour each of the three bones takes.
_TINTS = (0.2, 0.5, 0.8)

_TURN, _TILT = math.radians(32), math.radians(20)
_VIEW = cv2.Rodrigues(np.array([_TILT, 0, 0]))[0] @ cv2.Rodrigues(np.array([0, _TURN, 0]))[0]
# Lengths from here on are in units of about half an open hand's height.
_EYE_DISTANCE = 7.0
_FROM_EYE = np.array([0, 0, _EYE_DISTANCE])
_TO_LIGHT = unit(np.array([-0.35, -0.5, -1]))
_FLOOR_Y = 0.9
_FLOOR_CORNERS = 0.8 * np.array([[-1, 0, -1], [1, 0, -1], [1, 0, 1], [-1, 0, 1]]) + (0, _FLOOR_Y, 0)
_GRID_LINES = np.concatenate(
    [
        np.linspace(_FLOOR_CORNERS[[0, 3]], _FLOOR_CORNERS[[1, 2]], 7),
        np.linspace(_FLOOR_CORNERS[[0, 1]], _FLOOR_CORNERS[[3, 2]], 7),
    ]
)


def draw_panel(hands: Sequence[Mapping[str, Any]], height: int, width: int) -> np.ndarray:
    """Draw each hand in a cell of its own: its mesh if it has `rotations`, or else its bones."""
    empty, cells = _empty_panel(max(len(hands), 1), height, width)
    panel = empty.copy()
    for hand, cell in zip(hands, cells, strict=False):
        _draw_hand(panel, hand, cell)
    return panel


class _Cell(NamedTuple):
    centre_px: np.ndarray
    side_px: float

    def project(self, points: np.ndarray) -> np.ndarray:
        seen = points @ _VIEW.T
        flat = seen[..., :2] * _EYE_DISTANCE / (_EYE_DISTANCE + seen[..., 2:])
        return self.centre_px + 0.39 * self.side_px * (flat - (0, 0.15))


@lru_cache(maxsize=4)
def _empty_panel(count: int, height: int, width: int) -> tuple[np.ndarray, list[_Cell]]:
    panel = np.empty((height, width, 3), np.uint8)
    cv2.rectangle(panel, (0, 0), (width, height), _BACKGROUND, -1)
    columns = max(range(1, count + 1), key=lambda n: min(width / n, height / math.ceil(count / n)))
    size = np.array([width / columns, height / math.ceil(count / columns)])
    cells = [_Cell(size * divmod(n, columns)[::-1] + size / 2, size.min()) for n in range(count)]
    for cell in cells:
        pen.polygon(panel, cell.project(_FLOOR_CORNERS), _FLOOR)
        pen.lines(panel, cell.project(_GRID_LINES), _GRID, cell.side_px / 600)
    return panel, cells


def _draw_hand(panel: np.ndarray, hand: Mapping[str, Any], cell: _Cell) -> None:
    joints = np.asarray(hand['keypoints_3d'], dtype=float)
    # Summed bones do not change as fingers curl, so the view does not zoom in a video.
    bones = np.linalg.norm(np.diff(joints[np.array(BONES)], axis=1), axis=-1)
    reach = bones.reshape(len(FINGERS), -1).sum(axis=1).max()
    joints = (joints - 0.8 * joints.mean(axis=0)) / max(0.7 * reach, 1e-6)
    shadow = joints * (1, 0, 1) + (0, _FLOOR_Y, 0)
    width = cell.side_px / 80
    pen.lines(panel, cell.project(shadow)[np.array(BONES)], _SHADOW, width)
    if 'rotations' in hand:
        _draw_mesh(panel, *load_mesh().round_result(joints, np.asarray(hand['rotations'])), cell)
    else:
        points = cell.project(joints)
        pen.polygon(panel, points[PALM_JOINTS], _PALM)
        pen.skeleton(panel, points, joints @ _VIEW[2], np.ones(NUM_JOINTS, bool), width, width)
    corner_px = cell.centre_px - cell.side_px * np.array([0.46, 0.38])
    pen.label(panel, hand, corner_px, max(cell.side_px / 30, 8))


def _draw_mesh(panel: np.ndarray, vertices: np.ndarray, is_right: bool, cell: _Cell) -> None:
    """Paint the faces that are turned to the eye, from far to near."""
    quads = load_mesh().quads
    a, b, c, d = (vertices @ _VIEW.T).take(quads.T, axis=0)
    normals, centres = unit(np.cross(c - a, d - b)) * (1 if is_right else -1), (a + b + c + d) / 4
    facing = np.flatnonzero((normals * (centres + _FROM_EYE)).sum(axis=1) < 0)
    facing = facing[np.argsort(-centres[facing, 2])]
    light = 0.25 + 0.75 * np.maximum(normals[facing] @ _TO_LIGHT, 0)
    corners_px = cell.project(vertices).take(quads[facing], axis=0)
    pen.faces(panel, corners_px, light[:, None] * _face_colours()[facing])


@cache
def _face_colours() -> np.ndarray:
    """Each face's colour. A finger is tinted with its colour in the 2D view."""
    mesh, tints = load_mesh(), np.tile(np.array(_SKIN, float), (len(NODES), 1))
    for finger, joints in FINGERS.items():
        change = np.subtract(FINGER_COLOURS_RGB[finger][::-1], _SKIN)
        tints[JOINT_NODES[list(joints[:-1])]] += np.outer(_TINTS, change)
    return (mesh.weights @ tints)[mesh.quads].mean(axis=1)
