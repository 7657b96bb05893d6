"""Augmentation that cuts photographed hands out, and puts them on renders.

A few photographs then stand for many rooms and skin tones, and a network cannot tell them from
renders by their background.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.registry import DATASETS, TRANSFORMS

from mmhandlift.crop import Crop, box_gaps, joint_boxes
from mmhandlift.datasets.rendered import build_renderer
from mmhandlift.datasets.transforms import Sample, sample_rng
from mmhandlift.geometry import invert
from mmhandlift.media.pictures import read_picture
from mmhandlift.skeleton import BONES, FINGERS, MIDDLE_MCP, PALM, to_layout
from mmhandlift.synth.camera import augment_camera
from mmhandlift.synth.chance import log_uniform

# GrabCut's time grows with the area, and at this side it takes longer than a render.
_CUT_PX = 80
_BACKDROPS = 4096
_MOST_KEPT = 8192
# A pasted forearm fades out, where it would end in a straight edge.
_FADE = (6 * np.hanning(_CUT_PX) - 0.1).clip(0, 1)
_KNUCKLES = [joints[0] for joints in FINGERS.values()]


@TRANSFORMS.register_module()
class SwapBackdrop(BaseTransform):
    """Put a render with no hand behind the hand of a crop. It follows `CropHand`.

    Args:
        share: The share of crops that it changes, of those from files with all joints labelled.
        skip: Sources to leave alone.
        renderer: Arguments of the `Renderer`.
    """

    def __init__(
        self, share: float, skip: Sequence[str] = (), renderer: Mapping[str, Any] | None = None
    ) -> None:
        self.share, self.skip = share, skip
        self.renderer = build_renderer({**(renderer or {}), 'faults': False})
        self._drawn: dict[int, np.ndarray] = {}

    def transform(self, results: Sample) -> Sample:
        whole = 'img_path' in results and results['keypoints_visible'].all()
        if results['dataset_name'] in self.skip or not whole:
            return results
        rng, image = sample_rng(), results['img']
        if rng.random() >= self.share:
            return results
        cutout, place = _cutout(results)
        to_crop = results['crop'].matrix(len(image)) @ invert(place.matrix(_CUT_PX))
        mask = _placed(cutout[..., 3], to_crop, len(image)) / np.float32(255)
        hand = _tanned(image, rng)
        seed = int(rng.integers(_BACKDROPS))
        if seed not in self._drawn:
            self._drawn[seed] = self.renderer.render_crop(seed, len(image), empty=True).image
        backdrop = np.rot90(self._drawn[seed], rng.integers(4))
        image = _blend(hand, mask, backdrop)
        level = np.average(hand[..., 1], weights=mask + 1e-6)
        results['img'] = augment_camera(rng, image, 0.65 * len(image), level)
        return results


@TRANSFORMS.register_module()
class PasteHands(BaseTransform):
    """Add photographed hands to a scene, clear of its own. It follows `CropScene`.

    Args:
        dataset: The config of a dataset of hands to take them from. Only whole ones are used.
        mean_count: How many it tries to add to a scene, on average.
        skip: Sources to leave alone.
    """

    def __init__(
        self, dataset: dict[str, Any], mean_count: float, skip: Sequence[str] = ()
    ) -> None:
        self.dataset, self.mean_count, self.skip = DATASETS.build(dataset), mean_count, skip

    def transform(self, results: Sample) -> Sample:
        rng = sample_rng()
        for _ in range(rng.poisson(self.mean_count * (results['dataset_name'] not in self.skip))):
            sample = self.dataset[int(rng.integers(len(self.dataset)))]
            if not sample['keypoints_visible'].all():
                continue
            cutout, origin = _cutout(sample)
            keypoints = origin.to_crop(sample['keypoints'][0], _CUT_PX)
            size = len(results['img'])
            side = size * log_uniform(rng, 0.2, 0.9)
            angle = rng.normal(0, 0.3 if rng.random() < 0.6 else 2)
            x, y = rng.uniform(0.15, 0.85, 2) * size
            place = Crop(x, y, side, angle, bool(rng.integers(2)))
            box = joint_boxes(place.to_picture(keypoints, _CUT_PX), np.ones(len(keypoints), bool))
            taken = results['crop_boxes']
            if (box_gaps(taken, box) < 0.1 * side).any():
                continue
            cutout = cv2.GaussianBlur(cutout, (0, 0), 0.4 * _CUT_PX / side)
            cutout[..., 3] = cutout[..., 3] * np.outer(_FADE, _FADE)
            placed = _placed(cutout, invert(place.matrix(_CUT_PX)), size)
            hand = _tanned(placed[..., :3], rng) * min(results['img'].mean() / 90 + 0.2, 1)
            results['img'] = _blend(hand, placed[..., 3] / np.float32(255), results['img'])
            results['crop_boxes'] = np.vstack([taken, box.clip(0, size - 1)], dtype=np.float32)
        return results


def _cutout(sample: Sample) -> tuple[np.ndarray, Crop]:
    """A whole hand and its forearm as BGRA, and where in its picture that is."""
    return _cut_out(sample['img_path'], tuple(map(tuple, sample['keypoints'][0].tolist())))


@lru_cache(maxsize=_MOST_KEPT)
def _cut_out(path: str, joints: tuple[tuple[float, float], ...]) -> tuple[np.ndarray, Crop]:
    keypoints_px = np.array(joints)
    crop = Crop.around_box(joint_boxes(keypoints_px, np.ones(len(joints), bool)))
    crop = replace(crop, size=1.3 * crop.size)
    image = crop.cut(read_picture(path), _CUT_PX)
    alpha = 255 * hand_mask(image, crop.to_crop(keypoints_px, _CUT_PX))
    return np.dstack([image, alpha.astype(np.uint8)]), crop


def _placed(cutout: np.ndarray, homography: np.ndarray, size: int) -> np.ndarray:
    return cv2.warpPerspective(cutout, homography, (size, size), borderMode=cv2.BORDER_REPLICATE)


def _tanned(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half the time, darken as melanin does, which takes out the most blue."""
    darkness = rng.uniform(0, 0.6) * rng.integers(2)
    return image * np.exp(-darkness * np.array([1.25, 1.1, 0.9]), dtype=np.float32)


