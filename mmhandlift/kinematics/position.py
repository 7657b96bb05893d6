"""Where a hand is, from its shape and where that shape falls in the picture."""

import numpy as np

from mmhandlift.geometry import invert

# No joint is left out altogether, so that a hand of zero scores still has a position.
_MIN_WEIGHT = 0.05


def palm_position(
    keypoints_px: np.ndarray, joints_mm: np.ndarray, intrinsics: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """The shift, in camera millimetres, that best projects palm-centred joints on their pixels.

    A joint X on the ray (u, v, 1) gives two equations that are linear in the shift t:
    ``X.x + t.x = u (X.z + t.z)``, and the same for y. They are weighted by the joint's score.
    """
    count = len(keypoints_px)
    rays = np.column_stack([keypoints_px, np.ones(count)]) @ invert(intrinsics)[:2].T
    rows = np.concatenate([np.broadcast_to(np.eye(2), (count, 2, 2)), -rays[..., None]], axis=-1)
    targets = rays * joints_mm[:, 2:] - joints_mm[:, :2]
    weights = np.maximum(scores, _MIN_WEIGHT)[:, None]
    weighted_rows = (rows * weights[..., None]).reshape(-1, 3)
    return np.linalg.lstsq(weighted_rows, (targets * weights).ravel(), rcond=None)[0]
