"""The 2D, 3D and side scores of a pose estimator, for each dataset. N counts hands, J joints."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmpose.evaluation.functional import keypoint_epe, keypoint_pck_accuracy
from mmpose.registry import METRICS

from mmhandlift.crop import joint_boxes
from mmhandlift.datasets.joint_names import ABSENT, Columns, match_joints
from mmhandlift.errors import InputError
from mmhandlift.evaluation import protocol
from mmhandlift.geometry import align_similarity
from mmhandlift.skeleton import MEAN_BONE_MM, NUM_JOINTS, PALM, bone_length, from_layout, to_layout

_CURVE_MM = np.arange(5, 51, 5)
_TRUE = ('keypoints', 'keypoints_visible', 'bboxes', 'joints_cam_mm', 'hand_side')
_PREDICTED = ('keypoints', 'keypoints_3d', 'hand_side', 'presence')
# MMPose's AUC counts the errors that are strictly under each of these.
_MMPOSE_THRESHOLDS_PX = np.nextafter(np.arange(20) * 1.5, -1)
Arrays = dict[str, np.ndarray]


@METRICS.register_module()
class HandMetric(BaseMetric):
    """Reports ``DATASET/NAME`` for whatever the labels and the model allow; see docs/training.md.

    Args:
        joint_names: The joints that the model predicts, if they are not in the dataset's order.
            The dataset must then be one of ours.
    """

    default_prefix = ''

    def __init__(self, joint_names: Sequence[str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.columns: Columns | None = None
        if joint_names:
            hands = match_joints(joint_names)
            if len(hands) != 1 or ABSENT in hands[0].order:
                raise InputError("The model's joints are not the 21 of one hand.")
            [self.columns] = hands

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        # One result a sample, which is what lets MMEngine drop the padding of a distributed run.
        for sample in data_samples:
            true, predicted = sample['gt_instances'], sample['pred_instances']
            true = {key: true[key] for key in _TRUE if key in true}
            predicted = {key: predicted[key] for key in _PREDICTED if key in predicted}
            if self.columns:
                predicted['keypoints'] = _in_our_order(predicted['keypoints'], self.columns)
                # It may have been given a wider box, which would make its PCK more lenient.
                true['bboxes'] = joint_boxes(true['keypoints'], true['keypoints_visible'] > 0)
            name = sample.get('dataset_name') or (self.dataset_meta or {}).get('dataset_name')
            self.results.append((name or 'hands', true, predicted))

    def compute_metrics(self, results: list[tuple[str, Arrays, Arrays]]) -> dict[str, float]:
        return all_scores(Scored.by_source(results))


def all_scores(sources: Mapping[str, Scored]) -> dict[str, float]:
    """The figures of several datasets, as ``DATASET/NAME``."""
    return {
        f'{source}/{name}': value
        for source, scored in sources.items()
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
        """(N, J) 3D errors by the paper's protocol, perhaps after a similarity transform."""
        lifted, joints = self._joints_mm(whole=True)
        joints = joints - joints[:, PALM, None]
        # The paper is told each hand's bone length.
        lifted = lifted * (bone_length(joints) / MEAN_BONE_MM)[:, None, None]
        return _distances(_aligned(lifted, joints) if aligned else lifted, joints)

    def wrist_errors_mm(self, aligned: bool = False) -> np.ndarray:
        """The same from the wrist, with no bone length given, and NaN for an unlabelled joint."""
        lifted, joints = (to_layout(each, 'coco') for each in self._joints_mm(whole=aligned))
        lifted, joints = lifted - lifted[:, :1], joints - joints[:, :1]
        errors = _distances(_aligned(lifted, joints) if aligned else lifted, joints)
        return np.where(np.isfinite(joints[..., 0]), errors, np.nan)

    def _joints_mm(self, whole: bool) -> tuple[np.ndarray, np.ndarray]:
        """Predicted and true 3D joints, of all hands or of those that are labelled in full."""
        if 'keypoints_3d' not in self.predicted or 'joints_cam_mm' not in self.true:
            return np.empty((0, NUM_JOINTS, 3)), np.empty((0, NUM_JOINTS, 3))
        joints = self.true['joints_cam_mm']
        rows = np.isfinite(joints).all(axis=(1, 2)) if whole else slice(None)
        return self.predicted['keypoints_3d'][rows], joints[rows]

    def scores(self) -> dict[str, float]:
        """Every figure that the labels and the predictions allow."""
        scores = self._scores_2d() | self._scores_classes() | self._scores_3d()
        return {name: float(value) for name, value in scores.items()}

    def _scores_2d(self) -> dict[str, float]:
        true = self.true
        if 'keypoints' not in self.predicted or not true['keypoints_visible'].any():
            return {}
        errors = self.errors_px()
        points = (self.predicted['keypoints'], true['keypoints'], true['keypoints_visible'] > 0)
        box_side = (true['bboxes'][:, 2:] - true['bboxes'][:, :2]).max(axis=1, keepdims=True)
        return {
            'epe_mean_px': protocol.mean_error(errors),
            'epe_median_px': protocol.median_error(errors),
            'auc_0_30px': protocol.auc(errors, protocol.THRESHOLDS_2D_PX),
            'mmpose_epe_px': keypoint_epe(*points),
            'mmpose_auc': protocol.pck_curve(errors, _MMPOSE_THRESHOLDS_PX).mean(),
            'pck_0.1_box': keypoint_pck_accuracy(*points, 0.1, box_side.repeat(2, axis=1))[1],
        }

    def _scores_classes(self) -> dict[str, float]:
        hits = {}
        if 'hand_side' in self.predicted and 'hand_side' in self.true:
            side = self.true['hand_side']
            hits['side_accuracy'] = (self.predicted['hand_side'] == side)[side >= 0]
        if 'presence' in self.predicted:
            has_hand = self.true['keypoints_visible'].any(axis=1)
            accepted = self.predicted['presence'] > 0.5
            hits |= dict(hands_accepted=accepted[has_hand], empty_rejected=~accepted[~has_hand])
        return {name: each.mean() for name, each in hits.items() if each.size}

    def _scores_3d(self) -> dict[str, float]:
        from_wrist, errors = self.wrist_errors_mm(), self.errors_mm()
        scores = {} if np.isnan(from_wrist).all() else {'mpjpe_mm': protocol.mean_error(from_wrist)}
        if not errors.size:
            return scores
        curve = protocol.pck_curve(errors, _CURVE_MM)
        return scores | {
            'pa_mpjpe_mm': protocol.mean_error(self.wrist_errors_mm(aligned=True)),
            'error_mean_mm': protocol.mean_error(errors),
            'error_median_mm': protocol.median_error(errors),
            'error_aligned_mm': protocol.mean_error(self.errors_mm(aligned=True)),
            'auc_20_50mm': protocol.auc(errors, protocol.UPPER_THRESHOLDS_3D_MM),
            'auc_0_50mm': protocol.auc(errors, protocol.THRESHOLDS_3D_MM),
            **{f'pck_{limit}mm': share for limit, share in zip(_CURVE_MM, curve, strict=True)},
        }


def _in_our_order(keypoints: np.ndarray, columns: Columns) -> np.ndarray:
    ours = from_layout(keypoints[:, columns.order], 'coco')
    if columns.from_palm:
        ours[:, PALM] = keypoints[:, columns.order[0]]
    return ours


def _aligned(lifted: np.ndarray, joints: np.ndarray) -> np.ndarray:
    return align_similarity(np.nan_to_num(lifted).astype(float), joints.astype(float))


def _concatenate(rows: Sequence[Arrays]) -> Arrays:
    return {key: np.concatenate([row[key] for row in rows]) for key in rows[0]}


def _distances(predicted: np.ndarray | float, true: np.ndarray) -> np.ndarray:
    """A prediction that is not a number is infinitely wrong, so that it cannot go unscored."""
    return np.nan_to_num(np.linalg.norm(predicted - true, axis=-1), nan=np.inf, posinf=np.inf)
