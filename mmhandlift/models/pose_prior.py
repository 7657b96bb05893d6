"""The lifter: Zimmermann and Brox's PosePrior network. N is the batch, J the joints."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any

import numpy as np
import roma
import torch
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from mmpose.registry import MODELS
from mmpose.structures import PoseDataSample
from torch import Tensor, nn
from torch.nn import functional

from mmhandlift.errors import InputError
from mmhandlift.geometry import from_canonical
from mmhandlift.models.losses import weighted_mean
from mmhandlift.models.peaks import draw_heatmaps, recrop
from mmhandlift.models.samples import gather_labels, instances_3d, to_numpy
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
    """Lifts 2D joints to a canonical 3D shape and a viewpoint. The layers are the paper's.

    It serves as the ``lifter`` of a `HandPoseEstimator`, or as the head of MMPose's ``PoseLifter``.

    Args:
        pose_convs: The width of each pair of convolutions in the stream for the shape.
        pose_hidden: That stream's hidden fully connected layers.
        view_convs: The same, in the stream for the viewpoint. With no convolutions in either
            stream, they read the joints' coordinates instead of maps.
        view_hidden: That stream's hidden fully connected layers.
        maps: ``'drawn'`` draws heatmaps from the joints, in the paper's crop of them, so that
            labels and any 2D head's joints look alike. ``'network'`` is the paper's data path: the
            2D network's own heatmaps, averaged down.
        map_size: The edge of the heatmaps.
        sigma: The width of the drawn Gaussians, in cells.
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
        maps: str = 'drawn',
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
        if maps not in ('drawn', 'network'):
            raise InputError(f"maps is 'drawn' or 'network', not {maps!r}.")
        self.reads_2d_maps = maps == 'network'
        if self.reads_2d_maps:
            if views or not pose_convs:
                raise InputError("A lifter with maps='network' needs convolutions, and no views.")
            # Both kinds have the same layers. This keeps one from loading the other's weights.
            self.register_buffer('network_maps', torch.ones(()))
        self.reads_maps, self.map_size, self.sigma = bool(pose_convs), map_size, sigma
        self.direct, self.rotation, self.image_channels = direct, rotation, image_channels
        self.views = Views(**views) if views else None
        self.joint_loss_weight, self.loss_weight = joint_loss_weight, loss_weight
        shared = map_size, 2 + image_channels, residual
        self.pose = _Stream(pose_convs, pose_hidden, 3 * NUM_JOINTS, *shared)
        if not direct:
            self.view = _Stream(view_convs, view_hidden, _ROTATION_SIZES[rotation], *shared)

    def forward(
        self,
        keypoints: Tensor,
        is_right: Tensor,
        image_features: Tensor | None = None,
        maps: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """Lift (N, J, 2) joints, on any scale, given (N,) zeros for left hands and ones for right.

        With ``maps='network'`` it reads the (N, J, H, W) `maps` in place of the joints.

        Returns:
            (N, J, 3) ``joints`` in the crop's frame and in bone lengths. Unless it is direct, also
            the ``canonical`` joints and the (N, 3, 3) ``rotation`` that they are made of.
        """
        seen = self._inputs(keypoints, maps)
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

    def _inputs(self, keypoints: Tensor, maps: Tensor | None) -> Tensor:
        if not self.reads_maps:
            return recrop(keypoints)
        if not self.reads_2d_maps:
            maps = draw_heatmaps(recrop(keypoints), self.map_size, self.sigma)
        elif maps is None:
            raise InputError("A lifter with maps='network' needs a 2D network before it.")
        else:
            maps = functional.avg_pool2d(maps, int(maps.shape[3]) // self.map_size)
        return maps.contiguous(memory_format=torch.channels_last)

    def lift(self, *args: Any, **kwargs: Any) -> Tensor:
        """(N, J, 3) joints from the palm, for the arguments of `forward`."""
        joints = self(*args, **kwargs)['joints']
        return joints - joints[:, PALM, None]

    def predict(
        self, feats: Tensor, batch_data_samples: Sequence[PoseDataSample], test_cfg: Any = None
    ) -> list[InstanceData]:
        """For ``PoseLifter``, whose ``keypoints`` are 3D: mm from the palm of an average hand."""
        if test_cfg and test_cfg.get('flip_test'):
            raise InputError('PosePriorHead has no flip_test in a PoseLifter.')
        is_right = gather_labels(batch_data_samples, feats.device)['hand_side'] == 1
        lifted = to_numpy(self.lift(feats, is_right.float()))
        found = list(map(instances_3d, batch_data_samples, lifted, strict=True))
        for each in found:
            each.keypoints, each.keypoint_scores = each.keypoints_3d, np.ones((1, NUM_JOINTS))
        return found

    def loss(
        self, feats: Tensor, batch_data_samples: Sequence[PoseDataSample], train_cfg: Any = None
    ) -> dict[str, Tensor]:
        """For ``PoseLifter``, whose backbone must hand on the (N, J, 2) joints as they are."""
        return self.losses(feats, gather_labels(batch_data_samples, feats.device))

    def losses(
        self,
        keypoints: Tensor,
        labels: dict[str, Tensor],
        image_features: Tensor | None = None,
        maps: Tensor | None = None,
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
        lifted = self(true['keypoints'], true['is_right'], image_features, maps)
        squared = ['joints'] if self.direct else ['canonical', 'rotation']
        errors = {name: (lifted[name] - true[name]).square() for name in squared}
        if self.joint_loss_weight:
            distances = (lifted['joints'] - true['joints']).norm(dim=-1)
            errors['distance'] = self.joint_loss_weight * distances
        return {
            f'loss_{name}': self.loss_weight * weighted_mean(error, true['lifting_weights'])
            for name, error in errors.items()
        }
