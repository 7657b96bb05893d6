"""Augmentation for pictures that are far from ordinary. The labels stay those of the clean one."""

import math

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from mmhandlift.datasets.transforms import Sample, sample_rng
from mmhandlift.synth.camera import augment_camera, motion_blur


@TRANSFORMS.register_module()
class HarshCamera(BaseTransform):
    """Add the renderer's camera effects and, now and then, any hue, grey, darkness or a smear.

    Args:
        share: The share of photographs that get the renderer's effects. Renders always get them,
            so draw those with ``faults=False``.
        extremes: The share of pictures that get each of the four extremes.
    """

    def __init__(self, share: float = 0.5, extremes: float = 0.08) -> None:
        self.share, self.extremes = share, extremes

    def transform(self, results: Sample) -> Sample:
        rng, image = sample_rng(), results['img']
        hand_px = results.get('hand_px', 0.65 * len(image))
        hue, grey, dark, smeared = rng.random(4) < self.extremes * np.array([1.5, 1, 0.7, 1.5])
        if smeared:
            image = motion_blur(rng, image, hand_px * rng.uniform(0.06, 0.2))
        if 'img_path' not in results or rng.random() < self.share:
            image = augment_camera(rng, image, hand_px, float(image[::8, ::8, 1].mean()))
        if hue:
            mixture = np.eye(3)[rng.permutation(3)] * rng.uniform(0.7, 1.2, (3, 1))
            image = cv2.transform(image, mixture)
        if grey:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        if dark:
            image = cv2.convertScaleAbs(image, alpha=rng.uniform(0.1, 0.4))
        results['img'] = image
        return results


@TRANSFORMS.register_module()
class CutOffHand(BaseTransform):
    """Blacken one side of a crop, as where a hand leaves the picture. It follows `CropHand`.

    Args:
        share: The share of hands that lose from one to about half of their joints.
    """

    def __init__(self, share: float) -> None:
        self.share = share

    def transform(self, results: Sample) -> Sample:
        rng, image = sample_rng(), results['img']
        if rng.random() >= self.share or not results['has_hand'].all():
            return results
        # Arms come from outside, so the edge mostly takes the wrist, which is down in the crop.
        angle = rng.normal(math.pi / 2, 0.4) if rng.random() < 0.5 else rng.uniform(0, math.tau)
        outwards = np.array([math.cos(angle), math.sin(angle)])
        edge = np.quantile(results['transformed_keypoints'][0] @ outwards, rng.uniform(0.55, 1))
        pixels = np.arange(len(image), dtype=np.float32)
        shown = pixels * outwards[0] + pixels[:, None] * outwards[1] <= edge
        results['img'] = cv2.copyTo(image, shown.view(np.uint8))
        return results
