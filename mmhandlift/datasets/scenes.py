"""Whole pictures, for the hand finder."""

import math
from dataclasses import replace

import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.datasets.transforms import PackPoseInputs
from mmpose.registry import TRANSFORMS

from mmhandlift.crop import Crop
from mmhandlift.datasets.transforms import Sample, sample_rng


@TRANSFORMS.register_module()
class CropScene(BaseTransform):
    """Fit a picture into a square, and move its hands' boxes along.

    Args:
        size: The side of the square.
        zoom: The least and most side to cut, as shares of the picture's longer side. Any range also
            shifts and mirrors the cut. The default takes the whole picture as it is.
        turn: The share of cuts that are turned, by right angles since those keep boxes exact.
    """

    def __init__(self, size: int, zoom: tuple[float, float] | None = None, turn: float = 0) -> None:
        self.size, self.zoom, self.turn = size, zoom, turn

    def transform(self, results: Sample) -> Sample:
        rng = sample_rng()
        crop = results.get('crop') or self._choose(rng, *results['ori_shape'])
        if rng.random() < self.turn:
            crop = replace(crop, angle=math.pi / 2 * rng.integers(1, 4))
        results['crop'] = crop
        results['img'] = crop.cut(results['img'], self.size)
        corners = crop.to_crop(results['picture_boxes'].reshape(-1, 2, 2), self.size)
        boxes = np.sort(corners, axis=1).reshape(-1, 4)
        inside = boxes.clip(0, self.size - 1)
        # A sliver of a hand at the edge is not one to find.
        shows = (inside[:, 2:] - inside[:, :2] > 0.3 * (boxes[:, 2:] - boxes[:, :2])).all(axis=1)
        results['crop_boxes'] = inside[shows].astype(np.float32)
        return results

    def _choose(self, rng: np.random.Generator, height: int, width: int) -> Crop:
        centre, longer = np.array([width - 1, height - 1]) / 2, max(width, height)
        if self.zoom is None:
            return Crop(centre[0], centre[1], longer)
        side = longer * math.exp(rng.uniform(*np.log(self.zoom)))
        x, y = centre + rng.uniform(-0.5, 0.5, 2) * np.abs(np.array([width, height]) - side)
        return Crop(x, y, side, mirrored=bool(rng.integers(2)))


@TRANSFORMS.register_module()
class PackSceneInputs(PackPoseInputs):
    """MMPose's packing, with the boxes in the picture for scoring and in the cut for training."""

    def __init__(self) -> None:
        super().__init__(meta_keys=('id', 'img_path', 'dataset_name', 'position', 'crop'))

    def transform(self, results: Sample) -> Sample:
        results['instance_mapping_table'] = dict(picture_boxes='bboxes')
        results['label_mapping_table'] = dict(crop_boxes='bboxes')
        return super().transform(results)
