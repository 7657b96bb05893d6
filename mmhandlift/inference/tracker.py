"""Hands from frame to frame: where to look, who is who, and which is the right hand."""

import itertools
import math
from dataclasses import replace

import numpy as np

from mmhandlift.geometry import in_picture
from mmhandlift.inference.detector import ROI
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.hand import Hand

# A hand is followed while it has this presence and this many joints inside the picture.
_MIN_PRESENCE, _MIN_JOINTS_IN_VIEW = 0.35, 5
# The longest that a further hand waits for the detector.
_DETECTOR_PERIOD_S = 0.2
# When the detector runs, a followed hand that is not clear needs a ROI of this score and overlap.
# Presence alone lets a crop cling to the background, and the paper's network has none.
_MIN_SUPPORT_SCORE, _MIN_SUPPORT_OVERLAP = 0.12, 0.2
# A ROI that overlaps a followed hand by this much, over their union, is that hand.
_FOLLOWED_OVERLAP = 0.5
# How long a hand that was lost keeps its identity.
_MEMORY_S = 0.7
# How far, in sizes, a hand may be from where its track expects it: if the track was in view in the
# frame before, and if it was lost.
_MAX_DISTANCE, _MAX_DISTANCE_LOST = 2.0, 1.25
# The distance, in sizes, that having the other handedness counts as.
_OTHER_HANDEDNESS_DISTANCE = 0.5
# The same for having been lost, so that a hand in front is not taken for the one that it hides.
_LOST_DISTANCE = 0.15
# How quickly a track's velocity follows its hand, and for how long a hand is expected to keep it.
_VELOCITY_TIME_S, _COAST_S = 0.06, 0.25
# Frames vote on handedness, each weighing its duration. These are the weights of the first frame,
# and of all earlier frames together, with which a second of contrary votes wins.
_FIRST_VOTE_S, _PAST_VOTES_S = 0.05, 1.4


class Track:
    """One hand's identity, motion and handedness."""

    def __init__(self, track_id: int, hand: Hand, time_s: float) -> None:
        self.track_id, self.hand, self.seen_s = track_id, hand, time_s
        self.in_view, self.is_right = True, hand.is_right
        self._velocity_px_s = np.zeros(2)
        self._p_right, self._votes_s = hand.p_right, _FIRST_VOTE_S

    def expected(self, time_s: float, image: np.ndarray) -> Hand:
        """The last sighting moved on at its speed, as far as the picture's edge."""
        centre = self.hand.keypoints_px.mean(axis=0)
        moved = centre + self._velocity_px_s * min(time_s - self.seen_s, _COAST_S)
        moved = np.minimum(np.maximum(moved, 0), image.shape[1::-1])
        return replace(self.hand, keypoints_px=self.hand.keypoints_px + (moved - centre))

    def see(self, hand: Hand, time_s: float) -> None:
        """Take the next sighting."""
        step_s = time_s - self.seen_s
        velocity = (hand.keypoints_px - self.hand.keypoints_px).mean(axis=0) / step_s
        gain = 1 - math.exp(-step_s / _VELOCITY_TIME_S)
        self._velocity_px_s += gain * (velocity - self._velocity_px_s)
        vote_s = min(step_s, 2 * _FIRST_VOTE_S)
        self._votes_s = min(self._votes_s + vote_s, _PAST_VOTES_S)
        self._p_right += (hand.p_right - self._p_right) * vote_s / self._votes_s
        # The vote must be won by a margin, so that a hand of low confidence does not flicker.
        if abs(2 * self._p_right - 1) * self._votes_s > _FIRST_VOTE_S:
            self.is_right = self._p_right > 0.5
        self.hand, self.seen_s, self.in_view = hand, time_s, True

    def rescale(self, matrix: np.ndarray) -> None:
        """Move to other pixels, by a 3x3 matrix that scales and shifts."""
        scale, shift = matrix.diagonal()[:2], matrix[:2, 2]
        self.hand = replace(self.hand, keypoints_px=self.hand.keypoints_px * scale + shift)
        self._velocity_px_s *= scale

    def voted(self) -> Hand:
        """The last sighting, under this track's identity and handedness."""
        p_right = max(self._p_right, 0.501) if self.is_right else min(self._p_right, 0.499)
        return replace(self.hand.with_handedness(p_right), track_id=self.track_id)


