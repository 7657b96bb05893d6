"""One model from a crop to 2D joints, 3D joints and side. N is the batch, J the joints."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmpose.codecs import UDPHeatmap
from mmpose.registry import MODELS
from mmpose.structures import PoseDataSample
from torch import Tensor, nn

from mmhandlift.errors import InputError
from mmhandlift.models.estimate import Estimate
from mmhandlift.models.hand_model import HandModel
from mmhandlift.models.readers import HeatmapReader, reader_for
from mmhandlift.models.samples import gather_labels, instances_3d, to_numpy
from mmhandlift.models.weights import refuse_misfits

# How far off a 2D network's guess at a joint that is out of view may be, as a share of the crop.
_HIDDEN_JOINT_NOISE = 0.1


class Sighting(NamedTuple):
    """What the 2D half makes of the crops. The last two are None without a side head."""

    output: Any
    keypoints: Tensor
    scores: Tensor
    logits: Tensor | None
    image_features: Tensor | None


@MODELS.register_module()
class HandPoseEstimator(HandModel):
    """One of MMPose's top-down 2D models, followed by a side head and a lifter.

    A batch with no pictures trains or tests the lifter alone, from the 2D labels.

    Args:
        lifter: The config of a `PosePriorHead`.
        side_head: The config of a `HandSideHead`. Without one it must be told the side.
        label_noise: The most noise that the 2D labels get when they train the lifter, as a share
            of the crop. Each hand draws its own standard deviation, from 0 up to this.
        **kwargs: As for `HandModel`. The head's ``decoder`` gives the size of a crop.

    Attributes:
        untrained_side: Whether it started from a 2D checkpoint, and its side head has yet to learn.
    """

    untrained_side = False

    def __init__(
        self,
        lifter: dict[str, Any],
        side_head: dict[str, Any] | None = None,
        label_noise: float = 0.03,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.side_head = MODELS.build(side_head) if side_head else None
        self.lifter = MODELS.build(lifter)
        self.reader = reader_for(self.head)
        self.input_size, self.label_noise = self.reader.input_size, label_noise
        self.tells_side, self.udp = bool(side_head), isinstance(self.reader.codec, UDPHeatmap)
        self.trains = 'all'
        self._check_parts()
        self.to(memory_format=torch.channels_last)
        refuse_misfits(self)

    def _check_parts(self) -> None:
        lifter, reader = self.lifter, self.reader
        features = self.side_head.out.in_features if self.side_head else 0
        if lifter.image_channels not in (0, features):
            raise InputError(
                f"The lifter's image_channels is {lifter.image_channels}, but it reads the side "
                f"head's vector, which has {features}."
            )
        if lifter.reads_2d_maps and not (
            isinstance(reader, HeatmapReader) and reader.cells % lifter.map_size == 0
        ):
            raise InputError(
                "A lifter with maps='network' needs a head with heatmaps, whose size is a multiple "
                f'of its map_size, {lifter.map_size}.'
            )

    def set_trainable(self, trains: str) -> None:
        """Train ``'2d'`` (with the side head), ``'lifter'`` or ``'all'``, and freeze the rest."""
        if trains == 'lifter' and self.untrained_side:
            raise InputError(
                'The checkpoint has no side head, and a lifter phase would leave it untrained. '
                "Begin with a phase that trains '2d' or 'all', or set model.side_head=None."
            )
        self.trains, self.untrained_side = trains, False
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
            keypoints = self._keypoints_from_labels(labels)
            return self.lifter.losses(keypoints, labels, maps=self._perfect_maps(keypoints))
        seen, losses = self.look(inputs), {}
        if self.trains != 'lifter':
            if 'keypoint_weights' not in labels:
                raise InputError(
                    'The samples have no 2D targets. Outside a runner, call `fit_pipelines` on '
                    'the dataset.'
                )
            losses[self.reader.loss_name] = self.reader.loss(seen.output, labels, data_samples)
            if self.side_head:
                losses |= self.side_head.loss(seen.logits, labels)
        if self.trains != '2d':
            maps = self._lifter_maps(seen)
            losses |= self.lifter.losses(seen.keypoints, labels, seen.image_features, maps)
        return losses

    def infer(self, inputs: Tensor) -> Estimate:
        seen = self.look(inputs)
        if self.side_head:
            right, presence = self.side_head.predict(seen.logits)
        else:
            presence = torch.ones_like(seen.scores[:, 0])
            right = presence / 2
        is_right = (right > 0.5).float()
        keypoints, features, maps = (
            None if each is None else torch.cat([each] * 2)
            for each in (seen.keypoints, seen.image_features, self._lifter_maps(seen))
        )
        both = self.lifter.lift(keypoints, torch.cat([is_right, 1 - is_right]), features, maps)
        joints, mirror_joints = both.reshape(2, -1, *both.shape[1:])
        return Estimate(seen.keypoints, seen.scores, joints, right, presence, mirror_joints)

    def heatmaps(self, inputs: Tensor) -> Tensor | None:
        return self.reader.heatmaps(self._forward(inputs))

    def predict(
        self, inputs: Tensor, data_samples: Sequence[PoseDataSample]
    ) -> Sequence[PoseDataSample]:
        if inputs.numel():
            return super().predict(inputs, data_samples)
        self.check_crops(data_samples)
        labels = gather_labels(data_samples, inputs.device)
        lifted = self.lift(self._keypoints_from_labels(labels), (labels['hand_side'] == 1).float())
        for sample, joints in zip(data_samples, to_numpy(lifted), strict=True):
            sample.pred_instances = instances_3d(sample, joints)
        return data_samples

    def look(self, inputs: Tensor) -> Sighting:
        """Run the 2D half on normalised crops."""
        trunk = self.backbone(inputs)
        feats = self.neck(trunk) if self.with_neck else trunk
        output = self.head(feats)
        with torch.autocast(inputs.device.type, enabled=False):
            keypoints, scores = self.reader.read(output)
        if not self.side_head:
            return Sighting(output, keypoints, scores, None, None)
        maps = feats if feats[0].dim() == 4 else trunk  # a regression head's neck pools them
        logits, features = self.side_head(maps, keypoints * (2 / self.reader.last_px) - 1, scores)
        return Sighting(output, keypoints, scores, logits, features)

    def lift(self, keypoints: Tensor, is_right: Tensor) -> Tensor:
        """Run the lifter alone, on (N, J, 2) joints in crop pixels."""
        return self.lifter.lift(keypoints, is_right, maps=self._perfect_maps(keypoints))

    def _perfect_maps(self, keypoints: Tensor) -> Tensor | None:
        wanted = self.lifter.reads_2d_maps
        return (
            self.reader.draw(keypoints)
            if wanted and isinstance(self.reader, HeatmapReader)
            else None
        )

    def _lifter_maps(self, seen: Sighting) -> Tensor | None:
        return self.reader.heatmaps(seen.output) if self.lifter.reads_2d_maps else None

    def _keypoints_from_labels(self, labels: dict[str, Tensor]) -> Tensor:
        """The labels as the 2D network would give them: inside the crop and, in training, noisy."""
        keypoints = labels['keypoints']
        if self.training:
            noise = self.label_noise * torch.rand_like(keypoints[:, :1, :1])
            noise = noise + _HIDDEN_JOINT_NOISE * (1 - labels['keypoints_visible'][..., None])
            keypoints = keypoints + self.input_size * noise * torch.randn_like(keypoints)
        return keypoints.clamp(0, self.input_size - 1)
