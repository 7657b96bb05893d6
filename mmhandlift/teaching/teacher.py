"""MediaPipe's networks with every aid that time allows: several scales, turns and a flip test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from mmhandlift.crop import Crop, upright_angle
from mmhandlift.media.pictures import resize
from mmhandlift.models.mediapipe import MediaPipeLandmarkBackbone, PalmDetector
from mmhandlift.skeleton import from_layout, to_layout

_CROP_PX = 224
# The longer side and the quarter turns at which the palm detector sees each picture.
_VIEWS = ((192, 0), (192, 1), (384, 0))
_MIN_PALM_SCORE, _MOST_PALMS = 0.2, 8
# The wrist and the joints that MediaPipe's crop is fitted to, in COCO's order.
_PALM_JOINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
_MIN_PRESENCE_TO_REFINE = 0.03


@dataclass(frozen=True)
class Proposal:
    """Where a hand may be, as MediaPipe would crop it, and the palm detector's score or else 0."""

    crop: Crop
    score: float = 0.0


@dataclass(frozen=True)
class Reading:
    """What the landmark network makes of a proposal.

    Attributes:
        keypoints_px: ``(21, 2)`` in our order.
        p_right: The probability of a right hand.
        presence: The lesser of the probabilities of a hand, as it is and mirrored.
        disagreement: The mean distance between those two readings, as a share of the hand's size.
        proposal: What led to it.
    """

    keypoints_px: np.ndarray
    p_right: float
    presence: float
    proposal: Proposal
    disagreement: float = math.inf


class Teacher:
    """Proposes and reads hands. `weights_dir` holds what ``tools/import_mediapipe.py`` wrote."""

    def __init__(self, weights_dir: Path) -> None:
        self.palms, self.landmarks = PalmDetector(), MediaPipeLandmarkBackbone()
        for name in ('palms', 'landmarks'):
            network: nn.Module = getattr(self, name)
            network.load_state_dict(load_file(weights_dir / f'{name}.safetensors'))
            network.to(memory_format=torch.channels_last).eval().requires_grad_(False)

    def propose(self, image: np.ndarray) -> list[Proposal]:
        """The distinct palms of all views, best first."""
        views = [view for view in _VIEWS if view[0] <= max(1.3 * max(image.shape), 192)]
        found = [proposal for view in views for proposal in self._palms(image, *view)]
        return distinct(sorted(found, key=lambda proposal: -proposal.score))[:_MOST_PALMS]

    def turn_upright(self, image: np.ndarray, crop: Crop) -> Proposal:
        """The crop at whichever quarter turn looks most like a hand."""
        turns = [Proposal(replace(crop, angle=turn * math.pi / 2)) for turn in range(4)]
        return max(self._pass(image, turns), key=lambda reading: reading.presence).proposal

    def read(self, image: np.ndarray, proposals: Sequence[Proposal]) -> list[Reading]:
        """Read each proposal, then again in the crop that its joints ask for and in a mirror."""
        readings = []
        for first in self._pass(image, proposals):
            if first.presence < _MIN_PRESENCE_TO_REFINE:
                readings.append(first)
                continue
            crop = mediapipe_crop(first.keypoints_px)
            one, other = self._pass(image, [Proposal(crop), Proposal(replace(crop, mirrored=True))])
            keypoints_px = (one.keypoints_px + other.keypoints_px) / 2
            apart_px = np.linalg.norm(one.keypoints_px - other.keypoints_px, axis=1).mean()
            reading = Reading(
                keypoints_px,
                (one.p_right + other.p_right) / 2,
                min(one.presence, other.presence),
                first.proposal,
                float(apart_px / np.ptp(keypoints_px, axis=0).max()),
            )
            readings.append(reading)
        return readings

    def _pass(self, image: np.ndarray, proposals: Sequence[Proposal]) -> list[Reading]:
        if not proposals:
            return []
        crops = np.stack([proposal.crop.cut(image, _CROP_PX) for proposal in proposals])
        answers = _run(self.landmarks, crops)[-1]
        probabilities = answers[:, :2].sigmoid().tolist()
        joints = answers[:, 2:65].reshape(-1, 21, 3)[..., :2].numpy() - 0.5
        return [
            Reading(
                from_layout(proposal.crop.to_picture(points, _CROP_PX), 'coco'),
                1 - p_right if proposal.crop.mirrored else p_right,
                presence,
                proposal,
            )
            for proposal, points, (p_right, presence) in zip(
                proposals, joints, probabilities, strict=True
            )
        ]

    def _palms(self, image: np.ndarray, longer_side: int, turns: int) -> list[Proposal]:
        small = resize(image, longer_side)
        height, width = image.shape[:2]
        view = Crop((width - 1) / 2, (height - 1) / 2, max(width, height), turns * math.pi / 2)
        shown = Crop((small.shape[1] - 1) / 2, (small.shape[0] - 1) / 2, longer_side, view.angle)
        # The bars beside a picture that is not square are left out, in whole cells.
        bar = (longer_side - min(small.shape[:2])) // 32 * 16
        is_wide = (width > height) != turns % 2
        x0, y0 = (0, bar) if is_wide else (bar, 0)
        square = shown.cut(small, longer_side)
        maps = _run(self.palms.backbone, square[None, y0 : longer_side - y0, x0 : longer_side - x0])
        proposals = []
        for features, heads, stride in zip(
            maps, (self.palms.fine, self.palms.coarse), (8, 16), strict=True
        ):
            logits, offsets = (head(features.float())[0] for head in heads)
            scores, offsets = logits.sigmoid(), offsets.unflatten(0, (-1, 18))
            for anchor, row, column in (scores > _MIN_PALM_SCORE).nonzero().tolist():
                values = offsets[anchor, :, row, column].reshape(9, 2).numpy()
                cell = (np.array([column, row]) + 0.5) * stride - 0.5 + (x0, y0)
                centre, wrist, knuckle = view.to_picture(cell + values[[0, 2, 4]], longer_side)
                size = values[1].max() * view.size / longer_side
                dx, dy = (knuckle - wrist) / np.linalg.norm(knuckle - wrist)
                x, y = centre + 0.5 * size * np.array([dx, dy])
                crop = Crop(x, y, max(2.6 * size, 8), math.atan2(dx, -dy))
                proposals.append(Proposal(crop, float(scores[anchor, row, column])))
        return proposals


def mediapipe_crop(keypoints_px: np.ndarray) -> Crop:
    """The crop that the landmark network was trained on, from joints in our order."""
    angle = upright_angle(keypoints_px)
    axes = Crop(0, 0, 1, angle).axes[:2, :2]
    turned = to_layout(keypoints_px, 'coco')[_PALM_JOINTS] @ axes.T
    size = np.ptp(turned, axis=0)
    x, y = (turned.min(axis=0) + size * (0.5, 0.4)) @ axes
    return Crop(x, y, max(2 * size.max(), 8), angle)


def distinct(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Keep the first of those that have much the same centre and size."""
    kept: list[Proposal] = []
    for proposal in proposals:
        a = proposal.crop
        if not any(
            math.hypot(a.x - b.x, a.y - b.y) < 0.2 * max(a.size, b.size) < 0.4 * min(a.size, b.size)
            for b in (other.crop for other in kept)
        ):
            kept.append(proposal)
    return kept


def _run(network: nn.Module, images_bgr: np.ndarray) -> tuple[torch.Tensor, ...]:
    rgb = torch.from_numpy(np.ascontiguousarray(images_bgr[..., ::-1])).permute(0, 3, 1, 2) / 255
    with torch.autocast('cpu', torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
        return network(rgb)
