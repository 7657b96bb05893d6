"""Tells a left hand from a right one, and a hand from none. N is the batch, J the joints."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from mmcv.cnn import ConvModule
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

from mmhandlift.models.losses import weighted_mean
from mmhandlift.models.peaks import recrop, sample_at
from mmhandlift.skeleton import NUM_JOINTS


@MODELS.register_module()
class HandSideHead(BaseModule):
    """Sums up the crop in one vector, and reads side and presence from it.

    The 2D joints of a left palm are those of a right hand's back, so it needs the picture: pooled
    over the crop, and sampled at each joint. The lifter may read the same vector for depth.

    Args:
        in_channels: The channels of the first feature map, which is pooled.
        joint_channels: The channels of the map that is sampled.
        joint_map: Which map that is. There may be only one.
        convs: The widths of stride-2 convolutions to run before pooling.
        channels: The length of the vector.
        presence: Whether training shows it crops with no hand. If not, presence is always 1.
        loss_weight: Scales its losses against the heatmaps', with which it shares the backbone.
    """

    _PER_JOINT = 12

    def __init__(
        self,
        in_channels: int,
        joint_channels: int,
        joint_map: int = -1,
        convs: Sequence[int] = (),
        channels: int = 256,
        presence: bool = False,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.joint_map, self.presence, self.loss_weight = joint_map, presence, loss_weight
        widths = [in_channels, *convs]
        self.convs = nn.Sequential(
            *(ConvModule(a, b, 3, 2, 1, norm_cfg=dict(type='BN')) for a, b in pairwise(widths))
        )
        # Joints that share a cell each need their own reading of it.
        readings = torch.randn(NUM_JOINTS, joint_channels, self._PER_JOINT)
        self.at_joints = nn.Parameter(readings / joint_channels**0.5)
        self.summary = nn.Sequential(
            nn.Linear(widths[-1] + NUM_JOINTS * (self._PER_JOINT + 3), channels),
            nn.LayerNorm(channels),
            nn.ReLU(),
        )
        self.out = nn.Linear(channels, 2)

    def forward(
        self, feats: Sequence[Tensor], unit_keypoints: Tensor, scores: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Read feature maps, with (N, J, 2) joints that span -1 to 1 and their (N, J) scores.

        Returns:
            (N, 2) logits for a right hand and for any hand, and the (N, channels) vector.
        """
        sampled = sample_at(feats[self.joint_map], unit_keypoints).transpose(0, 1) @ self.at_joints
        joints = [sampled.transpose(0, 1), recrop(unit_keypoints), scores[..., None]]
        pooled = self.convs(feats[0]).mean(dim=(2, 3))
        vector = self.summary(torch.cat([pooled, torch.cat(joints, dim=2).flatten(1)], dim=1))
        return self.out(vector).float(), vector

    def predict(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The (N,) probabilities of a right hand, and of any hand."""
        right, present = logits.sigmoid().unbind(dim=1)
        return right, present if self.presence else torch.ones_like(present)

    def loss(self, logits: Tensor, labels: dict[str, Tensor]) -> dict[str, Tensor]:
        side = labels['hand_side']
        targets = torch.stack([(side == 1).float(), labels['has_hand']], dim=1)
        errors = self.loss_weight * functional.binary_cross_entropy_with_logits(
            logits, targets, reduction='none'
        )
        losses = dict(loss_side=weighted_mean(errors[:, 0], (side >= 0).float()))
        if self.presence:
            losses['loss_presence'] = errors[:, 1].mean()
        return losses
