"""From pictures to hands: detect, refine each crop until it fits its hand, and merge duplicates.

This is the only pre- and post-processing of the pose network, whichever runtime runs it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import batched, islice

import numpy as np

from mmhandlift.crop import Crop, upright_angle
from mmhandlift.errors import InputError
from mmhandlift.geometry import in_picture
from mmhandlift.inference.detector import ROI, Detector, snap
from mmhandlift.inference.flip_test import needs_flip_test, reconcile
from mmhandlift.inference.hand import Hand
from mmhandlift.inference.network import Network

#: The default of ``bbox_thr``; docs/model_card.md says how it was chosen.
MIN_CONFIDENCE = 0.4
# The most passes over one hand, for a network that sees hands upright and for one that does not.
# The first needs joints to turn its crop by. The second, the paper's, is too large to run twice.
_PASSES_UPRIGHT, _PASSES_UNTURNED = 4, 1
# A crop is refined while it differs by more than this from the one that its joints ask for: in
# place as a share of its size, in the logarithm of its size, or in angle.
_MAX_SHIFT, _MAX_ZOOM, _MAX_TURN = 0.14, 0.27, math.radians(35)
# Under this presence there are no joints to refine a crop by.
_MIN_PRESENCE_TO_REFINE = 0.05
# What is left of the score of a joint outside the picture, which is a guess however sure.
_OUTSIDE_SCORE = 0.1
# Memory grows with a batch, and speed stops doing so well before this.
_MAX_CROPS = 32

type _Job = tuple[np.ndarray, ROI]


@dataclass(frozen=True, eq=False)
class TopDownEstimator:
    """A detector and a pose network, and how a call wants them used.

    Attributes:
        min_confidence: The least `Hand.confidence` of a hand that is found.
        max_hands: The most hands in a picture.
        max_passes: The most passes of the pose network over one hand. With 3 or more, the last is
            a flip test for hands of low confidence.
        intrinsics: The camera's matrix, if it is known.
    """

    pose: Network
    detector: Detector
    min_confidence: float = MIN_CONFIDENCE
    max_hands: int | None = None
    max_passes: int | None = None
    intrinsics: np.ndarray | None = None

    def find(self, images: Sequence[np.ndarray]) -> list[list[Hand]]:
        """The hands of each picture, surest first."""
        found = self.confirm(images, self.detector(images, self.min_confidence))
        return list(map(self.distinct, found))

    def confirm(
        self, images: Sequence[np.ndarray], rois: Sequence[Sequence[ROI]]
    ) -> list[list[Hand]]:
        """The hands that the pose network sees in each picture's ROIs, surest first."""
        return [
            sorted(
                (hand for hand in hands if hand.confidence >= self.min_confidence),
                key=lambda hand: -hand.confidence,
            )
            for hands in self._in_rois(images, rois, self.min_confidence)
        ]

    def given(self, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> list[list[Hand]]:
        """One hand for each of the user's ``(N, 4)`` boxes, in their order, whatever they hold."""
        found = self._in_rois(images, [list(map(ROI.of_box, each)) for each in boxes], 0)
        return [
            [replace(hand, given_box=box) for hand, box in zip(hands, each, strict=True)]
            for hands, each in zip(found, boxes, strict=True)
        ]

    def follow(self, image: np.ndarray, expected: Sequence[Hand]) -> list[Hand]:
        """What is now where each hand is expected. The next frame takes the flip test's place."""
        return self._refine([(image, ROI(self.crop_for(h), h.detector_score)) for h in expected])

    def distinct(self, hands: Iterable[Hand]) -> list[Hand]:
        """Keep the first of each set of duplicates, up to `max_hands`."""
        kept: list[Hand] = []
        for hand in hands:
            if not any(map(hand.duplicates, kept)):
                kept.append(hand)
        return kept[: self.max_hands]

    def crop_for(self, hand: Hand) -> Crop:
        """The crop round a hand's joints that the network was trained on."""
        keypoints_px = snap(hand.keypoints_px)
        angle = upright_angle(keypoints_px) if self.pose.upright else 0.0
        return Crop.around_joints(keypoints_px, angle=angle)

    @property
    def _passes(self) -> int:
        return self.max_passes or (_PASSES_UPRIGHT if self.pose.upright else _PASSES_UNTURNED)

    @property
    def _flips(self) -> bool:
        return self._passes > 2

    def _in_rois(
        self, images: Sequence[np.ndarray], rois: Sequence[Sequence[ROI]], least: float
    ) -> list[list[Hand]]:
        jobs = [(image, roi) for image, each in zip(images, rois, strict=True) for roi in each]
        if not self.pose.upright:
            jobs = [(image, replace(roi, crop=replace(roi.crop, angle=0.0))) for image, roi in jobs]
        hands = self._refine(jobs)
        # The flip test averages two presences, and seldom saves a hand that is far under `least`.
        flipped = {
            index: (image, replace(roi, crop=replace(self.crop_for(hand), mirrored=True)))
            for index, ((image, roi), hand) in enumerate(zip(jobs, hands, strict=True))
            if self._flips and hand.confidence >= least / 2 and needs_flip_test(hand)
        }
        for index, hand in self._again(flipped, hands).items():
            hands[index] = reconcile(hands[index], hand)
        stream = iter(hands)
        return [list(islice(stream, len(each))) for each in rois]

    def _refine(self, jobs: list[_Job]) -> list[Hand]:
        hands = self._pass(jobs)
        pending = dict(enumerate(jobs))
        for passes in range(1, self._passes - self._flips):
            unfit = {}
            for index, (image, roi) in pending.items():
                crop = self.crop_for(hands[index])
                differs = (passes == 1 and roi.box is not None) or _differ(crop, roi.crop)
                if differs and hands[index].presence >= _MIN_PRESENCE_TO_REFINE:
                    unfit[index] = image, replace(roi, crop=crop)
            if not unfit:
                break
            pending = {}
            for index, hand in self._again(unfit, hands).items():
                hands[index], pending[index] = hand, unfit[index]
        return hands

    def _again(self, jobs: dict[int, _Job], hands: list[Hand]) -> dict[int, Hand]:
        """Another pass over some of `hands`, less any that has slid to a neighbouring hand."""
        return {
            index: hand
            for (index, (_, roi)), hand in zip(jobs.items(), self._pass(jobs.values()), strict=True)
            if not _left_box(hands[index], hand, roi.box)
        }

    def _pass(self, jobs: Iterable[_Job]) -> list[Hand]:
        pixels, hands = self.pose.input_size, []
        camera = self.intrinsics if self.pose.virtual_camera else None
        for batch in batched(jobs, _MAX_CROPS, strict=False):
            crops = [roi.crop.aimed(camera) for _, roi in batch]
            cuts = [crop.cut(image, pixels) for crop, (image, _) in zip(crops, batch, strict=True)]
            outputs = self.pose.run(np.stack(cuts))
            if not all(np.isfinite(output).all() for output in outputs):
                raise InputError(
                    'the pose network gives NaN or infinity, so its weights are broken'
                )
            for crop, (image, roi), *row in zip(crops, batch, *outputs, strict=True):
                keypoints, scores, joints, p_right, presence, mirror_joints = row
                keypoints_px = crop.to_picture(keypoints, pixels)
                inside = in_picture(keypoints_px, image.shape[1], image.shape[0])
                hand = Hand(
                    keypoints_px,
                    np.where(inside, scores, _OUTSIDE_SCORE * scores),
                    joints @ crop.axes,
                    mirror_joints @ crop.axes,
                    float(1 - p_right if crop.mirrored else p_right),
                    float(presence),
                    roi.score,
                )
                hands.append(hand)
        return hands


def _differ(wanted: Crop, used: Crop) -> bool:
    return (
        math.hypot(wanted.x - used.x, wanted.y - used.y) > _MAX_SHIFT * wanted.size
        or abs(math.log(wanted.size / used.size)) > _MAX_ZOOM
        or abs(math.remainder(wanted.angle - used.angle, math.tau)) > _MAX_TURN
    )


def _left_box(before: Hand, after: Hand, box: np.ndarray | None) -> bool:
    """Whether a pass left its box, as it can when a neighbour fills the wider crop."""
    if box is None:
        return False
    centres = np.array([before.centre_px, after.centre_px])
    was_in, is_in = ((box[:2] <= centres) & (centres <= box[2:])).all(axis=1)
    return bool(was_in and not is_in)
