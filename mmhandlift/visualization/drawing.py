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


def draw_hands(
    image_bgr: np.ndarray, hands: Sequence[Mapping[str, Any]], *, panel: bool | None = None
) -> np.ndarray:
    """Draw results on a copy of a picture, scaled to between `MIN_SIDE_PX` and `MAX_SIDE_PX`.

    Args:
        image_bgr: The upright picture.
        hands: Results in STB order. Only `keypoints` is needed. Joints whose `keypoint_scores` are
            zero are left out, so labels can be drawn too.
        panel: Whether to add the 3D view on the right. By default it is there if a hand has
            `keypoints_3d`; frames of a video need it always, to keep one size.
    """
    picture = resize(image_bgr, min(max(*image_bgr.shape[:2], MIN_SIDE_PX), MAX_SIDE_PX))
    height, width = picture.shape[:2]
    for hand in hands:
        points = rescale_points(np.asarray(hand['keypoints'], dtype=float), image_bgr, picture)
        shown = np.isfinite(points).all(axis=-1) & (np.asarray(hand.get('keypoint_scores', 1)) > 0)
        if not shown.any():
            continue
        depth = np.asarray(hand.get('keypoints_3d', np.zeros((NUM_JOINTS, 3))))[:, 2]
        stroke = np.clip(np.ptp(points[shown], axis=0).max() / 60, 1.2, max(height, width) / 150)
        pen.skeleton(picture, points, depth, shown, stroke)
        corner = points[shown].min(axis=0) - 3 * stroke
        pen.label(picture, hand, corner, max(max(height, width) / 70, 10))

    lifted = [hand for hand in hands if 'keypoints_3d' in hand]
    if not (lifted if panel is None else panel):
        return picture
    return cv2.hconcat([picture, draw_panel(lifted, height, max(3 * min(height, width) // 4, 1))])