def _blend(hand: np.ndarray, mask: np.ndarray, behind: np.ndarray) -> np.ndarray:
    return (behind + (hand - behind) * mask[..., None]).astype(np.uint8)


def hand_mask(crop: np.ndarray, keypoints_px: np.ndarray) -> np.ndarray:
    """How much of each pixel of a square crop is the hand or its forearm, from 0 to 1."""
    joints = (keypoints_px + 0.5) * (_CUT_PX / len(crop)) - 0.5
    wrist = to_layout(joints, 'coco')[0]
    palm = np.array([wrist, *joints[_KNUCKLES]])
    reach = np.linalg.norm(palm - joints[PALM], axis=1).max()
    reach = max(reach, 0.2 * np.ptp(joints, axis=0).max())  # the palm may be seen end on
    bones = [*joints[np.array(BONES)], *(np.array([wrist, knuckle]) for knuckle in palm)]
    forearm = np.array([wrist, wrist + 4 * (wrist - joints[MIDDLE_MCP])])

    guess = np.full((_CUT_PX, _CUT_PX), cv2.GC_BGD, np.uint8)
    for kind, bone_width, forearm_width in (
        (cv2.GC_PR_BGD, 1.2, 3.2),
        (cv2.GC_PR_FGD, 0.4, 0.8),
        (cv2.GC_FGD, 0.0, None),
    ):
        for lines, width in ((bones, bone_width), ([forearm], forearm_width)):
            if width is not None:
                points = list(np.rint(lines).astype(np.int32))
                cv2.polylines(guess, points, False, (kind,), max(round(width * reach), 1))
    guess[0, 0], guess[_CUT_PX // 2, _CUT_PX // 2] = cv2.GC_BGD, cv2.GC_PR_FGD  # it needs both
    small = cv2.resize(crop, guess.shape, interpolation=cv2.INTER_AREA)
    cv2.setRNGSeed(0)
    cv2.grabCut(small, guess, None, None, None, 1, cv2.GC_INIT_WITH_MASK)  # type: ignore[call-overload]
    inside = np.isin(guess, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.float32)
    soft = cv2.resize(cv2.GaussianBlur(inside, (3, 3), 0), crop.shape[:2])
    return (2.5 * soft - 0.8).clip(0, 1)
