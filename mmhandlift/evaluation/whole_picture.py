"""Scores for a whole pipeline, which gets the picture alone: no box, side or scale.

A hand's *size* is the longer side of the box round its visible true joints, with the wrist. Joint 0
is left out of the errors, since layouts differ there.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mmhandlift.geometry import align_similarity
from mmhandlift.skeleton import SIDES, WRIST_LAYOUTS, to_layout


class Match(NamedTuple):
    """How one true hand fared.

    Attributes:
        nearest: Which predicted hand is nearest, if its mean error is under half the size.
        correct: How many visible joints are within a tenth of the size. None of a missed hand are.
        joints: How many are visible.
        error_3d_mm: The mean error after the best rotation, shift and scale, or NaN.
        side_right: 1 or 0, or NaN.
    """

    nearest: int | None
    correct: int
    joints: int
    error_3d_mm: float = np.nan
    side_right: float = np.nan


def match(
    sample: Mapping[str, Any], hands: Sequence[Mapping[str, Any]], size: float | None = None
) -> Match:
    """Score a dataset's sample against the hands found in its picture, which are in our order."""
    keypoints, shown = sample['keypoints'][0], sample['keypoints_visible'][0] > 0
    with_wrist = to_layout(keypoints, 'coco')[shown[list(WRIST_LAYOUTS['coco'])]]
    size = size or float(np.ptp(with_wrist, axis=0).max())
    visible, true = shown[1:], keypoints[1:][shown[1:]]
    errors = [np.linalg.norm(np.array(h['keypoints'])[1:][visible] - true, axis=1) for h in hands]
    index = min(range(len(hands)), key=lambda i: errors[i].mean(), default=None)
    if index is None or errors[index].mean() >= size / 2:
        return Match(None, 0, len(true))
    hand, side, joints = hands[index], sample['hand_side'][0], sample['joints_cam_mm'][0, 1:]
    found = Match(index, int((errors[index] <= size / 10).sum()), len(true))
    if side >= 0:
        found = found._replace(side_right=float(hand['hand_side'] == SIDES[side]))
    if np.isfinite(joints).all():
        aligned = align_similarity(np.array(hand['keypoints_3d'])[1:], joints)
        found = found._replace(error_3d_mm=float(np.linalg.norm(aligned - joints, axis=1).mean()))
    return found


def summarise(matches: Sequence[Match]) -> dict[str, float]:
    """``found`` and ``pck`` over all hands; ``error_3d_mm`` and ``side_right`` over those found."""
    scores = dict(
        found=float(np.mean([m.nearest is not None for m in matches])),
        pck=sum(m.correct for m in matches) / sum(m.joints for m in matches),
    )
    for name in ('error_3d_mm', 'side_right'):
        known = [value for m in matches if not np.isnan(value := getattr(m, name))]
        scores[name] = float(np.mean(known)) if known else np.nan
    return scores
