"""One model from a crop to 2D joints, 3D joints and side. N is the batch, J the joints."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmengine.structures import PixelData
from mmpose.registry import MODELS
from mmpose.structures import PoseDataSample
from torch import Tensor, nn

from mmhandlift.errors import InputError
from mmhandlift.models.hand_model import Estimate, HandModel, gather_labels, instances_3d, to_numpy
from mmhandlift.models.losses import HeatmapCrossEntropyLoss
from mmhandlift.models.peaks import find_peaks
from mmhandlift.models.weights import refuse_misfits

# How far off a 2D network's guess at a joint that is out of view may be, as a share of the crop.
_HIDDEN_JOINT_NOISE = 0.1


class Sighting(NamedTuple):
    """What the 2D half makes of the crops. A head of several stages gives maps for each."""

    stages: Sequence[Tensor]
    keypoints: Tensor
    scores: Tensor
    logits: Tensor
    image_features: Tensor


@MODELS.register_module()
class HandPoseEstimator(HandModel):
    """MMPose's top-down heatmap model, followed by a side head and a lifter.

    A batch with no pictures trains or tests the lifter alone, from the 2D labels.

    Args:
        lifter: The config of a `PosePriorHead`.
        side_head: The config of a `HandSideHead`.
        label_noise: The most noise that the 2D labels get when they train the lifter, as a share
            of the crop. Each hand draws its own standard deviation, from 0 up to this.
        test_cfg: ``output_heatmaps=True`` keeps the heatmaps.
        **kwargs: As for `HandModel`. The head's
            ``decoder`` gives the input size and the Gaussians' width.
    """

    def __init__(
        self,
        lifter: dict[str, Any],
        side_head: dict[str, Any],
        label_noise: float = 0.03,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if self.test_cfg.get('flip_test'):
            raise InputError('HandPoseEstimator has no flip_test.')
        self.side_head = MODELS.build(side_head)
        self.lifter = MODELS.build(lifter)
        self.label_noise = label_noise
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

    def train(self, mode: bool = True) -> HandPoseEstimator:
        super().train(mode)
        for part in self._frozen_parts():
            part.eval()  # or its batch-norm statistics would go on moving
        return self

    def _frozen_parts(self) -> list[nn.Module]:
        if self.trains == 'lifter':
            return [part for part in self.children() if part is not self.lifter]
        return [self.lifter] if self.trains == '2d' else []

    def loss(self, inputs: Tensor, data_samples: Sequence[PoseDataSample]) -> dict[str, Tensor]:
        self.check_crops(data_samples)
        labels = gather_labels(data_samples, inputs.device)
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

    def infer(self, inputs: Tensor) -> Estimate:
        return self._lift(self.look(inputs))

    def predict(
        self, inputs: Tensor, data_samples: Sequence[PoseDataSample]
    ) -> Sequence[PoseDataSample]:
        self.check_crops(data_samples)
        if not inputs.numel():
            labels = gather_labels(data_samples, inputs.device)
            is_right = (labels['hand_side'] == 1).float()
            lifted = self.lifter.predict(self._keypoints_from_labels(labels), is_right)
            for sample, joints in zip(data_samples, to_numpy(lifted), strict=True):
                sample.pred_instances = instances_3d(sample, joints)
            return data_samples

        seen = self.look(inputs)
        if self.test_cfg.get('output_heatmaps'):
            for sample, heatmaps in zip(data_samples, seen.stages[-1], strict=True):
                sample.pred_fields = PixelData(heatmaps=heatmaps.detach())
        return self.attach(self._lift(seen), data_samples)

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
