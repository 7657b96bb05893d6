"""The bundled pose model: MediaPipe's landmark network, with a head that corrects its answers.

N is the batch and J the joints. Inside this module a crop spans -1 to 1.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from mmpose.structures import PoseDataSample
from torch import Tensor, nn
from torch.nn import functional

from mmhandlift.errors import InputError
from mmhandlift.geometry import from_canonical
from mmhandlift.models.estimate import Estimate
from mmhandlift.models.hand_model import HandModel
from mmhandlift.models.losses import weighted_mean
from mmhandlift.models.peaks import sample_at
from mmhandlift.models.samples import gather_labels
from mmhandlift.models.weights import refuse_misfits
from mmhandlift.skeleton import BONES, NUM_JOINTS, PALM, from_layout

# Half the side of the crop that MediaPipe's answers are in, and its metres in an average bone.
_HALF_CROP_PX, _BONE_M = 112.0, 0.04
# The sum of an average hand's 20 bones, in reference bones.
_ALL_BONES = 15.5
# What an untrained head expects a joint's error to be, and the error that a score is about: a
# tenth of the hand, which spans about two thirds of the crop.
_USUAL_ERROR, _SCORED_ERROR = 0.05, 0.13


class Regression(NamedTuple):
    """A head's output.

    Attributes:
        first: (N, J, 2) joints from the pooled features alone.
        points: (N, J, 2) joints after their correction.
        spread: (N, J) expected distance of each from the truth.
        joints: (N, J, 3) from the palm, in bone lengths.
        logits: (N, 2) of a right hand, and of any hand.
    """

    first: Tensor
    points: Tensor
    spread: Tensor
    joints: Tensor
    logits: Tensor


@MODELS.register_module()
class JointCorrectionHead(BaseModule):
    """Reads the maps at each of the backbone's joints, to correct it and to give it a depth.

    Its last layers start at zero, so an untrained head repeats the backbone's answers.

    Args:
        channels: The length of the vector that sums up the hand.
        joint_channels: The length of each joint's own vector.
    """

    to_ours: Tensor
    to_bones: Tensor

    def __init__(self, channels: int = 384, joint_channels: int = 32) -> None:
        super().__init__()
        sampled, self.joint_channels = 40 + 112, joint_channels
        self.sample_norm = nn.BatchNorm1d(sampled)
        self.pool_norm = nn.BatchNorm1d(1152)
        self.at_joints = nn.Parameter(
            torch.randn(NUM_JOINTS, sampled, joint_channels) / sampled**0.5
        )
        self.summary = nn.Sequential(
            nn.Linear(1152 + NUM_JOINTS * (joint_channels + 6), channels),
            nn.LayerNorm(channels),
            nn.ReLU(),
        )
        self.deeper = nn.Sequential(
            nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, channels)
        )
        self.context = nn.Linear(channels, NUM_JOINTS * joint_channels)
        self.per_joint = nn.Parameter(torch.zeros(NUM_JOINTS, joint_channels, 3))
        self.per_hand = nn.Linear(channels, NUM_JOINTS * 3 + 2)
        for parameter in self.per_hand.parameters():
            nn.init.zeros_(parameter)
        identity = np.eye(NUM_JOINTS, dtype=np.float32)
        parents, children = np.transpose(BONES)
        matrices = dict(
            to_ours=from_layout(identity, 'coco'), to_bones=identity[children] - identity[parents]
        )
        for name, matrix in matrices.items():
            self.register_buffer(name, torch.from_numpy(matrix), persistent=False)

    def forward(self, feats: Sequence[Tensor]) -> Regression:
        fine, middle, last, answers = feats
        in_crop, in_metres = (
            self.to_ours @ part.reshape(-1, NUM_JOINTS, 3) for part in answers[:, 2:].split(63, 1)
        )
        first = in_crop[..., :2] / _HALF_CROP_PX - 1
        depth = in_crop[..., 2:] / _HALF_CROP_PX
        # The cells of these maps stand at their far corners, since stride 2 pads after.
        sampled = [
            sample_at(maps.float(), (first.detach() * cells - 1) / (cells - 1))
            for maps in (fine, middle)
            for cells in [int(maps.shape[2])]
        ]
        local = self.sample_norm(torch.cat(sampled, dim=2).flatten(0, 1))
        local = local.reshape(-1, NUM_JOINTS, local.shape[1]).transpose(0, 1) @ self.at_joints
        local = local.transpose(0, 1)
        whole = torch.cat([local.relu(), 3 * first.detach(), 3 * depth, in_metres / _BONE_M], dim=2)
        pooled = self.pool_norm(last.mean(dim=(2, 3), dtype=torch.float32))
        vector = self.summary(torch.cat([pooled, whole.flatten(1)], dim=1))
        vector = vector + self.deeper(vector)

        local = (local + self.context(vector).reshape(-1, NUM_JOINTS, self.joint_channels)).relu()
        shift, log_spread = (local.transpose(0, 1) @ self.per_joint).transpose(0, 1).split(2, dim=2)
        points = first + 0.1 * shift
        offsets, logits = self.per_hand(vector).split(NUM_JOINTS * 3, dim=1)
        joints = torch.cat([points.detach(), depth], dim=2)
        length = (self.to_bones @ joints.detach()).norm(dim=2).sum(dim=1).clamp(min=0.1)
        joints = joints * (_ALL_BONES / length)[:, None, None]
        joints = joints + 0.3 * offsets.reshape(-1, NUM_JOINTS, 3)
        return Regression(
            first,
            points,
            _USUAL_ERROR * log_spread[..., 0].clamp(-2.5, 3).exp(),
            joints - joints[:, PALM, None],
            answers[:, :2] + logits,
        )


@MODELS.register_module()
class HandRegressor(HandModel):
    """Regresses 2D and 3D joints, handedness and presence, with no heatmaps.

    A joint's score is the probability that it is within about a tenth of the hand of the truth.

    Args:
        input_size: The side of a crop.
        **kwargs: A `MediaPipeLandmarkBackbone`, a `JointCorrectionHead`, and as for `HandModel`.
    """

    def __init__(self, input_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.input_size = input_size
        self.to(memory_format=torch.channels_last)
        refuse_misfits(self)

    def set_trainable(self, trains: str) -> None:
        if trains != 'all':
            raise InputError(f"HandRegressor has no lifter, so phases train 'all', not {trains!r}.")

    def _regress(self, inputs: Tensor) -> Regression:
        # From equalised crops to the range of a well-exposed photograph.
        feats = self.backbone(0.45 + 0.22 * inputs)
        with torch.autocast(inputs.device.type, enabled=False):
            return self.head(feats)

    def infer(self, inputs: Tensor) -> Estimate:
        found = self._regress(inputs)
        # The distance of a two-dimensional Laplace error follows a gamma distribution of shape 2.
        reach = 2 * _SCORED_ERROR / found.spread
        p_right, presence = found.logits.sigmoid().unbind(dim=1)
        return Estimate(
            (found.points + 1) * (self.input_size / 2) - 0.5,
            1 - (1 + reach) * (-reach).exp(),
            found.joints,
            p_right,
            presence,
            found.joints * found.joints.new_tensor([1, 1, -1]),
        )

    def loss(self, inputs: Tensor, data_samples: Sequence[PoseDataSample]) -> dict[str, Tensor]:
        self.check_crops(data_samples)
        labels, found = gather_labels(data_samples, inputs.device), self._regress(inputs)
        with torch.autocast(inputs.device.type, enabled=False):
            return self._losses(found, labels)

    def _losses(self, found: Regression, labels: dict[str, Tensor]) -> dict[str, Tensor]:
        true = (labels['keypoints'] + 0.5) * (2 / self.input_size) - 1
        visible, side = labels['keypoints_visible'], labels['hand_side']
        first, final = (_distance(points, true) for points in (found.first, found.points))
        # Joints that cannot be placed well count for less, so that they do not drown the rest.
        trust = (_USUAL_ERROR / found.spread.detach()).sqrt()
        surprise = final.detach() / found.spread + found.spread.log()

        joints = from_canonical(labels['canonical'], labels['rotation'], (side == 1).float())
        # One bone is a noisy unit, so most of the loss is taken at the scale that fits best.
        scale = found.joints.detach().norm(dim=(1, 2)) / joints.norm(dim=(1, 2)).clamp(min=1e-3)
        error_3d = _distance(found.joints / scale[:, None, None].clamp(0.5, 2), joints)
        error_3d = error_3d + 0.2 * _distance(found.joints, joints)

        targets = torch.stack([(side == 1).float(), labels['has_hand']], dim=1)
        errors = functional.binary_cross_entropy_with_logits(
            found.logits, targets, reduction='none'
        )
        return dict(
            loss_2d=10 * weighted_mean(trust * (final + 0.5 * first), visible),
            loss_scores=0.1 * weighted_mean(surprise - np.log(_USUAL_ERROR), visible),
            loss_3d=1.5 * weighted_mean(error_3d, labels['lifting_weights']),
            loss_side=0.3 * weighted_mean(errors[:, 0], (side >= 0).float()),
            loss_presence=0.6 * errors[:, 1].mean(),
        )


def _distance(points: Tensor, others: Tensor) -> Tensor:
    """The Euclidean distance, with a finite gradient at zero."""
    return ((points - others).square().sum(dim=-1) + 1e-6).sqrt()
