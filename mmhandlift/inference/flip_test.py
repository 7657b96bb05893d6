"""A network errs differently on a hand's mirror image, so two readings beat one."""

from dataclasses import replace

import numpy as np

from mmhandlift.inference.hand import Hand

# A hand is tested if its presence or the probability of its handedness is under the first, or any
# joint's score under the second. A mean would hide one finger that is taken for its neighbour.
_CERTAIN, _CERTAIN_JOINT = 0.85, 0.6
# Two readings that are closer than this on average, in hand sizes, are averaged.
_SAME_READING_DISTANCE = 0.15
# A joint that one reading is sure of is not pulled away by the other's guess.
_SCORE_POWER = 4
_TINY = 1e-6


def needs_flip_test(hand: Hand) -> bool:
    """Whether its joints or its handedness are in doubt."""
    least = min(hand.presence, max(hand.p_right, 1 - hand.p_right))
    return least < _CERTAIN or bool(hand.scores.min() < _CERTAIN_JOINT)


def reconcile(first: Hand, second: Hand) -> Hand:
    """The mean of two readings that agree, or else the clearer one."""
    presence = (first.presence + second.presence) / 2
    if first.distance(second) > _SAME_READING_DISTANCE:
        clearer = max(first, second, key=lambda hand: hand.presence * hand.joint_score)
        return replace(clearer, presence=presence)
    # The geometric mean of the odds.
    right, left = np.sqrt(np.prod([(h.p_right, 1 - h.p_right) for h in (first, second)], 0) + _TINY)
    p_right = float(right / (right + left))
    both = [hand.with_handedness(p_right) for hand in (first, second)]
    scores = np.array([hand.scores for hand in both])
    weights = scores[..., None] ** _SCORE_POWER + _TINY
    return replace(
        first,
        keypoints_px=(weights * [hand.keypoints_px for hand in both]).sum(0) / weights.sum(0),
        scores=scores.mean(axis=0),
        joints=np.mean([hand.joints for hand in both], axis=0),
        mirror_joints=np.mean([hand.mirror_joints for hand in both], axis=0),
        p_right=p_right,
        presence=presence,
    )
