"""The lifter: Zimmermann and Brox's PosePrior network. N is the batch, J the joints."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import roma
import torch
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

from mmhandlift.errors import InputError
from mmhandlift.geometry import from_canonical
from mmhandlift.models.losses import weighted_mean
from mmhandlift.models.peaks import draw_heatmaps, recrop
from mmhandlift.models.views import Views
from mmhandlift.skeleton import NUM_JOINTS, PALM

_ROTATION_SIZES = {'axis_angle': 3, '6d': 6}


class _Residual(nn.Module):
    """Adds to its input, and at first adds nothing."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.into, self.back = nn.Linear(width, inner), nn.Linear(inner, width)
        nn.init.zeros_(self.back.weight)

    def forward(self, values: Tensor) -> Tensor:
        return values + self.back(functional.silu(self.into(self.norm(values))))


class _Stream(nn.Module):
    """Pairs of convolutions, then what else is known, then fully connected layers."""

    def __init__(
        self,
        convs: Sequence[int],
        hidden: Sequence[int],
        outputs: int,
        map_size: int,
        known: int,
        residual: bool,
    ) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, width in pairwise([NUM_JOINTS, *convs]):
            layers += [nn.Conv2d(before, width, 3, padding=1), nn.LeakyReLU(inplace=True)]
            layers += [nn.Conv2d(width, width, 3, 2, padding=1), nn.LeakyReLU(inplace=True)]
        self.convs = nn.Sequential(*layers, nn.Flatten())
        inputs = known + (convs[-1] * (map_size >> len(convs)) ** 2 if convs else 2 * NUM_JOINTS)
        if residual:
            layers = [nn.Linear(inputs, hidden[0]), *(_Residual(hidden[0], n) for n in hidden[1:])]
        else:
            layers = []
            for before, width in pairwise([inputs, *hidden]):
                layers += [nn.Linear(before, width), nn.LeakyReLU(inplace=True)]
        self.hidden = nn.Sequential(*layers)
        self.out = nn.Linear(hidden[0 if residual else -1], outputs)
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
        direct: The paper's rival: the first stream alone, which gives the joints as they are seen.
        residual: Make each hidden layer after a stream's first a residual block.
        rotation: ``'axis_angle'``, or the continuous ``'6d'``.
        image_channels: The length of a vector of image features to read as well.
        views: Arguments of `Views`, to learn from turned copies of each hand as well.
        joint_loss_weight: Adds the mean distance between lifted and true joints to the loss.
        loss_weight: Scales its losses against those of the 2D half, when both train at once.
    """

    def __init__(
        self,
        pose_convs: Sequence[int] = (32, 64, 128),
        pose_hidden: Sequence[int] = (512, 512),
        view_convs: Sequence[int] = (64, 128, 256),
        view_hidden: Sequence[int] = (256, 128),
        map_size: int = 32,
        sigma: float = 2.2,
        direct: bool = False,
        residual: bool = False,
        rotation: str = 'axis_angle',
        image_channels: int = 0,
        views: Mapping[str, Any] | None = None,
        joint_loss_weight: float = 0.0,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__()
        if rotation not in _ROTATION_SIZES:
            raise InputError(f"rotation is 'axis_angle' or '6d', not {rotation!r}.")
        if not direct and bool(pose_convs) != bool(view_convs):
            raise InputError('pose_convs and view_convs must both be empty, or neither.')
        self.reads_maps, self.map_size, self.sigma = bool(pose_convs), map_size, sigma
        self.direct, self.rotation, self.image_channels = direct, rotation, image_channels
        self.views = Views(**views) if views else None
        self.joint_loss_weight, self.loss_weight = joint_loss_weight, loss_weight
        shared = map_size, 2 + image_channels, residual
        self.pose = _Stream(pose_convs, pose_hidden, 3 * NUM_JOINTS, *shared)
        if not direct:
            self.view = _Stream(view_convs, view_hidden, _ROTATION_SIZES[rotation], *shared)

    def forward(
        self, keypoints: Tensor, is_right: Tensor, image_features: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Lift (N, J, 2) joints, on any scale, given (N,) zeros for left hands and ones for right.

        Returns:
            (N, J, 3) ``joints`` in the crop's frame and in bone lengths. Unless it is direct, also
            the ``canonical`` joints and the (N, 3, 3) ``rotation`` that they are made of.
        """
        seen = recrop(keypoints)
        if self.reads_maps:
            seen = draw_heatmaps(seen, self.map_size, self.sigma)
            seen = seen.contiguous(memory_format=torch.channels_last)
        known = torch.stack([1 - is_right, is_right], dim=1)
        if image_features is None:
            known = functional.pad(known, (0, self.image_channels))
        elif self.image_channels:
            known = torch.cat([known, image_features], dim=1)
        device = keypoints.device.type
        # Half precision would round coordinates by more than a good lifter's error.
        with nullcontext() if self.reads_maps else torch.autocast(device, enabled=False):
            pose = self.pose(seen, known).reshape(-1, NUM_JOINTS, 3)
            if self.direct:
                return dict(joints=pose)
            view = self.view(seen, known)
        with torch.autocast(device, enabled=False):
            if self.rotation == '6d':
                rotation = roma.special_gramschmidt(view.reshape(-1, 3, 2), epsilon=1e-6)
            else:
                rotation = roma.rotvec_to_rotmat(view)
            joints = from_canonical(pose, rotation, is_right)
        return dict(joints=joints, canonical=pose, rotation=rotation)

    def predict(
        self, keypoints: Tensor, is_right: Tensor, image_features: Tensor | None = None
    ) -> Tensor:
        """(N, J, 3) joints from the palm, in the crop's frame and in bone lengths."""
        joints = self(keypoints, is_right, image_features)['joints']
        return joints - joints[:, PALM, None]

    def loss(
        self, keypoints: Tensor, labels: dict[str, Tensor], image_features: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Mean squared errors of what its streams give, over the hands that have 3D labels."""
        is_right = (labels['hand_side'] == 1).float()
        with torch.autocast(keypoints.device.type, enabled=False):
            true = dict(labels, keypoints=keypoints, is_right=is_right)
            if self.views:
                true = self.views.added_to(true)
            true['joints'] = from_canonical(true['canonical'], true['rotation'], true['is_right'])
        if image_features is not None:  # a turned copy has no picture
            copies = len(true['joints']) - len(image_features)
            image_features = functional.pad(image_features, (0, 0, 0, copies))
        lifted = self(true['keypoints'], true['is_right'], image_features)
        squared = ['joints'] if self.direct else ['canonical', 'rotation']
        errors = {name: (lifted[name] - true[name]).square() for name in squared}
        if self.joint_loss_weight:
            distances = (lifted['joints'] - true['joints']).norm(dim=-1)
            errors['distance'] = self.joint_loss_weight * distances
        return {
            f'loss_{name}': self.loss_weight * weighted_mean(error, true['lifting_weights'])
            for name, error in errors.items()
        }
