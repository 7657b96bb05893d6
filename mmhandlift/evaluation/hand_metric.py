"""The 2D, 3D and side scores of a pose estimator, for each dataset. N counts hands, J joints."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmpose.evaluation.functional import keypoint_auc, keypoint_epe, keypoint_pck_accuracy
from mmpose.registry import METRICS

from mmhandlift.evaluation import protocol
from mmhandlift.geometry import align_similarity
from mmhandlift.skeleton import MEAN_BONE_MM, PALM, bone_length

_CURVE_MM = np.arange(5, 51, 5)
_TRUE = ('keypoints', 'keypoints_visible', 'bboxes', 'joints_cam_mm', 'hand_side')
_PREDICTED = ('keypoints', 'keypoints_3d', 'hand_side')
Arrays = dict[str, np.ndarray]


@METRICS.register_module()
class HandMetric(BaseMetric):
    """Reports ``DATASET/NAME`` for whatever each dataset's labels allow; see docs/training.md."""

    default_prefix = ''

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        # One result a sample, which is what lets MMEngine drop the padding of a distributed run.
        for sample in data_samples:
            true, predicted = sample['gt_instances'], sample['pred_instances']
            self.results.append(
                (
                    sample['dataset_name'],
                    {key: true[key] for key in _TRUE},
                    {key: predicted[key] for key in _PREDICTED if key in predicted},
                )
            )

    def compute_metrics(self, results: list[tuple[str, Arrays, Arrays]]) -> dict[str, float]:
        return {
            f'{source}/{name}': value
            for source, scored in Scored.by_source(results).items()
            for name, value in scored.scores().items()
        }


@dataclass(frozen=True)
class Scored:
    """One dataset's labels and predictions, with a row for each hand."""

    true: Arrays
    predicted: Arrays

    @classmethod
    def by_source(cls, results: Sequence[tuple[str, Arrays, Arrays]]) -> dict[str, Scored]:
        """Gather what a `HandMetric` has processed."""
        sources = defaultdict(list)
        for name, *pair in results:
            sources[name].append(pair)
        return {
            name: cls(*map(_concatenate, zip(*pairs, strict=True)))
            for name, pairs in sources.items()
        }

    def errors_px(self) -> np.ndarray:
        """(N, J) 2D errors, with NaN for what is not scored."""
        scored = (self.true['keypoints_visible'] > 0) & ('keypoints' in self.predicted)
        errors = _distances(self.predicted.get('keypoints', np.nan), self.true['keypoints'])
        return np.where(scored, errors, np.nan)

    def errors_mm(self, aligned: bool = False) -> np.ndarray:
        """(N, J) 3D errors of the hands that have labels, perhaps after a similarity transform."""
        labelled = np.isfinite(self.true['joints_cam_mm']).all(axis=(1, 2))
        joints = self.true['joints_cam_mm'][labelled].astype(np.float64)
        joints -= joints[:, PALM, None]
        # The paper is told each hand's bone length.
        scale = bone_length(joints) / MEAN_BONE_MM
        lifted = self.predicted['keypoints_3d'][labelled] * scale[:, None, None]
        return _distances(
            align_similarity(np.nan_to_num(lifted), joints) if aligned else lifted, joints
        )

    def scores(self) -> dict[str, float]:
        """Every figure that the labels allow."""
        scores = self._scores_2d() | self._scores_side() if 'keypoints' in self.predicted else {}
        return {name: float(value) for name, value in (scores | self._scores_3d()).items()}

    def _scores_2d(self) -> dict[str, float]:
        true, errors = self.true, self.errors_px()
        points = (self.predicted['keypoints'], true['keypoints'], true['keypoints_visible'] > 0)
        box_side = (true['bboxes'][:, 2:] - true['bboxes'][:, :2]).max(axis=1, keepdims=True)
        return {
            'epe_mean_px': protocol.mean_error(errors),
            'epe_median_px': protocol.median_error(errors),
            'auc_0_30px': protocol.auc(errors, protocol.THRESHOLDS_2D_PX),
            'mmpose_epe_px': keypoint_epe(*points),
            'mmpose_auc': keypoint_auc(*points, norm_factor=30),
            'pck_0.1_box': keypoint_pck_accuracy(*points, 0.1, box_side.repeat(2, axis=1))[1],
        }

    def _scores_side(self) -> dict[str, float]:
        side = self.true['hand_side']
        correct = (self.predicted['hand_side'] == side)[side >= 0]
        return {'side_accuracy': correct.mean()} if correct.size else {}

    def _scores_3d(self) -> dict[str, float]:
        errors = self.errors_mm()
        if not errors.size:
            return {}
        curve = protocol.pck_curve(errors, _CURVE_MM)
        return {
            'error_mean_mm': protocol.mean_error(errors),
            'error_median_mm': protocol.median_error(errors),
            'error_aligned_mm': protocol.mean_error(self.errors_mm(aligned=True)),
            'auc_20_50mm': protocol.auc(errors, protocol.UPPER_THRESHOLDS_3D_MM),
            'auc_0_50mm': protocol.auc(errors, protocol.THRESHOLDS_3D_MM),
            **{f'pck_{limit}mm': share for limit, share in zip(_CURVE_MM, curve, strict=True)},
        }


def _concatenate(rows: Sequence[Arrays]) -> Arrays:
    return {key: np.concatenate([row[key] for row in rows]) for key in rows[0]}


def _distances(predicted: np.ndarray | float, true: np.ndarray) -> np.ndarray:
    """A prediction that is not a number is infinitely wrong, so that it cannot go unscored."""
    return np.nan_to_num(np.linalg.norm(predicted - true, axis=-1), nan=np.inf, posinf=np.inf)
