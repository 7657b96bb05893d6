"""Augmentation that changes pixels and leaves labels alone."""

from collections.abc import Sequence

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from mmhandlift.datasets.transforms import Sample, sample_rng

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]
_GREY_FROM_BGR = np.array([0.114, 0.587, 0.299])


@TRANSFORMS.register_module()
class CameraJitter(BaseTransform):
    """Vary exposure, white balance, saturation and sharpness, as other cameras and rooms would.

    Unlike MMPose's ``PhotometricDistortion`` it never swaps channels, so skin stays skin-coloured,
    and it works through one look-up table.

    Args:
        strength: Scales every change of colour.
        blur: The share of pictures that lose resolution.
        skip: Sources to leave alone, such as renders, which bring their own camera faults.
    """

    def __init__(self, strength: float = 1.0, blur: float = 0.25, skip: Sequence[str] = ()) -> None:
        self.strength, self.blur, self.skip = strength, blur, skip

    def transform(self, results: Sample) -> Sample:
        if results.get('dataset_name') in self.skip:
            return results
        rng, image = sample_rng(), results['img']
        gamma, gain, saturation = np.exp(self.strength * rng.normal(0, (0.25, 0.2, 0.3)))
        balance = np.exp(self.strength * rng.normal(0, 0.07, 3))
        haze = self.strength * rng.exponential(0.03)
        curve = (haze + (1 - haze) * _LEVELS**gamma) * gain * balance
        image = cv2.LUT(image, (255 * curve.clip(0, 1) + 0.5).astype(np.uint8)[None])
        image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) * _GREY_FROM_BGR)
        if rng.random() < self.blur:
            image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1.0) * max(image.shape) / 80)
        results['img'] = image
        return results
