"""The strokes that the 2D and 3D views share: smooth, and placed finer than a pixel."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from mmhandlift.skeleton import BONES, FINGER_COLOURS_RGB, FINGERS, NUM_JOINTS

Colour = Sequence[float]
INK = (28, 24, 22)
PAPER = (245, 245, 245)

_SHIFT = 4
_FONT = cv2.FONT_HERSHEY_DUPLEX
_JOINT_COLOURS = np.full((NUM_JOINTS, 3), PAPER, dtype=float)
for _finger, _joints in FINGERS.items():
    _JOINT_COLOURS[list(_joints)] = FINGER_COLOURS_RGB[_finger][::-1]


def _fixed(points_px: np.ndarray) -> np.ndarray:
    # The clip keeps a wild joint inside OpenCV's integers.
    return np.rint(np.clip(np.nan_to_num(points_px), -3e4, 3e4) * 2**_SHIFT).astype(np.int32)


def lines(canvas: np.ndarray, ends_px: np.ndarray, colour: Colour, width: float) -> None:
    """Draw ``(N, 2, 2)`` separate lines."""
    thickness = max(round(width), 1)
    cv2.polylines(canvas, list(_fixed(ends_px)), False, colour, thickness, cv2.LINE_AA, _SHIFT)


def polygon(canvas: np.ndarray, corners_px: np.ndarray, colour: Colour) -> None:
    """Fill a polygon."""
    cv2.fillPoly(canvas, [_fixed(corners_px)], colour, cv2.LINE_AA, _SHIFT)


def faces(canvas: np.ndarray, corners_px: np.ndarray, colours: np.ndarray) -> None:
    """Fill ``(N, 4, 2)`` convex faces in order. Smoothing their edges would triple the cost."""
    for corners, colour in zip(_fixed(corners_px), colours.tolist(), strict=True):
        cv2.fillConvexPoly(canvas, corners, colour, cv2.LINE_8, _SHIFT)


def skeleton(
    canvas: np.ndarray,
    points_px: np.ndarray,
    depth: np.ndarray,
    shown: np.ndarray,
    width: float,
    radius: float,
) -> None:
    """Draw 21 joints and their bones, outlined and from far to near so that overlaps read right."""
    points = _fixed(points_px).tolist()
    colours = _JOINT_COLOURS.tolist()
    inner = max(round(width), 1)
    outer = inner + max(round(0.6 * width), 1)

    def dot(joint: int) -> None:
        for colour, size in ((INK, 1.3 * radius), (colours[joint], radius)):
            fixed_radius = round(size * 2**_SHIFT)
            cv2.circle(canvas, points[joint], fixed_radius, colour, -1, cv2.LINE_AA, _SHIFT)

    for parent, child in sorted(BONES, key=lambda bone: -depth[bone[0]] - depth[bone[1]]):
        if shown[parent] and shown[child]:
            for colour, thick in ((INK, outer), (colours[child], inner)):
                cv2.line(canvas, points[parent], points[child], colour, thick, cv2.LINE_AA, _SHIFT)
        for joint in (parent, child):
            if shown[joint]:
                dot(joint)


def label(canvas: np.ndarray, hand: Mapping[str, Any], corner_px: np.ndarray, size: float) -> None:
    """Write a hand's side and track above and to the right of a corner, kept inside the canvas."""
    text = ' '.join(str(hand[key]) for key in ('hand_side', 'track_id') if key in hand)
    if not text:
        return
    scale, thickness, pad = size / 22, max(round(size / 14), 1), round(0.45 * size)
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, thickness)
    width, height = width + 2 * pad, height + 2 * pad
    limit = (canvas.shape[1] - width, canvas.shape[0] - 1)
    x, y = np.clip(np.nan_to_num(corner_px), (0, height), limit).astype(int).tolist()
    cv2.rectangle(canvas, (x, y - height), (x + width, y), INK, -1)
    cv2.putText(canvas, text, (x + pad, y - pad), _FONT, scale, PAPER, thickness, cv2.LINE_AA)
