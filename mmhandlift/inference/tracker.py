"""Hands from frame to frame: where to look, who is who, which side, and smoothing."""

import itertools
import math
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmhandlift.geometry import in_picture
from mmhandlift.inference.detector import ROI
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.hand import Hand
from mmhandlift.kinematics.smoothing import OneEuro

#: The presence down to which a hand that is being followed is kept.
MIN_PRESENCE_TO_FOLLOW = 0.35
#: The same for the number of joints inside the picture.
MIN_JOINTS_IN_VIEW = 5
#: A followed hand that is not sure needs a box of this score and overlap from the finder. Presence
#: alone lets a crop cling to the background, and the paper's network has none.
MIN_FINDER_SCORE_TO_FOLLOW = 0.12
MIN_OVERLAP_TO_FOLLOW = 0.2
#: The longest that a new hand waits for the finder.
FINDER_PERIOD_S = 0.2
#: A found box that overlaps a followed hand by this much, over their union, is that hand.
FOLLOWED_BOX_OVERLAP = 0.5
#: How long a hand that was lost keeps its identity.
MEMORY_S = 0.7
#: How far, in sizes, a hand may be from where its track expects it.
MAX_MATCH_DISTANCE = 2.0
#: The distance, in sizes, that being of the other side counts as.
OTHER_SIDE_DISTANCE = 0.5
#: The same for having been lost, so that a hand in front is not taken for the one that it hides.
LOST_DISTANCE = 0.15
#: How long a settled track must look like the other side before it changes.
SIDE_PATIENCE_S = 1.0
# How quickly a track's velocity follows its hand.
_VELOCITY_TIME_S = 0.06
# An open hand's length in reference bones, which is a size for 3D joints.
_HAND_BONES = 4.5
# What the first frame's side weighs, as a time.
_FIRST_VOTE_S = 0.05


class Track:
    """One hand's identity, motion and side."""

    def __init__(self, track_id: int, hand: Hand, time_s: float) -> None:
        self.track_id = track_id
        self.in_view = True
        self.seen_s = time_s
        self.is_right = hand.is_right
        self._hand = hand
        self._velocity_px_s = np.zeros(2)
        self._side_lead_s = _FIRST_VOTE_S * (2 * hand.p_right - 1)
        self._smooth_2d, self._smooth_3d = OneEuro(), OneEuro()

    def expected(self, time_s: float, image: np.ndarray) -> Hand:
        """The last sighting moved on at its speed, as far as the picture's edge."""
        centre = self._hand.keypoints_px.mean(axis=0)
        moved = np.clip(
            centre + self._velocity_px_s * (time_s - self.seen_s), 0, image.shape[1::-1]
        )
        return replace(self._hand, keypoints_px=self._hand.keypoints_px + moved - centre)

    def see(self, hand: Hand, time_s: float) -> None:
        """Take the next sighting."""
        step_s = time_s - self.seen_s
        velocity = (hand.keypoints_px - self._hand.keypoints_px).mean(axis=0) / step_s
        gain = 1 - math.exp(-step_s / _VELOCITY_TIME_S)
        self._velocity_px_s += gain * (velocity - self._velocity_px_s)
        # Frames vote for a side. The lead is capped, so that a wrong start is not held for ever,
        # and must swing past a margin, so that a doubtful hand does not flicker.
        lead_s = self._side_lead_s + min(step_s, 2 * _FIRST_VOTE_S) * (2 * hand.p_right - 1)
        self._side_lead_s = min(max(lead_s, -SIDE_PATIENCE_S), SIDE_PATIENCE_S)
        if abs(lead_s) > _FIRST_VOTE_S and (lead_s > 0) != self.is_right:
            self.is_right, self._smooth_3d = lead_s > 0, OneEuro()
        self._hand, self.seen_s, self.in_view = hand, time_s, True

    def report(self, smooth: bool) -> Hand:
        """The last sighting, under this track's identity and side. Call it once for each."""
        hand = replace(self._hand.with_handedness(float(self.is_right)), track_id=self.track_id)
        if not smooth:
            return hand
        return replace(
            hand,
            keypoints_px=self._smooth_2d(hand.keypoints_px, self.seen_s, hand.size_px),
            joints=self._smooth_3d(hand.joints, self.seen_s, _HAND_BONES),
        )


