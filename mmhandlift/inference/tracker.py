"""Hands from frame to frame: where to look, when to run the detector, and who is who."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mmhandlift.geometry import in_picture
from mmhandlift.inference.detector import ROI
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.hand import Hand
from mmhandlift.inference.track import Track, quality

# A hand is followed while it has this presence and this many joints inside the picture.
_MIN_PRESENCE, _MIN_JOINTS_IN_VIEW = 0.35, 5
# The longest that a further hand waits for the detector.
_DETECTOR_PERIOD_S = 0.2
# A large frame's tiles are searched one at a time, so that no frame takes long. This is the time
# between them, unless the frame has had to search the whole picture.
_TILE_PERIOD_S = 0.1
# Keeps rounding from adding a frame to a period.
_TIME_TOLERANCE_S = 1e-3
# For how long a lost hand is searched for in every frame, and for how long it keeps its identity.
_SEARCH_S, _MEMORY_S = 0.35, 0.7
# Under this presence or mean joint score a hand is faint, and its crop may be clinging to the
# background. When the detector next runs, it must give a ROI of this score and overlap there.
_FAINT_PRESENCE, _FAINT_SCORE = 0.7, 0.4
_MIN_SUPPORT_SCORE, _MIN_SUPPORT_OVERLAP = 0.12, 0.2
# A ROI that overlaps a followed hand by this much, over their union, is that hand.
_FOLLOWED_OVERLAP = 0.5
# Two hands whose centres are closer than this, in sizes of the larger, lie on top of each other.
_ON_TOP_DISTANCE = 0.6


class Tracker:
    """Follows the hands of one clip. Frames must come in order, with rising times."""

    def __init__(self, estimator: TopDownEstimator) -> None:
        self.estimator = estimator
        self._tracks: list[Track] = []
        self._ids, self._tiles = itertools.count(), itertools.count(1)
        self._detected_s = self._tiled_s = -math.inf

    @property
    def identities(self) -> list[int]:
        """Those of the hands that are in view or may yet come back."""
        return [track.track_id for track in self._tracks]

    def step(self, image: np.ndarray, time_s: float) -> list[Hand]:
        """The hands of the next frame, in the order of their identities."""
        self._tracks = self._seen_within(_MEMORY_S, time_s)
        expected = {track: track.expected(time_s, image) for track in self._tracks}
        followed = self.estimator.follow(image, [h for t, h in expected.items() if t.in_view])
        held = sorted((hand for hand in followed if _holds(hand, image)), key=quality, reverse=True)
        hands = self.estimator.distinct(held)
        for view in self._views(hands, time_s):
            hands = self._detect(image, hands, view)
        # Hands and tracks are paired afresh, since a crop may have slid to the other of two hands.
        costs = {
            (index, track): track.cost(hand, there, time_s, image)
            for index, hand in enumerate(hands)
            for track, there in expected.items()
        }
        matches: dict[int, Track] = {}
        for (index, track), cost in sorted(costs.items(), key=lambda item: item[1]):
            if cost < math.inf and index not in matches and track not in matches.values():
                matches[index] = track
        return self._record(hands, matches, time_s)

    def take(self, hands: list[Hand], time_s: float) -> list[Hand]:
        """`step` for hands that come in the same order in every frame, as from given boxes."""
        return self._record(hands, dict(enumerate(self._tracks)), time_s)

    def rescale(self, matrix: np.ndarray) -> None:
        """Go on in frames of another size, given the 3x3 matrix from the old pixels to the new."""
        for track in self._tracks:
            track.rescale(matrix)
        if self.estimator.intrinsics is not None:
            self.estimator = replace(self.estimator, intrinsics=matrix @ self.estimator.intrinsics)

    def _seen_within(self, span_s: float, time_s: float) -> list[Track]:
        return [track for track in self._tracks if track.in_view or time_s - track.seen_s <= span_s]

    def _views(self, hands: list[Hand], time_s: float) -> Iterator[int | None]:
        """What the detector searches in this frame, given the hands that were followed into it."""
        if self._detected_s == -math.inf:
            self._detected_s = self._tiled_s = time_s
            yield None
            return
        now_s, is_full = time_s + _TIME_TOLERANCE_S, len(hands) == self.estimator.max_hands
        due = now_s - self._detected_s >= _DETECTOR_PERIOD_S
        missing = not hands or len(hands) < len(self._seen_within(_SEARCH_S, time_s))
        if whole := (due and any(map(_is_faint, hands)) if is_full else due or missing):
            self._detected_s = time_s
            yield 0
        period_s = _DETECTOR_PERIOD_S if whole else _TILE_PERIOD_S
        if not hands or (not is_full and now_s - self._tiled_s >= period_s):
            self._tiled_s = time_s
            yield next(self._tiles)

    def _detect(self, image: np.ndarray, followed: list[Hand], view: int | None) -> list[Hand]:
        """Add the hands in a view. The whole picture's also checks the ones that are followed."""
        least = self.estimator.min_confidence
        [rois] = self.estimator.detector([image], min(_MIN_SUPPORT_SCORE, least), view)
        if view and not rois:
            return followed
        hands = [
            hand
            for hand in followed
            if view or not _is_faint(hand) or self._overlapping(hand, rois, _MIN_SUPPORT_OVERLAP)
        ]
        # A hand explains one ROI only, so that a second hand just behind it is still looked at.
        for hand in hands:
            for roi in self._overlapping(hand, rois, _FOLLOWED_OVERLAP)[:1]:
                rois.remove(roi)
        [found] = self.estimator.confirm([image], [[roi for roi in rois if roi.score >= least]])
        for new in found:
            same = [old for old in hands if _rereads(new, old, len(hands) < len(self._tracks))]
            if not same:
                hands.append(new)
            # Of two readings, the smaller is often of a part of the hand.
            elif len(same) == 1 and quality(new) * new.size_px > quality(same[0]) * same[0].size_px:
                hands[hands.index(same[0])] = new
        return hands[: self.estimator.max_hands]

    def _overlapping(self, hand: Hand, rois: list[ROI], least: float) -> list[ROI]:
        """The ROIs that share this much of their union with a hand's crop, angles aside."""
        a, found = self.estimator.crop_for(hand), []
        for roi in rois:
            b = roi.crop
            reach, most = (a.size + b.size) / 2, min(a.size, b.size)
            shared = math.prod(min(max(reach - abs(d), 0), most) for d in (a.x - b.x, a.y - b.y))
            if shared >= least * (a.size**2 + b.size**2 - shared):
                found.append(roi)
        return found

    def _record(self, hands: list[Hand], matches: dict[int, Track], time_s: float) -> list[Hand]:
        for track in self._tracks:
            track.in_view = False
        for index, hand in enumerate(hands):
            if index in matches:
                matches[index].see(hand, time_s)
            else:
                self._tracks.append(Track(next(self._ids), hand, time_s))
        return [track.voted() for track in self._tracks if track.in_view]


def _holds(hand: Hand, image: np.ndarray) -> bool:
    return bool(
        hand.presence >= _MIN_PRESENCE
        and in_picture(hand.keypoints_px, *image.shape[1::-1]).sum() >= _MIN_JOINTS_IN_VIEW
    )


def _is_faint(hand: Hand) -> bool:
    return hand.presence < _FAINT_PRESENCE or hand.joint_score < _FAINT_SCORE


def _rereads(new: Hand, old: Hand, missing: bool) -> bool:
    """Whether a hand from the detector is another reading of one that is known.

    A blurred hand can be read in two ways that share no joint. A new hand on top of another must
    therefore be clear, or be of the other handedness while a hand is `missing`.
    """
    if new.duplicates(old):
        return True
    if math.dist(new.centre_px, old.centre_px) > _ON_TOP_DISTANCE * max(new.size_px, old.size_px):
        return False
    if new.is_right != old.is_right:
        return not (new.is_clear or missing)
    return not (new.is_clear and old.is_clear and 2 * old.size_px > new.size_px)
