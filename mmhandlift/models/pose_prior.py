"""The lifter: Zimmermann and Brox's PosePrior network. N is the batch, J the joints."""

from collections.abc import Sequence
from itertools import pairwise

import roma
import torch
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor, nn

from mmhandlift.errors import InputError
from mmhandlift.geometry import from_canonical
from mmhandlift.models.losses import weighted_mean
from mmhandlift.models.peaks import draw_heatmaps, recrop
from mmhandlift.skeleton import NUM_JOINTS, PALM

_ROTATION_SIZES = {'axis_angle': 3, '6d': 6}


class _Stream(nn.Module):
    """Pairs of convolutions, then what else is known, then fully connected layers."""

    def __init__(
        self, convs: Sequence[int], hidden: Sequence[int], map_size: int, known: int, outputs: int
    ) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, width in pairwise([NUM_JOINTS, *convs]):
            layers += [nn.Conv2d(before, width, 3, padding=1), nn.LeakyReLU(inplace=True)]
            layers += [nn.Conv2d(width, width, 3, 2, padding=1), nn.LeakyReLU(inplace=True)]
        self.convs = nn.Sequential(*layers, nn.Flatten())
        flat = convs[-1] * (map_size >> len(convs)) ** 2 if convs else 2 * NUM_JOINTS
        layers = []
        for before, width in pairwise([flat + known, *hidden]):
            layers += [nn.Linear(before, width), nn.LeakyReLU(inplace=True)]
        self.hidden = nn.Sequential(*layers)
        self.out = nn.Linear(hidden[-1], outputs)
        for layer in (*self.convs, *self.hidden):
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.get_parameter('bias'))

    def forward(self, joints: Tensor, known: Tensor) -> Tensor:
        return self.out(self.hidden(torch.cat([self.convs(joints), known], dim=1))).float()


@MODELS.register_module()
class PosePriorHead(BaseModule):
    """Lifts 2D joints to a canonical 3D shape and a viewpoint. The defaults are the paper's.

    It draws its own heatmaps from the joints that it is given, in the paper's crop of them. Labels
    and a 2D network's peaks therefore look the same to it, in training and afterwards.

    Args:
        pose_convs: The width of each pair of convolutions in the stream for the shape.
        pose_hidden: That stream's hidden fully connected layers.
        view_convs: The same, in the stream for the viewpoint. With no convolutions in either
            stream, they read the joints' coordinates instead of maps.
        view_hidden: That stream's hidden fully connected layers.
        map_size: The side of the heatmaps.
        sigma: Their Gaussians' width, in cells.
        rotation: ``'axis_angle'``, or the continuous ``'6d'``.
        image_channels: The length of a vector of image features to read as well.
        joint_loss_weight: Adds the mean distance between lifted and true joints to the loss.
    """

    def __init__(
        self,
        pose_convs: Sequence[int] = (32, 64, 128),
        pose_hidden: Sequence[int] = (512, 512),
        view_convs: Sequence[int] = (64, 128, 256),
        view_hidden: Sequence[int] = (256, 128),
        map_size: int = 32,
        sigma: float = 2.2,
        rotation: str = 'axis_angle',
        image_channels: int = 0,
        joint_loss_weight: float = 0.0,
    ) -> None:
        super().__init__()
        if rotation not in _ROTATION_SIZES:
            raise InputError(f"rotation is 'axis_angle' or '6d', not {rotation!r}.")
        if bool(pose_convs) != bool(view_convs):
            raise InputError('pose_convs and view_convs must both be empty, or neither.')
        self.reads_maps, self.map_size, self.sigma = bool(pose_convs), map_size, sigma
        self.rotation, self.joint_loss_weight = rotation, joint_loss_weight
        self.image_channels = image_channels
        known = 2 + image_channels
        self.pose = _Stream(pose_convs, pose_hidden, map_size, known, 3 * NUM_JOINTS)
        self.view = _Stream(view_convs, view_hidden, map_size, known, _ROTATION_SIZES[rotation])

    def forward(
        self, keypoints: Tensor, is_right: Tensor, image_features: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Lift (N, J, 2) joints, on any scale, given (N,) zeros for left hands and ones for right.

        Returns:
            (N, J, 3) canonical joints, and the (N, 3, 3) rotation that turns them to the crop.
        """
        joints = recrop(keypoints)
        if self.reads_maps:
            joints = draw_heatmaps(joints, self.map_size, self.sigma)
            joints = joints.contiguous(memory_format=torch.channels_last)
        known = torch.stack([1 - is_right, is_right], dim=1)
        if self.image_channels:
            if image_features is None:
                raise InputError('A lifter with image_channels cannot work without pictures.')
            known = torch.cat([known, image_features], dim=1)
        canonical = self.pose(joints, known).reshape(-1, NUM_JOINTS, 3)
        view = self.view(joints, known)
        with torch.autocast(view.device.type, enabled=False):
            if self.rotation == '6d':
                return canonical, roma.special_gramschmidt(view.reshape(-1, 3, 2), epsilon=1e-6)
            return canonical, roma.rotvec_to_rotmat(view)

    def predict(
        self, keypoints: Tensor, is_right: Tensor, image_features: Tensor | None = None
    ) -> Tensor:
        """(N, J, 3) joints from the palm, in the crop's frame and in bone lengths."""
        canonical, rotation = self(keypoints, is_right, image_features)
        joints = from_canonical(canonical, rotation, is_right)
        return joints - joints[:, PALM, None]

    def loss(
        self, keypoints: Tensor, labels: dict[str, Tensor], image_features: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Mean squared errors of shape and rotation, over the hands that have 3D labels."""
        is_right, weights = (labels['hand_side'] == 1).float(), labels['lifting_weights']
        canonical, rotation = self(keypoints, is_right, image_features)
        losses = dict(
            loss_canonical=weighted_mean((canonical - labels['canonical']).square(), weights),
            loss_rotation=weighted_mean((rotation - labels['rotation']).square(), weights),
        )
        if self.joint_loss_weight:
            true = from_canonical(labels['canonical'], labels['rotation'], is_right)
            distances = (from_canonical(canonical, rotation, is_right) - true).norm(dim=-1)
            losses['loss_joints'] = self.joint_loss_weight * weighted_mean(distances, weights)
        return losses
