"""One hand from frame to frame: its identity, motion, size and handedness."""

import math
from dataclasses import replace

import numpy as np

from mmhandlift.inference.hand import Hand

# How quickly a track's velocity follows its hand, and for how long a hand is expected to keep it.
_VELOCITY_TIME_S, _COAST_S = 0.06, 0.25
# A blurred hand is read too small, and its next crop then holds only a part of it. A track's size
# therefore falls no faster than this, and the hand is expected to have at least this share of it.
_SIZE_TIME_S, _MIN_SIZE_SHARE = 1.0, 0.7
# Frames vote on handedness, and each weighs its duration times the square of its quality. These
# are the duration of a first frame, the most that earlier frames weigh together, and the lead that
# a change needs, so that a hand of low confidence does not flicker.
_FIRST_VOTE_S, _PAST_VOTES_S, _VOTE_MARGIN_S = 0.05, 1.0, 0.02
# How far a hand may be from its track: so many sizes, and so many more for each second unseen,
# though those may not take it past this share of the picture.
_REACH, _REACH_PER_S, _MAX_REACH_SHARE = 1.25, 10.0, 0.35
# The distance, in sizes, that having the other handedness counts as.
_OTHER_HANDEDNESS_DISTANCE = 0.7
# The same for having been lost, so that a hand in front is not taken for the one that it hides.
_LOST_DISTANCE = 0.15


def quality(hand: Hand) -> float:
    """How well the pose network read a hand, from 0 to 1."""
    return hand.presence * hand.joint_score


class Track:
    """What is known of one hand.

    Attributes:
        seen_s: When it was last seen.
        in_view: Whether that was in the latest frame.
    """

    def __init__(self, track_id: int, hand: Hand, time_s: float) -> None:
        self.track_id, self.seen_s, self.in_view = track_id, time_s, True
        self._hand, self._size_px, self._velocity_px_s = hand, hand.size_px, np.zeros(2)
        self._is_right, self._p_right = hand.is_right, hand.p_right
        self._votes_s = _vote_s(hand, _FIRST_VOTE_S)

    def expected(self, time_s: float, image: np.ndarray) -> Hand:
        """The last sighting moved on at its speed, as far as the picture's edge."""
        before = self._hand.centre_px
        moved = before + self._velocity_px_s * min(time_s - self.seen_s, _COAST_S)
        moved = np.minimum(np.maximum(moved, 0), image.shape[1::-1])
        zoom = max(_MIN_SIZE_SHARE * self._size_px / self._hand.size_px, 1)
        return replace(self._hand, keypoints_px=moved + zoom * (self._hand.keypoints_px - before))

    def cost(self, hand: Hand, expected: Hand, time_s: float, image: np.ndarray) -> float:
        """How unlike this track a hand is, in sizes, or infinity if it is out of reach."""
        size_px = max(self._size_px, hand.size_px)
        away_px = min(math.dist(hand.centre_px, each.centre_px) for each in (expected, self._hand))
        most = max(_MAX_REACH_SHARE * max(image.shape[:2]) / size_px, _REACH)
        reach = min(_REACH + _REACH_PER_S * (time_s - self.seen_s), most)
        other = _OTHER_HANDEDNESS_DISTANCE * abs(hand.p_right - self._is_right)
        if away_px / size_px + other >= reach:
            return math.inf
        return hand.distance(expected) + other + _LOST_DISTANCE * (not self.in_view)

    def see(self, hand: Hand, time_s: float) -> None:
        """Take the next sighting."""
        step_s = time_s - self.seen_s
        velocity = (hand.centre_px - self._hand.centre_px) / step_s
        gain = 1 - math.exp(-step_s / _VELOCITY_TIME_S)
        self._velocity_px_s += gain * (velocity - self._velocity_px_s)
        self._size_px = max(hand.size_px, self._size_px * math.exp(-step_s / _SIZE_TIME_S))
        vote_s = _vote_s(hand, min(step_s, 2 * _FIRST_VOTE_S))
        self._votes_s = min(self._votes_s + vote_s, _PAST_VOTES_S)
        self._p_right += (hand.p_right - self._p_right) * vote_s / self._votes_s
        if abs(2 * self._p_right - 1) * self._votes_s > _VOTE_MARGIN_S:
            self._is_right = self._p_right > 0.5
        self._hand, self.seen_s, self.in_view = hand, time_s, True

    def rescale(self, matrix: np.ndarray) -> None:
        """Move to other pixels, by a 3x3 matrix that scales and shifts."""
        scale, shift = matrix.diagonal()[:2], matrix[:2, 2]
        self._hand = replace(self._hand, keypoints_px=self._hand.keypoints_px * scale + shift)
        self._velocity_px_s *= scale
        self._size_px *= scale.mean()

    def voted(self) -> Hand:
        """The last sighting, under this track's identity and handedness."""
        p_right = max(self._p_right, 0.501) if self._is_right else min(self._p_right, 0.499)
        return replace(self._hand.with_handedness(p_right), track_id=self.track_id)


def _vote_s(hand: Hand, duration_s: float) -> float:
    # A given box may hold nothing, and the sum of the votes is divided by.
    return duration_s * max(quality(hand) ** 2, 1e-6)
