"""One hand in one picture, as arrays in STB order."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

_MIN_SIZE_PX = 1.0
# Most training crops hold a hand, so presence is optimistic. On held-out pictures, this power of it
# tells hands from false ones better than it does itself.
_PRESENCE_POWER = 4
# A size is the longer edge of the box round a hand's joints. Two results whose joints are closer
# than this on average, in sizes, are one hand.
_SAME_HAND_DISTANCE = 0.2
# So are two of which one's joints are this close to any of the other's, as when one hand is read in
# two ways, unless they are a clear left and a clear right, as clasped hands are.
_SAME_PLACE_DISTANCE = 0.1
# The mean joint score from which a hand is clear.
_CLEAR_JOINT_SCORE = 0.65


@dataclass(frozen=True, eq=False)
class Hand:
    """What the pose network saw, in the picture's frame.

    Attributes:
        keypoints_px: ``(21, 2)``.
        scores: ``(21,)``.
        joints: ``(21, 3)`` from the palm along the camera's axes, in reference bones.
        mirror_joints: What `joints` would be were the hand of the other handedness.
        p_right: The probability that it looks like a right hand.
        presence: The probability that it is a hand at all.
        detector_score: The score of the ROI that led to it.
        given_box: The user's box, if there was one.
        track_id: Its identity in a video.
    """

    keypoints_px: np.ndarray
    scores: np.ndarray
    joints: np.ndarray
    mirror_joints: np.ndarray
    p_right: float
    presence: float
    detector_score: float
    given_box: np.ndarray | None = None
    track_id: int | None = None

    @property
    def is_right(self) -> bool:
        """The handedness that `joints` are for."""
        return self.p_right > 0.5

    @property
    def confidence(self) -> float:
        """How sure both networks are that this is a hand. Users see it as ``bbox_score``."""
        return self.detector_score * self.presence**_PRESENCE_POWER

    @cached_property
    def joint_score(self) -> float:
        """The mean of `scores`."""
        return float(self.scores.sum()) / len(self.scores)

    @property
    def is_clear(self) -> bool:
        """Whether the joints' own scores vouch for it."""
        return self.joint_score >= _CLEAR_JOINT_SCORE

    @cached_property
    def centre_px(self) -> np.ndarray:
        """The mean of `keypoints_px`."""
        return self.keypoints_px.sum(axis=0) / len(self.keypoints_px)

    @cached_property
    def box(self) -> np.ndarray:
        """x1, y1, x2, y2 round the joints."""
        return np.concatenate([self.keypoints_px.min(axis=0), self.keypoints_px.max(axis=0)])

    @cached_property
    def size_px(self) -> float:
        """The longer edge of `box`."""
        return max(*(self.box[2:] - self.box[:2]).tolist(), _MIN_SIZE_PX)

    def distance(self, other: Hand) -> float:
        """The mean distance between two hands' joints, in sizes of the larger."""
        apart_px = np.linalg.norm(self.keypoints_px - other.keypoints_px, axis=-1).mean()
        return float(apart_px) / max(self.size_px, other.size_px)

    def duplicates(self, other: Hand) -> bool:
        """Whether two results are of one hand. Boxes cannot tell: touching hands share theirs."""
        if self.distance(other) < _SAME_HAND_DISTANCE:
            return True
        if self.is_clear and other.is_clear and self.is_right != other.is_right:
            return False
        apart_px = np.linalg.norm(self.keypoints_px[:, None] - other.keypoints_px, axis=-1)
        nearest_px = min(apart_px.min(axis=0).mean(), apart_px.min(axis=1).mean())
        return bool(nearest_px < _SAME_PLACE_DISTANCE * max(self.size_px, other.size_px))

    def with_handedness(self, p_right: float) -> Hand:
        """The same result, given better knowledge of which hand it is."""
        if (p_right > 0.5) == self.is_right:
            return replace(self, p_right=p_right)
        return replace(self, joints=self.mirror_joints, mirror_joints=self.joints, p_right=p_right)
