"""How well a detector's crops match the true ones, for each dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmpose.registry import METRICS

from mmhandlift.evaluation.finder_metric import FinderMetric


@METRICS.register_module()
class DetectorMetric(FinderMetric):
    """`FinderMetric` for a `HandDetector`.

    A crop is right if its centre is within a quarter of the side, and its side within a factor of
    two, of a hand's that no surer crop has taken. One in an ignored area does not count.
    """

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            true, found = sample['hands'], sample['pred_instances']
            rois, ignored = found['rois'][:, None], sample['ignored']
            apart = np.linalg.norm(rois[..., :2] - true[:, :2], axis=2) / true[:, 2]
            alike = np.abs(np.log2(rois[..., 2] / true[:, 2])) < 1
            right = self.match((0.75 - apart) * alike)
            inside = (ignored[:, :2] <= rois[..., :2]) & (rois[..., :2] <= ignored[:, 2:])
            counts = right | ~inside.all(axis=2).any(axis=1)
            row = sample['dataset_name'], found['bbox_scores'][counts], right[counts], len(true)
            self.results.append(row)
