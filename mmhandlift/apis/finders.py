"""Boxes that may hold a hand, from our finder or from an MMDetection model."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from mmhandlift.deploy.network import FINDER_STRIDE, Network
from mmhandlift.errors import InputError
from mmhandlift.media.pictures import rescale_points, resize

#: From pictures to one ``(N, 5)`` array each: x1, y1, x2, y2 in its pixels, and a score.
Finder = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


class NetworkFinder:
    """Our own finder, on any runtime."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def __call__(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        small = [resize(image, self._network.input_size) for image in images]
        # Only pictures of one shape share a batch: more padding would change a picture's result.
        batches: dict[tuple[int, ...], dict[int, np.ndarray]] = defaultdict(dict)
        for index, image in enumerate(small):
            below, right = (-side % FINDER_STRIDE for side in image.shape[:2])
            padded = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(0,))
            batches[padded.shape][index] = padded
        found = {}
        for batch in batches.values():
            outputs = self._network.run(np.stack(list(batch.values())))
            for index, boxes, scores in zip(batch, *outputs, strict=True):
                corners = rescale_points(boxes.reshape(-1, 2), small[index], images[index])
                found[index] = np.column_stack([corners.reshape(-1, 4), scores])
        return [found[index] for index in range(len(images))]


class MMDetFinder:
    """Any MMDetection detector, of which the classes `category_ids` are hands."""

    def __init__(
        self, config: str | Path, weights: str | Path, category_ids: Sequence[int], device: str
    ) -> None:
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

    def __call__(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        from mmdet.apis import inference_detector
        from mmengine.registry import DefaultScope

        with DefaultScope.overwrite_default_scope('mmdet'):
            samples = inference_detector(self._detector, list(images))
        found = [sample.pred_instances.cpu().numpy() for sample in samples]
        return [
            np.column_stack([each.bboxes, each.scores])[np.isin(each.labels, self._category_ids)]
            for each in found
        ]
