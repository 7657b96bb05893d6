"""A heatmap with two peaks can put one joint far from its finger. The 3D pose knows better."""

import numpy as np

from mmhandlift.apis import thresholds

# No joint is left out of the fit altogether, so that a hand of zero scores still has one.
_MIN_WEIGHT = 1e-3


def without_strays(keypoints: np.ndarray, scores: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Move doubtful ``(21, 2)`` joints that are far from the 3D ones' projection onto it.

    The ``(21, 3)`` joints are in the crop's frame, so a scale and a shift project them.
    """
    weights = np.maximum(scores**2, _MIN_WEIGHT)
    weights = weights / weights.sum()
    flat, centre = joints[:, :2] - weights @ joints[:, :2], weights @ keypoints
    spread = max(weights @ (flat**2).sum(axis=1), 1e-12)
    projected = centre + flat * (weights @ (flat * (keypoints - centre)).sum(axis=1) / spread)
    limit = thresholds.STRAY_DISTANCE * np.ptp(projected, axis=0).max()
    strays = np.linalg.norm(keypoints - projected, axis=1) > limit
    strays &= scores < thresholds.SURE_JOINT_SCORE
    # Where many disagree, it is the 3D pose that is in doubt.
    if strays.sum() > thresholds.MAX_STRAYS:
        return keypoints
    return np.where(strays[:, None], projected, keypoints)
