"""One model from a crop to 2D joints, 3D joints and side. N is the batch, J the joints."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.structures import InstanceData, PixelData
from mmpose.models import TopdownPoseEstimator
from mmpose.registry import MODELS
from mmpose.structures import PoseDataSample
from torch import Tensor, nn

from mmhandlift.errors import InputError
from mmhandlift.models.losses import HeatmapCrossEntropyLoss
from mmhandlift.models.peaks import find_peaks
from mmhandlift.models.weights import refuse_misfits
from mmhandlift.skeleton import MEAN_BONE_MM

# How far off a 2D network's guess at a joint that is out of view may be, as a share of the crop.
_HIDDEN_JOINT_NOISE = 0.1


class Estimate(NamedTuple):
    """What the estimator says of N crops.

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


class Sighting(NamedTuple):
    """What the 2D half makes of the crops. A head of several stages gives maps for each."""

    stages: Sequence[Tensor]
    keypoints: Tensor
    scores: Tensor
    logits: Tensor
    image_features: Tensor


@MODELS.register_module()
class HandPoseEstimator(TopdownPoseEstimator):
    """MMPose's top-down heatmap model, followed by a side head and a lifter.

    A batch with no pictures trains or tests the lifter alone, from the 2D labels.

    Args:
        lifter: The config of a `PosePriorHead`.
        side_head: The config of a `HandSideHead`.
        upright: Whether it is trained on crops turned so that the hand points up.
        virtual_camera: Whether it is trained on crops that are aimed at the hand.
        label_noise: The most noise that the 2D labels get when they train the lifter, as a share
            of the crop. Each hand draws its own standard deviation, from 0 up to this.
        test_cfg: ``true_side=True`` tells the lifter a labelled hand's side, as the paper does.
            ``output_heatmaps=True`` keeps the heatmaps.
        **kwargs: ``backbone``, ``neck`` and ``head``, as for ``TopdownPoseEstimator``. The head's
            ``decoder`` gives the input size and the Gaussians' width.
    """

    def __init__(
        self,
        lifter: dict[str, Any],
        side_head: dict[str, Any],
        upright: bool = False,
        virtual_camera: bool = False,
        label_noise: float = 0.03,
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault('data_preprocessor', dict(type='CropPreprocessor'))
        super().__init__(**kwargs)
        if self.test_cfg.get('flip_test'):
            raise InputError('HandPoseEstimator has no flip_test.')
        self.side_head = MODELS.build(side_head)
        self.lifter = MODELS.build(lifter)
        self.upright, self.virtual_camera, self.label_noise = upright, virtual_camera, label_noise
        self.input_size = int(self.head.decoder.input_size[0])
        self.trains = 'all'
        self.to(memory_format=torch.channels_last)
        refuse_misfits(self)

    def set_trainable(self, trains: str) -> None:
        """Train ``'2d'`` (with the side head), ``'lifter'`` or ``'all'``, and freeze the rest."""
        self.trains = trains
        self.requires_grad_(True)
        for part in self._frozen_parts():
            part.requires_grad_(False)
        self.train(self.training)

    def train(self, mode: bool = True) -> 'HandPoseEstimator':
        super().train(mode)
        for part in self._frozen_parts():
            part.eval()  # or its batch-norm statistics would go on moving
        return self

    def _frozen_parts(self) -> list[nn.Module]:
        if self.trains == 'lifter':
            return [part for part in self.children() if part is not self.lifter]
        return [self.lifter] if self.trains == '2d' else []

    def _check_aim(self, samples: Sequence[PoseDataSample]) -> None:
        for sample in samples:
            known = np.isfinite(sample.get('intrinsics', np.nan)).all()
            if known and (sample.crop.intrinsics is not None) != self.virtual_camera:
                raise InputError('The model and every CropHand must agree on virtual_camera.')

    def loss(self, inputs: Tensor, data_samples: Sequence[PoseDataSample]) -> dict[str, Tensor]:
        self._check_aim(data_samples)
        labels = _gather_labels(data_samples, inputs.device)
        if not inputs.numel():
            return self.lifter.loss(self._keypoints_from_labels(labels), labels)
        seen = self.look(inputs)
        losses = {}
        if self.trains != 'lifter':
            targets = torch.stack([sample.gt_fields.heatmaps for sample in data_samples])
            weights = labels['keypoint_weights'].flatten(1)  # a list of codecs adds an axis
            targets = targets.to(inputs.device)
            errors = [self.head.loss_module(maps.float(), targets, weights) for maps in seen.stages]
            losses['loss_heatmaps'] = torch.stack(errors).sum()
            losses |= self.side_head.loss(seen.logits, labels)
        if self.trains != '2d':
            losses |= self.lifter.loss(seen.keypoints, labels, seen.image_features)
        return losses

    def estimate(self, crops: Tensor) -> Estimate:
        """Run on (N, size, size, 3) BGR bytes. This is the graph that is exported."""
        return self._lift(self.look(self.data_preprocessor.normalise(crops.permute(0, 3, 1, 2))))

    def predict(
        self, inputs: Tensor, data_samples: Sequence[PoseDataSample]
    ) -> Sequence[PoseDataSample]:
        """Add ``pred_instances`` to each sample, in its picture's pixels and its camera's frame.

        It has MMPose's fields, ``keypoints_3d`` (mm, for an average hand) and ``hand_side``.
        """
        self._check_aim(data_samples)
        if not inputs.numel():
            labels = _gather_labels(data_samples, inputs.device)
            is_right = (labels['hand_side'] == 1).float()
            lifted = self.lifter.predict(self._keypoints_from_labels(labels), is_right)
            for sample, joints in zip(data_samples, _to_numpy(lifted), strict=True):
                sample.pred_instances = _instances_3d(sample, joints)
            return data_samples

        seen = self.look(inputs)
        rows = zip(*map(_to_numpy, self._lift(seen)), strict=True)
        for index, (sample, row) in enumerate(zip(data_samples, rows, strict=True)):
            sample.pred_instances = self._instances(sample, Estimate(*row))
            if self.test_cfg.get('output_heatmaps'):
                sample.pred_fields = PixelData(heatmaps=seen.stages[-1][index].detach())
        return data_samples

    def look(self, inputs: Tensor) -> Sighting:
        """Run the 2D half on normalised crops."""
        feats = self.extract_feat(inputs)
        heatmaps = self.head(feats)
        stages = [heatmaps] if isinstance(heatmaps, Tensor) else heatmaps
        are_logits = isinstance(self.head.loss_module, HeatmapCrossEntropyLoss)
        with torch.autocast(inputs.device.type, enabled=False):
            cells, scores = find_peaks(stages[-1].detach(), self.head.decoder.sigma, are_logits)
        cells_across = self.head.decoder.heatmap_size[0]
        logits, features = self.side_head(feats, cells * (2 / (cells_across - 1)) - 1, scores)
        return Sighting(stages, cells * (self.input_size / cells_across), scores, logits, features)

    def _lift(self, seen: Sighting) -> Estimate:
        right, presence = self.side_head.predict(seen.logits)
        is_right = (right > 0.5).float()
        both = self.lifter.predict(
            torch.cat([seen.keypoints] * 2),
            torch.cat([is_right, 1 - is_right]),
            torch.cat([seen.image_features] * 2),
        )
        joints, mirror_joints = both.reshape(2, -1, *both.shape[1:])
        return Estimate(seen.keypoints, seen.scores, joints, right, presence, mirror_joints)

    def _keypoints_from_labels(self, labels: dict[str, Tensor]) -> Tensor:
        """The labels as the 2D network would give them: inside the crop and, in training, noisy."""
        keypoints = labels['keypoints']
        if self.training:
            noise = self.label_noise * torch.rand_like(keypoints[:, :1, :1])
            noise = noise + _HIDDEN_JOINT_NOISE * (1 - labels['keypoints_visible'][..., None])
            keypoints = keypoints + self.input_size * noise * torch.randn_like(keypoints)
        return keypoints.clamp(0, self.input_size - 1)

    def _instances(self, sample: PoseDataSample, estimate: Any) -> InstanceData:
        side = int(estimate.right > 0.5) ^ sample.crop.mirrored
        told = (
            sample.gt_instances.get('hand_side', [-1])[0] if self.test_cfg.get('true_side') else -1
        )
        instances = _instances_3d(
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


def _instances_3d(sample: PoseDataSample, joints: np.ndarray) -> InstanceData:
    return InstanceData(keypoints_3d=MEAN_BONE_MM * joints[None] @ sample.crop.axes)


def _gather_labels(samples: Sequence[PoseDataSample], device: torch.device) -> dict[str, Tensor]:
    rows = [sample.gt_instance_labels for sample in samples]
    return {key: torch.cat([row[key] for row in rows]).to(device) for key, _ in rows[0].items()}


def _to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()
