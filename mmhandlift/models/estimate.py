"""What a model says of N crops, each with J joints."""

from typing import NamedTuple

import torch
from torch import Tensor

# Two readings of a joint that are closer than this, as a share of the crop, are of the same peak.
_SAME_PEAK = 0.05


class Estimate(NamedTuple):
    """The outputs of a pose network, in the order of its exported graph.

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

    def joints_for(self, is_right: Tensor) -> Tensor:
        """The 3D joints, given (N,) booleans that say which hands are right ones."""
        agrees = (self.right > 0.5) == is_right
        return torch.where(agrees[:, None, None], self.joints, self.mirror_joints)

    def with_mirror_image(self, other: Estimate, size: int) -> Estimate:
        """Average with the estimate for the same crops, `size` pixels wide, flipped left to right.

        As when heatmaps are averaged, a joint with two distant peaks takes the higher one.
        """
        flip = self.joints.new_tensor([-1, 1, 1])
        keypoints = other.keypoints * flip[:2] + flip.new_tensor([size - 1, 0])
        same = (keypoints - self.keypoints).norm(dim=2) < _SAME_PEAK * size
        share = torch.where(same, 0.5, (1 + (other.scores - self.scores).sign()) / 2)[..., None]
        right = (self.right + 1 - other.right) / 2
        joints, mirror_joints = (
            (self.joints_for(is_right) + flip * other.joints_for(~is_right)) / 2
            for is_right in (right > 0.5, right <= 0.5)
        )
        return Estimate(
            self.keypoints + share * (keypoints - self.keypoints),
            (self.scores + other.scores) / 2,
            joints,
            right,
            (self.presence + other.presence) / 2,
            mirror_joints,
        )
