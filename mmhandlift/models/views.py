"""3D rotation augmentation for the lifter, a batch at a time. N is the batch, J the joints."""

import math
from dataclasses import dataclass

import roma
import torch
from torch import Tensor

from mmhandlift.geometry import from_canonical
from mmhandlift.models.peaks import recrop

# In bone lengths. It keeps every joint before the camera, even if labels are relative to the hand.
_NEAREST_PALM = 6.0


@dataclass(frozen=True)
class Views:
    """Turns hands about their palms and projects them again.

    A copy costs a thousandth of a sample from a data loader, which is what limits a small lifter.

    Attributes:
        count: How many copies each hand gets.
        turn_deg: The standard deviation of their turn about each axis.
        noise: The most noise that their 2D joints get, as a share of the crop. Each copy draws its
            own standard deviation, from 0 up to this.
    """

    count: int
    turn_deg: float = 20.0
    noise: float = 0.03

    def added_to(self, hands: dict[str, Tensor]) -> dict[str, Tensor]:
        """N hands' ``keypoints``, ``is_right`` and codec labels, followed by their copies'."""
        names = ('canonical', 'rotation', 'palm', 'is_right', 'lifting_weights')
        copies = {name: torch.cat([hands[name]] * self.count) for name in names}
        palm = copies['palm']
        turns = roma.rotvec_to_rotmat(math.radians(self.turn_deg) * torch.randn_like(palm))
        copies['rotation'] = turns @ copies['rotation']
        palm[:, 2].clamp_(min=_NEAREST_PALM)
        joints = from_canonical(copies['canonical'], copies['rotation'], copies['is_right'])
        joints = joints + palm[:, None]
        keypoints = recrop(joints[..., :2] / joints[..., 2:].clamp(min=1))
        spread = 2 * self.noise * torch.rand_like(keypoints[:, :1, :1])
        copies['keypoints'] = keypoints + spread * torch.randn_like(keypoints)
        return {name: torch.cat([hands[name], more]) for name, more in copies.items()}
