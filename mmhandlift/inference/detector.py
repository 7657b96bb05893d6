"""Regions that may hold a hand, from a detector of ours or from an MMDetection model."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mmhandlift.crop import Crop
from mmhandlift.errors import InputError
from mmhandlift.extras import require_train_extra
from mmhandlift.inference.network import Network
from mmhandlift.media.pictures import rescale_points, resize

#: A detector's height and width are multiples of this.
DETECTOR_STRIDE = 32
# A large picture is searched again for small hands, at this scale but in no more pixels than this.
_FINE_SCALE, _MOST_FINE_PIXELS = 0.25, 640 * 640
# This bounds the longer edge of a sliver of a picture, in strides.
_MOST_CELLS = 50
# Two ROIs are of one hand if their centres are closer than this, as a share of the smaller.
_SAME_ROI_DISTANCE = 0.15


@dataclass(frozen=True, eq=False)
class ROI:
    """A region of interest.

    Attributes:
        crop: The best guess at the hand's crop.
        score: How sure the detector is.
        box: The x1, y1, x2, y2 that the crop was made from, if the hand's angle is not known.
    """

    crop: Crop
    score: float
    box: np.ndarray | None = None

    @classmethod
    def of_box(cls, box: np.ndarray, score: float = 1.0) -> ROI:
        return cls(Crop.around_box(snap(box)), float(score), box)


#: From pictures and a least score to each picture's ROIs, best first.
type Detector = Callable[[Sequence[np.ndarray], float], list[list[ROI]]]


def snap(values_px: np.ndarray) -> np.ndarray:
    """Round to a quarter of a pixel, so that runtimes and batch sizes cut the very same crop.

    They differ in the sixth digit, which each further pass over an unclear hand would amplify.
    """
    return np.round(4 * np.asarray(values_px, np.float64)) / 4


class NetworkDetector:
    """A detector of our own, on any runtime."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def __call__(self, images: Sequence[np.ndarray], min_score: float) -> list[list[ROI]]:
        # Only pictures of one shape share a batch: more padding would change a picture's result.
        batches = defaultdict(list)
        for index, image in enumerate(images):
            for small in (resize(image, edge) for edge in self._longer_edges(image)):
                below, right = (-edge % DETECTOR_STRIDE for edge in small.shape[:2])
                padded = cv2.copyMakeBorder(small, 0, below, 0, right, cv2.BORDER_CONSTANT)
                batches[padded.shape].append((index, small, padded))
        found: list[list[ROI]] = [[] for _ in images]
        for batch in batches.values():
            outputs = self._network.run(np.stack([padded for *_, padded in batch]))
            for (index, small, _), rows, scores in zip(batch, *outputs, strict=True):
                for row in np.flatnonzero((scores >= min_score) & (scores > 0)):
                    found[index].append(self._roi(rows[row], scores[row], small, images[index]))
        return list(map(_distinct, found))

    def _longer_edges(self, image: np.ndarray) -> list[int]:
        """The sizes at which a picture is searched."""
        if not self._network.upright:
            return [self._network.input_size]
        height, width = image.shape[:2]
        scale = self._network.input_size / math.sqrt(height * width)
        fine = min(_FINE_SCALE, math.sqrt(_MOST_FINE_PIXELS / (height * width)))
        scales = [scale, fine] if fine > math.sqrt(2) * scale else [scale]
        # The picture is fitted into the nearest whole cells, so that little of the work is padding.
        edges = np.array([height, width])
        cells = np.rint(np.outer(scales, edges) / DETECTOR_STRIDE).clip(1, _MOST_CELLS)
        return [round(edge) for edge in (DETECTOR_STRIDE * cells * edges.max() / edges).min(1)]

    def _roi(self, row: np.ndarray, score: float, small: np.ndarray, image: np.ndarray) -> ROI:
        if not self._network.upright:
            return ROI.of_box(rescale_points(row.reshape(2, 2), small, image).ravel(), score)
        x, y = snap(rescale_points(row[:2], small, image)).tolist()
        size = float(snap(row[2] * max(image.shape[:2]) / max(small.shape[:2])))
        return ROI(Crop(x, y, max(size, 1), round(float(row[3]), 2)), float(score))


def _distinct(rois: list[ROI]) -> list[ROI]:
    kept: list[ROI] = []
    for roi in sorted(rois, key=lambda roi: -roi.score):
        new = roi.crop
        if all(
            math.hypot(new.x - old.x, new.y - old.y) > _SAME_ROI_DISTANCE * min(new.size, old.size)
            or abs(math.remainder(new.angle - old.angle, math.tau)) > math.pi / 4
            for old in (each.crop for each in kept)
        ):
            kept.append(roi)
    return kept


class MMDetDetector:
    """Any MMDetection detector, of which the classes `category_ids` are hands."""

    def __init__(
        self, config: str | Path, weights: str | Path, category_ids: Sequence[int], device: str
    ) -> None:
        require_train_extra('det_model')
        from mmhandlift.models.loading import load_weights  # noqa: I001 (it repairs mmdet's import)
        from mmdet.apis import init_detector
        from mmengine.registry import DefaultScope

        if not Path(config).is_file():
            raise InputError(f'{config}: no such file; det_model is the path of a config')
        self._category_ids = category_ids
        # MMDetection's own loader unpickles anything, and only warns of weights that do not fit.
        # It is therefore given none, and its warning of that is dropped.
        with DefaultScope.overwrite_default_scope('mmdet'), warnings.catch_warnings(record=True):
            self._detector = init_detector(str(config), palette='random', device=device)
        load_weights(self._detector, weights)

    def __call__(self, images: Sequence[np.ndarray], min_score: float) -> list[list[ROI]]:
        from mmdet.apis import inference_detector
        from mmengine.registry import DefaultScope

        with DefaultScope.overwrite_default_scope('mmdet'):
            samples = inference_detector(self._detector, list(images))
        return [
            [
                ROI.of_box(box, score)
                for box, score, label in zip(each.bboxes, each.scores, each.labels, strict=True)
                if score >= min_score and label in self._category_ids
            ]
            for each in (sample.pred_instances.cpu().numpy() for sample in samples)
        ]
