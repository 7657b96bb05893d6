"""From pictures to hands: find boxes, look into each until its crop fits, and merge duplicates.

This is the only pre- and post-processing of the pose network, whichever runtime runs it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from mmhandlift.apis import thresholds
from mmhandlift.apis.finders import Finder
from mmhandlift.apis.hand import Hand
from mmhandlift.apis.second_opinion import is_doubtful, reconcile
from mmhandlift.apis.strays import without_strays
from mmhandlift.crop import Crop, upright_angle
from mmhandlift.deploy.network import Network
from mmhandlift.errors import InputError

# Memory grows with a batch, and speed stops doing so well before this.
_MAX_CROPS = 32


@dataclass(frozen=True, eq=False)
class _Lead:
    """A place to look. `box` is what the crop was made from, unless that was earlier joints."""

    image: np.ndarray
    crop: Crop
    finder_score: float
    box: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Search:
    """The two networks, and how a call wants them used."""

    pose: Network
    finder: Finder
    min_evidence: float = thresholds.MIN_EVIDENCE
    max_hands: int | None = None
    max_looks: int | None = None
    intrinsics: np.ndarray | None = None

    def find(self, images: Sequence[np.ndarray]) -> list[list[Hand]]:
        """The hands of each picture, surest first."""
        found = self.confirm(images, self.finder(images))
        return [sorted(self.distinct(hands), key=lambda hand: -hand.score) for hands in found]

    def confirm(
        self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]
    ) -> list[list[Hand]]:
        """The hands that the pose network sees in the finder's likely boxes, clearest first."""
        likely = [rows[rows[:, 4] >= self.min_evidence] for rows in boxes]
        return [
            sorted(filter(self._is_hand, hands), key=lambda hand: -hand.evidence)
            for hands in self._in_boxes(images, likely)
        ]

    def given(self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> list[list[Hand]]:
        """One hand for each of the user's ``(N, 4)`` boxes, in their order, whatever they hold."""
        scored = [np.column_stack([each, np.ones(len(each))]) for each in boxes]
        return [
            [replace(hand, given_box=box) for hand, box in zip(hands, each, strict=True)]
            for hands, each in zip(self._in_boxes(images, scored), boxes, strict=True)
        ]

    def follow(self, image: np.ndarray, expected: Sequence[Hand]) -> list[Hand]:
        """What is now where each hand is expected."""
        return self._settle([_Lead(image, self._crop(h), h.finder_score) for h in expected])

    def distinct(self, hands: Iterable[Hand]) -> list[Hand]:
        """Keep the first of each set of duplicates."""
        kept: list[Hand] = []
        for hand in hands:
            if not any(map(hand.duplicates, kept)):
                kept.append(hand)
        return kept[: self.max_hands]

    @property
    def _looks(self) -> int:
        usual = thresholds.MAX_LOOKS_UPRIGHT if self.pose.upright else thresholds.MAX_LOOKS_UNTURNED
        return self.max_looks or usual

    @property
    def _mirrors(self) -> bool:
        """Whether the last look is kept for a second opinion. A crop that fits comes first."""
        return self._looks > 2

    def _is_hand(self, hand: Hand) -> bool:
        return hand.presence >= thresholds.MIN_PRESENCE and hand.evidence >= self.min_evidence

    def _in_boxes(
        self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]
    ) -> list[list[Hand]]:
        leads = [
            _Lead(image, Crop.around_box(_snap(row[:4])), float(row[4]), row[:4])
            for image, rows in zip(images, boxes, strict=True)
            for row in rows
        ]
        hands = iter(self._reconsider(leads, self._settle(leads)))
        return [list(islice(hands, len(rows))) for rows in boxes]

    def _crop(self, hand: Hand) -> Crop:
        """The crop that the network was trained on."""
        keypoints_px = _snap(hand.keypoints_px)
        angle = upright_angle(keypoints_px) if self.pose.upright else 0.0
        return Crop.around_joints(keypoints_px, angle=angle)

    def _settle(self, leads: list[_Lead]) -> list[Hand]:
        hands = self._look(leads)
        pending = dict(enumerate(leads))
        for looks in range(1, self._looks - self._mirrors):
            again = {}
            for index, lead in pending.items():
                crop = self._crop(hands[index])
                unfit = (looks == 1 and lead.box is not None) or _differ(crop, lead.crop)
                if unfit and hands[index].presence >= thresholds.MIN_PRESENCE_TO_REFINE:
                    again[index] = replace(lead, crop=crop)
            pending = {}
            for (index, lead), hand in zip(
                again.items(), self._look([*again.values()]), strict=True
            ):
                if not _strayed(hands[index], hand, lead.box):
                    hands[index], pending[index] = hand, lead
        return hands

    def _reconsider(self, leads: list[_Lead], hands: list[Hand]) -> list[Hand]:
        """Look at each doubtful hand in a mirror. A followed hand has its next frame instead."""
        again = {
            index: replace(lead, crop=replace(self._crop(hand), mirrored=True))
            for index, (lead, hand) in enumerate(zip(leads, hands, strict=True))
            if self._mirrors and is_doubtful(hand)
        }
        for (index, lead), hand in zip(again.items(), self._look([*again.values()]), strict=True):
            if not _strayed(hands[index], hand, lead.box):
                hands[index] = reconcile(hands[index], hand)
        return hands

    def _look(self, leads: list[_Lead]) -> list[Hand]:
        size, hands = self.pose.input_size, []
        if self.pose.virtual_camera:
            leads = [replace(lead, crop=lead.crop.aimed(self.intrinsics)) for lead in leads]
        for start in range(0, len(leads), _MAX_CROPS):
            batch = leads[start : start + _MAX_CROPS]
            outputs = self.pose.run(np.stack([lead.crop.cut(lead.image, size) for lead in batch]))
            if not all(np.isfinite(output).all() for output in outputs):
                raise InputError(
                    'the pose network gives NaN or infinity, so its weights are broken'
                )
            for lead, *row in zip(batch, *outputs, strict=True):
                keypoints, scores, joints, right, presence, mirror_joints = row
                axes = lead.crop.axes
                hand = Hand(
                    lead.crop.to_picture(without_strays(keypoints, scores, joints), size),
                    scores,
                    joints @ axes,
                    mirror_joints @ axes,
                    float(1 - right if lead.crop.mirrored else right),
                    float(presence),
                    lead.finder_score,
                )
                hands.append(hand)
        return hands


def _snap(points_px: np.ndarray) -> np.ndarray:
    """Round to a quarter of a pixel, so that runtimes and batch sizes cut the very same crop.

    They differ in the sixth digit, which each further look at a doubtful hand would amplify.
    """
    return np.round(4 * points_px) / 4


def _differ(wanted: Crop, used: Crop) -> bool:
    turn = math.remainder(wanted.angle - used.angle, math.tau)
    return (
        math.hypot(wanted.x - used.x, wanted.y - used.y) > thresholds.MAX_CROP_SHIFT * wanted.side
        or abs(math.log(wanted.side / used.side)) > thresholds.MAX_CROP_ZOOM
        or abs(math.degrees(turn)) > thresholds.MAX_CROP_TURN_DEG
    )


def _strayed(before: Hand, after: Hand, box: np.ndarray | None) -> bool:
    """Whether another look left the box, as it can when a neighbour fills the wider crop."""
    if box is None:
        return False
    centres = np.mean([before.keypoints_px, after.keypoints_px], axis=1)
    was_in, is_in = ((box[:2] <= centres) & (centres <= box[2:])).all(axis=1)
    return bool(was_in and not is_in)
