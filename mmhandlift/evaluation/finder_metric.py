"""How well a finder's boxes match the true ones, for each dataset."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmpose.registry import METRICS
from torchvision.ops import box_iou


@METRICS.register_module()
class FinderMetric(BaseMetric):
    """Reports average precision, and recall and false boxes a picture from a given score.

    A box is right if it overlaps a hand that no surer box has taken by half of their union.
    """

    default_prefix = ''

    def __init__(self, min_score: float = 0.25, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.min_score = min_score

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            true, found = sample['gt_instances']['bboxes'], sample['pred_instances']
            overlaps = box_iou(torch.tensor(found['bboxes']), torch.tensor(true)).numpy()
            right = self.match(overlaps)
            self.results.append((sample['dataset_name'], found['bbox_scores'], right, len(true)))

    @staticmethod
    def match(overlaps: np.ndarray) -> np.ndarray:
        """Which guesses are right, from their (guesses, hands) overlaps, surest first."""
        right = np.zeros(len(overlaps), bool)
        for index, row in enumerate(overlaps):
            if row.max(initial=0) >= 0.5:
                right[index] = True
                overlaps[:, row.argmax()] = 0
        return right

    def compute_metrics(self, results: list[tuple[Any, ...]]) -> dict[str, float]:
        datasets = defaultdict(list)
        for name, *picture in results:
            datasets[name].append(picture)
        metrics = {}
        for name, pictures in datasets.items():
            scores, right, counts = map(np.hstack, zip(*pictures, strict=True))
            sure = scores >= self.min_score
            metrics[f'{name}/false_boxes'] = float((sure & ~right).sum() / len(pictures))
            if hands := counts.sum():
                ranked = right[np.argsort(-scores, kind='stable')]
                precision = ranked.cumsum() / np.arange(1, len(ranked) + 1)
                metrics[f'{name}/average_precision'] = float(precision[ranked].sum() / hands)
                metrics[f'{name}/recall'] = float((sure & right).sum() / hands)
        return metrics