class Tracker:
    """Follows the hands of one clip. Frames must come in order, with rising times."""

    def __init__(self, estimator: TopDownEstimator) -> None:
        self.estimator = estimator
        self._tracks: list[Track] = []
        self._ids = itertools.count()
        self._detected_s = -math.inf

    @property
    def identities(self) -> list[int]:
        """Those of the hands that are in view or may yet come back."""
        return [track.track_id for track in self._tracks]

    def step(self, image: np.ndarray, time_s: float) -> list[Hand]:
        """The hands of the next frame, in the order of their identities."""
        self._tracks = [t for t in self._tracks if t.in_view or time_s - t.seen_s <= _MEMORY_S]
        expected = [track.expected(time_s, image) for track in self._tracks]
        hands = self._sight(image, time_s, expected)
        return self._record(hands, self._match(hands, expected), time_s)

    def take(self, hands: list[Hand], time_s: float) -> list[Hand]:
        """`step` for hands that come in the same order in every frame, as from given boxes."""
        return self._record(hands, dict(enumerate(self._tracks)), time_s)

    def rescale(self, matrix: np.ndarray) -> None:
        """Go on in frames of another size, given the 3x3 matrix from the old pixels to the new."""
        for track in self._tracks:
            track.rescale(matrix)
        if self.estimator.intrinsics is not None:
            self.estimator = replace(self.estimator, intrinsics=matrix @ self.estimator.intrinsics)

    def _record(self, hands: list[Hand], matches: dict[int, Track], time_s: float) -> list[Hand]:
        for track in self._tracks:
            track.in_view = False
        for index, hand in enumerate(hands):
            if index in matches:
                matches[index].see(hand, time_s)
            else:
                self._tracks.append(Track(next(self._ids), hand, time_s))
        return [track.voted() for track in self._tracks if track.in_view]

    def _sight(self, image: np.ndarray, time_s: float, expected: list[Hand]) -> list[Hand]:
        estimator = self.estimator
        in_view = [h for h, track in zip(expected, self._tracks, strict=True) if track.in_view]
        followed = (hand for hand in estimator.follow(image, in_view) if _holds(hand, image))
        hands = estimator.distinct(sorted(followed, key=lambda hand: -hand.scores.mean()))
        # The tolerance keeps rounding from adding a frame to the period.
        due = time_s - self._detected_s >= _DETECTOR_PERIOD_S - 1e-3
        missing = len(hands) < max(len(self._tracks), 1)
        full = len(hands) == estimator.max_hands
        if not (due and not all(hand.is_clear for hand in hands) if full else due or missing):
            return hands
        self._detected_s = time_s
        [rois] = estimator.detector([image], min(_MIN_SUPPORT_SCORE, estimator.min_confidence))
        hands = [
            hand
            for hand in hands
            if hand.is_clear or any(self._overlap(hand, r) >= _MIN_SUPPORT_OVERLAP for r in rois)
        ]
        # A hand explains one ROI only, so that a second hand just behind it is still looked at.
        for hand in hands:
            same = [roi for roi in rois if self._overlap(hand, roi) >= _FOLLOWED_OVERLAP]
            rois = [roi for roi in rois if roi not in same[:1]]
        rois = [roi for roi in rois if roi.score >= estimator.min_confidence]
        [new] = estimator.confirm([image], [rois])
        return estimator.distinct(hands + new)

    def _overlap(self, hand: Hand, roi: ROI) -> float:
        """The share of their union that a hand's crop and a ROI have in common, angles aside."""
        a, b = self.estimator.crop_for(hand), roi.crop
        reach, most = (a.size + b.size) / 2, min(a.size, b.size)
        shared = math.prod(min(max(reach - abs(gap), 0), most) for gap in (a.x - b.x, a.y - b.y))
        return shared / (a.size**2 + b.size**2 - shared)

    def _match(self, hands: list[Hand], expected: list[Hand]) -> dict[int, Track]:
        """Pair hands with tracks afresh, since a crop may have slid to the other of two hands."""
        pairs = []
        for (index, hand), (track, there) in itertools.product(
            enumerate(hands), zip(self._tracks, expected, strict=True)
        ):
            cost = hand.distance(there) + _LOST_DISTANCE * (not track.in_view)
            cost += _OTHER_HANDEDNESS_DISTANCE * abs(hand.p_right - track.is_right)
            if cost < (_MAX_DISTANCE if track.in_view else _MAX_DISTANCE_LOST):
                pairs.append((cost, index, track))
        matches: dict[int, Track] = {}
        for _, index, track in sorted(pairs, key=lambda pair: pair[0]):
            if index not in matches and track not in matches.values():
                matches[index] = track
        return matches


def _holds(hand: Hand, image: np.ndarray) -> bool:
    return bool(
        hand.presence >= _MIN_PRESENCE
        and in_picture(hand.keypoints_px, *image.shape[1::-1]).sum() >= _MIN_JOINTS_IN_VIEW
    )
