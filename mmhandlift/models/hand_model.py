"""What every model of a cropped hand shares. N is the batch, J the joints."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.structures import InstanceData
from mmpose.models import TopdownPoseEstimator
from mmpose.structures import PoseDataSample
from torch import Tensor

from mmhandlift.errors import InputError
from mmhandlift.skeleton import MEAN_BONE_MM


class Estimate(NamedTuple):
    """What a model says of N crops.

    Attributes:
        keypoints: (N, J, 2) crop pixels.
        scores: (N, J) in [0, 1].
        joints: (N, J, 3) from the palm, in the crop's frame and in bone lengths.
        right: (N,) probability of a right hand.
        presence: (N,) probability of any hand.
        mirror_joints: `joints`, were the hand of the other side than `right` says.
    """

    keypoints: Tensor
    scores: Tensor
    joints: Tensor
    right: Tensor
    presence: Tensor
    mirror_joints: Tensor


class HandModel(TopdownPoseEstimator):
    """A top-down model that also gives 3D joints and handedness. Subclasses give `infer`.

    Args:
        upright: Whether it is trained on crops turned so that the hand points up.
        virtual_camera: Whether it is trained on crops that are aimed at the hand.
        test_cfg: ``true_side=True`` gives the 3D joints for a labelled hand's true side, as the
            paper does.
        **kwargs: ``backbone``, ``neck`` and ``head``, as for ``TopdownPoseEstimator``.
    """

    input_size: int

    def __init__(self, upright: bool = False, virtual_camera: bool = False, **kwargs: Any) -> None:
        kwargs.setdefault('data_preprocessor', dict(type='CropPreprocessor'))
        super().__init__(**kwargs)
        self.upright, self.virtual_camera = upright, virtual_camera

    def infer(self, inputs: Tensor) -> Estimate:
        """Run on normalised crops."""
        raise NotImplementedError

    def estimate(self, crops: Tensor) -> Estimate:
        """Run on (N, size, size, 3) BGR bytes. This is the graph that is exported."""
        return self.infer(self.data_preprocessor.normalise(crops.permute(0, 3, 1, 2)))

    def predict(
        self, inputs: Tensor, data_samples: Sequence[PoseDataSample]
    ) -> Sequence[PoseDataSample]:
        """Add ``pred_instances`` to each sample, in its picture's pixels and its camera's frame.

        It has MMPose's fields, ``keypoints_3d`` (mm, for an average hand) and ``hand_side``.
        """
        self.check_crops(data_samples)
        return self.attach(self.infer(inputs), data_samples)

    def check_crops(self, samples: Sequence[PoseDataSample]) -> None:
        """Raise unless the samples were cropped as the model expects."""
        for sample in samples:
            known = np.isfinite(sample.get('intrinsics', np.nan)).all()
            if known and (sample.crop.intrinsics is not None) != self.virtual_camera:
                raise InputError('The model and every CropHand must agree on virtual_camera.')

    def attach(
        self, estimate: Estimate, samples: Sequence[PoseDataSample]
    ) -> Sequence[PoseDataSample]:
        """Give each sample its row of an estimate, as ``pred_instances``."""
        rows = zip(*map(to_numpy, estimate), strict=True)
        for sample, row in zip(samples, rows, strict=True):
            sample.pred_instances = self._instances(sample, Estimate(*row))
        return samples

    def _instances(self, sample: PoseDataSample, estimate: Any) -> InstanceData:
        side = int(estimate.right > 0.5) ^ sample.crop.mirrored
        told = (
            sample.gt_instances.get('hand_side', [-1])[0] if self.test_cfg.get('true_side') else -1
        )
        instances = instances_3d(
            sample, estimate.mirror_joints if told == 1 - side else estimate.joints
        )
        instances.set_data(
            dict(
                keypoints=sample.crop.to_picture(estimate.keypoints[None], self.input_size),
                keypoint_scores=estimate.scores[None],
                keypoints_visible=estimate.scores[None],
                hand_side=np.array([side]),
                bboxes=sample.gt_instances.bboxes,
                bbox_scores=sample.gt_instances.bbox_scores,
            )
        )
        return instances


def instances_3d(sample: PoseDataSample, joints: np.ndarray) -> InstanceData:
    """(J, 3) joints in a sample's crop, as millimetres along its camera's axes."""
    return InstanceData(keypoints_3d=MEAN_BONE_MM * joints[None] @ sample.crop.axes)


def gather_labels(samples: Sequence[PoseDataSample], device: torch.device) -> dict[str, Tensor]:
    """Each kind of label in a batch, as one tensor."""
    rows = [sample.gt_instance_labels for sample in samples]
    return {key: torch.cat([row[key] for row in rows]).to(device) for key, _ in rows[0].items()}


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()
