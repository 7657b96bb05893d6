"""A network errs differently on a hand's mirror image, so two readings beat one."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from mmhandlift.apis import thresholds
from mmhandlift.apis.hand import Hand

# A joint that one reading is sure of is not pulled away by the other's guess.
_SCORE_POWER = 4
_TINY = 1e-6


def is_doubtful(hand: Hand) -> bool:
    """Whether it is a hand, but one whose joints or side are unclear."""
    clarity = min(hand.scores.mean(), max(hand.right, 1 - hand.right))
    return hand.presence >= thresholds.MIN_PRESENCE and bool(clarity < thresholds.CLEAR_SCORE)


def reconcile(first: Hand, second: Hand) -> Hand:
    """The mean of two readings that agree, or else the clearer one."""
    presence = (first.presence + second.presence) / 2
    if first.distance(second) > thresholds.SAME_READING_DISTANCE:
        return replace(max(first, second, key=lambda hand: hand.evidence), presence=presence)
    right = float(expit(logit(np.clip([first.right, second.right], _TINY, 1 - _TINY)).mean()))
    both = [hand.as_side(right > 0.5) for hand in (first, second)]
    scores = np.array([hand.scores for hand in both])
    weights = scores[..., None] ** _SCORE_POWER + _TINY
    return replace(
        first,
        keypoints_px=(weights * [hand.keypoints_px for hand in both]).sum(0) / weights.sum(0),
        scores=scores.mean(axis=0),
        joints=np.mean([hand.joints for hand in both], axis=0),
        mirror_joints=np.mean([hand.mirror_joints for hand in both], axis=0),
        right=right,
        presence=presence,
    )
