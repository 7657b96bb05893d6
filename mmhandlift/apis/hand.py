"""One hand in one picture, as arrays in STB order."""

from dataclasses import dataclass, replace

import numpy as np

from mmhandlift.apis import thresholds
from mmhandlift.crop import joint_boxes

_MIN_SIZE_PX = 1.0


@dataclass(frozen=True, eq=False)
class Hand:
    """What the pose network saw, in the picture's frame.

    Attributes:
        keypoints_px: ``(21, 2)``.
        scores: ``(21,)``.
        joints: ``(21, 3)`` from the palm along the camera's axes, in reference bones.
        mirror_joints: What `joints` would be were the hand of the other side.
        right: The probability that it looks like a right hand.
        presence: The probability that it is a hand at all.
        finder_score: The score of the box that led to it.
        given_box: The user's box, if there was one.
        track_id: Its identity in a video.
    """

    keypoints_px: np.ndarray
    scores: np.ndarray
    joints: np.ndarray
    mirror_joints: np.ndarray
    right: float
    presence: float
    finder_score: float
    given_box: np.ndarray | None = None
    track_id: int | None = None

    @property
    def is_right(self) -> bool:
        """The side that `joints` are for."""
        return self.right > 0.5

    @property
    def score(self) -> float:
        """How sure both networks are."""
        return self.finder_score * self.presence

    @property
    def evidence(self) -> float:
        """`score`, weighed by how sure the joints are."""
        return self.score * float(self.scores.mean())

    @property
    def sure(self) -> bool:
        """Whether the joints' own scores vouch for it."""
        return bool(self.scores.mean() >= thresholds.SURE_JOINT_SCORE)

    @property
    def box(self) -> np.ndarray:
        """x1, y1, x2, y2 round the joints."""
        return joint_boxes(self.keypoints_px, np.array(True))

    @property
    def size_px(self) -> float:
        """The longer side of `box`."""
        return max(float(np.ptp(self.keypoints_px, axis=0).max()), _MIN_SIZE_PX)

    def distance(self, other: 'Hand') -> float:
        """The mean distance between two hands' joints, in sizes of the larger."""
        apart_px = np.linalg.norm(self.keypoints_px - other.keypoints_px, axis=-1).mean()
        return float(apart_px) / max(self.size_px, other.size_px)

    def duplicates(self, other: 'Hand') -> bool:
        """Whether two sightings are of one hand. Boxes cannot tell: touching hands share theirs."""
        if self.distance(other) < thresholds.SAME_HAND_DISTANCE:
            return True
        if self.sure and other.sure and self.is_right != other.is_right:
            return False
        apart_px = np.linalg.norm(self.keypoints_px[:, None] - other.keypoints_px, axis=-1)
        nearest_px = min(apart_px.min(axis=0).mean(), apart_px.min(axis=1).mean())
        return bool(nearest_px < thresholds.SAME_PLACE_DISTANCE * max(self.size_px, other.size_px))

    def as_side(self, is_right: bool) -> 'Hand':
        """The same sighting, read as a hand of a side that is known."""
        if is_right == self.is_right:
            return self
        return replace(
            self, joints=self.mirror_joints, mirror_joints=self.joints, right=float(is_right)
        )
