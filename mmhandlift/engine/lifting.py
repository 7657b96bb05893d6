"""Scoring a lifter from labels, many hands at a time. N counts hands, J joints.

Making and unpacking a data sample for each hand would cost ten times as much as lifting it.
"""

from typing import Any

import numpy as np
import torch
from mmengine.runner import TestLoop
from mmpose.registry import LOOPS

from mmhandlift.crop import MARGIN, Crop, Framing
from mmhandlift.datasets.file_dataset import FileDataset
from mmhandlift.datasets.mix import HandMix
from mmhandlift.datasets.transforms import CropHand, PackHandInputs
from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.evaluation.hand_metric import HandMetric, Scored, all_scores
from mmhandlift.geometry import rotation_to_axis
from mmhandlift.models.estimator import HandPoseEstimator
from mmhandlift.skeleton import MEAN_BONE_MM, MIDDLE_MCP

# A lifter that draws heatmaps needs about a megabyte for each hand of a batch.
_BATCH = 512


@LOOPS.register_module()
class LiftingTestLoop(TestLoop):
    """MMEngine's loop, with the same scores far sooner where `can_lift_labels`."""

    def run(self) -> dict[str, float]:
        runner, dataset = self.runner, self.dataloader.dataset
        is_ours = list(map(type, self.evaluator.metrics)) == [HandMetric]
        if not (is_ours and can_lift_labels(runner.model, dataset)):
            return super().run()
        runner.call_hook('before_test')
        runner.call_hook('before_test_epoch')
        metrics = all_scores(lift_labels(runner.model, dataset))
        runner.call_hook('after_test_epoch', metrics=metrics)
        runner.call_hook('after_test')
        return metrics


def can_lift_labels(model: Any, dataset: Any) -> bool:
    """Whether a test set is labels without pictures, in the paper's crop and nothing more."""
    steps = dataset.pipeline.transforms
    return (
        isinstance(model, HandPoseEstimator)
        and list(map(type, steps)) == [CropHand, PackHandInputs]
        and steps[0].framing == Framing()
        and isinstance(dataset, HandMix)
        and all(
            type(s).read is FileDataset.read and not s.pictures for s in dataset.sources.values()
        )
    )


@torch.no_grad()
def lift_labels(model: HandPoseEstimator, dataset: Any) -> dict[str, Scored]:
    """The lifter's results beside the labels, for each source of a `HandMix`."""
    fit_pipelines(dataset, model.eval())
    results = {}
    for name in dataset.spans:
        labels, rows = dataset.sources[name].labels, dataset.sources[name].rows
        keypoints, visible, side = (
            each[rows] for each in (labels.keypoints_px, labels.visible, labels.side)
        )
        cameras = labels.intrinsics[rows] * (1 if model.virtual_camera else np.nan)
        in_crops, axes = _crop_all(keypoints, visible, cameras, model.input_size)
        points, is_right = (
            torch.tensor(each, dtype=torch.float32, device=model.data_preprocessor.device)
            for each in (in_crops.clip(0, model.input_size - 1), side == 1)
        )
        lifted = torch.cat(
            [*map(model.lift, points.split(_BATCH), is_right.split(_BATCH), strict=True)]
        )
        true = dict(
            keypoints=keypoints,
            keypoints_visible=visible,
            joints_cam_mm=labels.joints_cam_mm[rows],
            hand_side=side,
        )
        results[name] = Scored(true, dict(keypoints_3d=MEAN_BONE_MM * lifted.cpu().numpy() @ axes))
    return results


def _crop_all(
    keypoints_px: np.ndarray, visible: np.ndarray, cameras: np.ndarray, pixels: int
) -> tuple[np.ndarray, np.ndarray]:
    """`Crop.around_joints`, aimed, for N hands: their (N, J, 2) crop pixels and (N, 3, 3) axes."""
    centres = keypoints_px[:, MIDDLE_MCP].copy()
    centred = keypoints_px - centres[:, None]
    sizes = 2 * MARGIN * (np.abs(centred) * visible[..., None]).max(axis=(1, 2))
    # `Crop` has its own rules for a hand with no knuckle in view, and for a speck.
    for row in np.flatnonzero(~visible[:, MIDDLE_MCP] | (sizes < pixels / 8)):
        crop = Crop.around_joints(keypoints_px[row], visible[row])
        centres[row], sizes[row] = (crop.x, crop.y), crop.size
        centred[row] = keypoints_px[row] - centres[row]
    axes = np.tile(np.eye(3), (len(centres), 1, 1))
    if (aimed := np.isfinite(cameras).all(axis=(1, 2))).any():
        focal, principal = cameras[aimed][:, None, [0, 1], [0, 1]], cameras[aimed][:, None, :2, 2]
        points = np.concatenate([centres[aimed, None], keypoints_px[aimed]], axis=1)
        rays = np.pad((points - principal) / focal, [(0, 0), (0, 0), (0, 1)], constant_values=1)
        axes[aimed] = list(map(rotation_to_axis, rays[:, 0]))
        rays = rays @ axes[aimed].swapaxes(1, 2)
        centred[aimed] = focal[..., :1] * rays[:, :1, 2:] * rays[:, 1:, :2] / rays[:, 1:, 2:]
    return centred * (pixels / sizes)[:, None, None] + (pixels - 1) / 2, axes
