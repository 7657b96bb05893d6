"""The 2D skeleton on the picture, beside the 3D one."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from mmhandlift.media.pictures import rescale_points, resize
from mmhandlift.skeleton import NUM_JOINTS
from mmhandlift.visualization import pen
from mmhandlift.visualization.panel import draw_panel

#: The picture's longer side in a drawing: large enough to read, and small enough to play anywhere.
MIN_SIDE_PX, MAX_SIDE_PX = 480, 1920
_BOX_EDGES = ((0, 1, 2, 1), (2, 1, 2, 3), (2, 3, 0, 3), (0, 3, 0, 1))


def draw_hands(
    image_bgr: np.ndarray,
    hands: Sequence[Mapping[str, Any]],
    *,
    panel: bool | None = None,
    kpt_thr: float = 0.0,
    draw_bbox: bool = False,
    radius: float | None = None,
    thickness: float | None = None,
) -> np.ndarray:
    """Draw results on a copy of a picture, scaled to between `MIN_SIDE_PX` and `MAX_SIDE_PX`.

    Args:
        image_bgr: The upright picture.
        hands: Results in STB order. Only `keypoints` is needed, so labels can be drawn too.
        panel: Whether to add the 3D view on the right. By default it is there if a hand has
            `keypoints_3d`; frames of a video need it always, to keep one size.
        kpt_thr: Only joints whose `keypoint_scores` are above this are drawn on the picture.
        draw_bbox: Whether to draw each hand's `bbox`.
        radius: A joint's radius in pixels of the drawing. By default it suits the hand's size.
        thickness: The same for the width of a bone's line.
    """
    picture = resize(image_bgr, min(max(*image_bgr.shape[:2], MIN_SIDE_PX), MAX_SIDE_PX))
    height, width = picture.shape[:2]
    for hand in hands:
        points = rescale_points(np.asarray(hand['keypoints'], dtype=float), image_bgr, picture)
        scores = np.asarray(hand.get('keypoint_scores', np.inf))
        shown = np.isfinite(points).all(axis=-1) & (scores > kpt_thr)
        if not shown.any():
            continue
        depth = np.asarray(hand.get('keypoints_3d', np.zeros((NUM_JOINTS, 3))))[:, 2]
        stroke = np.clip(np.ptp(points[shown], axis=0).max() / 60, 1.2, max(height, width) / 150)
        if draw_bbox and 'bbox' in hand:
            corners = np.take(hand['bbox'], _BOX_EDGES).astype(float)
            edges = rescale_points(corners.reshape(-1, 2), image_bgr, picture).reshape(-1, 2, 2)
            pen.lines(picture, edges, pen.PAPER, thickness or stroke / 2)
        pen.skeleton(picture, points, depth, shown, thickness or stroke, radius or stroke)
        corner = points[shown].min(axis=0) - 3 * stroke
        pen.label(picture, hand, corner, max(max(height, width) / 70, 10))

    lifted = [hand for hand in hands if 'keypoints_3d' in hand]
    if not (lifted if panel is None else panel):
        return picture
    return cv2.hconcat([picture, draw_panel(lifted, height, max(3 * min(height, width) // 4, 1))])