class Tracker:
    """Follows the hands of one clip. Frames must come in order, with rising times."""

    def __init__(self, search: TopDownEstimator, smooth: bool) -> None:
        self._search, self._smooth = search, smooth
        self._tracks: list[Track] = []
        self._ids = itertools.count()
        self._found_s = -math.inf

    def step(self, image: np.ndarray, time_s: float, boxes: np.ndarray | None = None) -> list[Hand]:
        """The hands of the next frame, in the order of their identities.

        With `boxes`, the same for every frame, each box is an identity and nothing is searched.
        """
        if boxes is None:
            self._tracks = [
                track
                for track in self._tracks
                if track.in_view or time_s - track.seen_s <= MEMORY_S
            ]
            expected = [track.expected(time_s, image) for track in self._tracks]
            hands = self._sight(image, time_s, expected)
            matches = self._match(hands, expected)
        else:
            [hands] = self._search.given([image], [boxes])
            matches = dict(enumerate(self._tracks))
        for track in self._tracks:
            track.in_view = False
        for index, hand in enumerate(hands):
            if index in matches:
                matches[index].see(hand, time_s)
            else:
                self._tracks.append(Track(next(self._ids), hand, time_s))
        return [track.report(self._smooth) for track in self._tracks if track.in_view]

    def _sight(self, image: np.ndarray, time_s: float, expected: list[Hand]) -> list[Hand]:
        in_view = [h for h, track in zip(expected, self._tracks, strict=True) if track.in_view]
        followed = (hand for hand in self._search.follow(image, in_view) if _holds(hand, image))
        hands = self._search.distinct(sorted(followed, key=lambda hand: -hand.scores.mean()))
        # The tolerance keeps rounding from adding a frame to the period.
        due = time_s - self._found_s >= FINDER_PERIOD_S - 1e-3
        lost = len(hands) < len(self._tracks)
        wanting = (due or lost) and len(hands) != self._search.max_hands
        if not wanting and all(hand.is_clear for hand in hands):
            return hands
        self._found_s = time_s
        [rois] = self._search.detector([image], MIN_FINDER_SCORE_TO_FOLLOW)
        hands = [
            hand
            for hand in hands
            if hand.is_clear or any(self._overlaps(hand, r, MIN_OVERLAP_TO_FOLLOW) for r in rois)
        ]
        # A hand explains one box only, so that a second hand just behind it is still looked at.
        for hand in hands:
            same = [roi for roi in rois if self._overlaps(hand, roi, FOLLOWED_BOX_OVERLAP)]
            rois = [roi for roi in rois if roi not in same[:1]]
        rois = [roi for roi in rois if roi.score >= self._search.min_confidence]
        [new] = self._search.confirm([image], [rois])
        return self._search.distinct(hands + new)

    def _overlaps(self, hand: Hand, roi: ROI, least: float) -> bool:
        """Whether a hand's crop and a ROI share this much of their union, angles aside."""
        crops = np.array([(c.x, c.y, c.size) for c in (self._search.crop_for(hand), roi.crop)])
        centres, sizes = crops[:, :2], crops[:, 2:]
        edges = (centres + sizes / 2).min(axis=0) - (centres - sizes / 2).max(axis=0)
        shared = edges.clip(0).prod()
        return bool(shared >= least * ((sizes**2).sum() - shared))

    def _match(self, hands: list[Hand], expected: list[Hand]) -> dict[int, Track]:
        """Pair hands with tracks afresh, since a crop may have slid to the other of two hands."""
        costs = np.empty((len(hands), len(expected)))
        for row, column in np.ndindex(costs.shape):
            hand, track = hands[row], self._tracks[column]
            costs[row, column] = (
                hand.distance(expected[column])
                + OTHER_SIDE_DISTANCE * abs(hand.p_right - track.is_right)
                + LOST_DISTANCE * (not track.in_view)
            )
        # Without the cap, a pair that is refused anyway could pull the others apart.
        pairs = linear_sum_assignment(np.minimum(costs, MAX_MATCH_DISTANCE))
        return {
            row: self._tracks[column]
            for row, column in zip(*pairs, strict=True)
            if costs[row, column] < MAX_MATCH_DISTANCE
        }


def _holds(hand: Hand, image: np.ndarray) -> bool:
    return bool(
        hand.presence >= MIN_PRESENCE_TO_FOLLOW
        and in_picture(hand.keypoints_px, *image.shape[1::-1]).sum() >= MIN_JOINTS_IN_VIEW
    )
