"""Regions that may hold a hand, from a detector of ours or from an MMDetection model."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from mmhandlift.crop import Crop
from mmhandlift.errors import InputError
from mmhandlift.extras import require_train_extra
from mmhandlift.inference.network import Network
from mmhandlift.media.pictures import rescale_points, resize

#: A detector's height and width are multiples of this.
DETECTOR_STRIDE = 32
# A large picture is searched again for small hands, in tiles that are shrunk to about this scale,
# with at most this many along an edge.
_TILE_SCALE, _MOST_TILES = 0.25, 3
# Neighbouring tiles overlap by this share of the picture's mean edge. A crop of more than twice
# that may be of a hand that its tile cuts off, and is left to the search of the whole picture.
_TILE_OVERLAP = 0.12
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


class Detector(Protocol):
    """From pictures and a least score to each picture's ROIs, best first.

    `view` limits the search, so that a tracker can spread it over frames. 0 is the whole picture,
    and higher numbers go round its tiles, if it has any. None is all of them.
    """

    def __call__(
        self, images: Sequence[np.ndarray], min_score: float, view: int | None = None
    ) -> list[list[ROI]]: ...


class _View(NamedTuple):
    """A part of a picture, the x and y of its corner, and the largest crop that it may give."""

    pixels: np.ndarray
    corner: tuple[int, int] = (0, 0)
    most_px: float = math.inf


def snap(values_px: np.ndarray) -> np.ndarray:
    """Round to a quarter of a pixel, so that runtimes and batch sizes cut the very same crop.

    They differ in the sixth digit, which each further pass over an unclear hand would amplify.
    """
    return np.round(4 * np.asarray(values_px, np.float64)) / 4


class NetworkDetector:
    """A detector of our own, on any runtime."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def __call__(
        self, images: Sequence[np.ndarray], min_score: float, view: int | None = None
    ) -> list[list[ROI]]:
        # Only views of one shape share a batch: more padding would change a picture's result.
        batches = defaultdict(list)
        for index, image in enumerate(images):
            for part in self._views(image, view):
                small = resize(part.pixels, self._longer_edge(part.pixels))
                below, right = (-edge % DETECTOR_STRIDE for edge in small.shape[:2])
                padded = cv2.copyMakeBorder(small, 0, below, 0, right, cv2.BORDER_CONSTANT)
                batches[padded.shape].append((index, part, small, padded))
        found: list[list[ROI]] = [[] for _ in images]
        for batch in batches.values():
            outputs = self._network.run(np.stack([padded for *_, padded in batch]))
            for (index, part, small, _), rows, scores in zip(batch, *outputs, strict=True):
                kept = np.flatnonzero((scores >= min_score) & (scores > 0))
                rois = (self._roi(rows[row], scores[row], small, part) for row in kept)
                found[index] += [roi for roi in rois if roi.crop.size <= part.most_px]
        return list(map(_distinct, found))

    def _views(self, image: np.ndarray, view: int | None) -> list[_View]:
        mean_edge = math.sqrt(image.shape[0] * image.shape[1])
        count = min(round(mean_edge * _TILE_SCALE / self._network.input_size), _MOST_TILES)
        if view == 0 or count < 2 or not self._network.upright:
            return [] if view else [_View(image)]
        overlap = _TILE_OVERLAP * mean_edge
        edges = np.array(image.shape[:2])
        height, width = size = np.minimum((edges + (count - 1) * overlap) // count, edges).astype(
            int
        )
        rows, columns = np.linspace(0, edges - size, count, dtype=int).T.tolist()
        tiles = [
            _View(image[y : y + height, x : x + width], (x, y), 2 * overlap)
            for y, x in product(rows, columns)
        ]
        return [tiles[view % len(tiles)]] if view else [_View(image), *tiles]

    def _longer_edge(self, image: np.ndarray) -> int:
        """The size at which a view is searched."""
        if not self._network.upright:
            return self._network.input_size
        # It is fitted into the nearest whole cells, so that little of the work is padding.
        edges = image.shape[:2]
        cells_a_px = self._network.input_size / math.sqrt(math.prod(edges)) / DETECTOR_STRIDE
        scale = min(min(max(round(e * cells_a_px), 1), _MOST_CELLS) / e for e in edges)
        return round(DETECTOR_STRIDE * scale * max(edges))

    def _roi(self, row: np.ndarray, score: float, small: np.ndarray, part: _View) -> ROI:
        if not self._network.upright:
            return ROI.of_box(rescale_points(row.reshape(2, 2), small, part.pixels).ravel(), score)
        x, y = snap(rescale_points(row[:2], small, part.pixels) + part.corner).tolist()
        size = float(snap(row[2] * max(part.pixels.shape[:2]) / max(small.shape[:2])))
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

    def __call__(
        self, images: Sequence[np.ndarray], min_score: float, view: int | None = None
    ) -> list[list[ROI]]:
        if view:
            return [[] for _ in images]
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
