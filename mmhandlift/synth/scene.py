"""What the renderer is given and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

Seed = int | Sequence[int]


@dataclass
class Hand:
    """One hand's exact labels, in the order of `mmhandlift.skeleton`.

    Attributes:
        side: 'left' or 'right', the anatomical hand.
        joints_cam_mm: ``(21, 3)`` joints in the camera's frame.
        keypoints_px: Their ``(21, 2)`` projections.
        visible: ``(21,)`` flags for the joints inside the picture, whether covered or not.
        hidden: The share of its silhouette in the picture that other things cover.
    """

    side: str
    joints_cam_mm: np.ndarray
    keypoints_px: np.ndarray
    visible: np.ndarray
    hidden: float = 0.0


@dataclass
class Scene:
    """A picture and the truth about it.

    Attributes:
        image: ``(H, W, 3)`` BGR bytes.
        mask: ``(H, W)`` bytes: ``i + 1`` where ``hands[i]`` shows, without its forearm, else 0.
        intrinsics: The 3x3 camera matrix.
        hands: Every hand that shows.
    """

    image: np.ndarray
    mask: np.ndarray
    intrinsics: np.ndarray
    hands: list[Hand]


@dataclass
class Placement:
    """A hand to draw.

    Attributes:
        pose: Joint angles in degrees, as `Renderer.sample_pose` gives and `rig.ANGLES` names.
        side: 'left' or 'right'.
        position_mm: The palm centre in the camera's frame.
        rotation: A 3x3 rotation about the camera's axes. With none, the fingers point up and the
            palm faces the camera.
    """

    pose: np.ndarray
    side: str
    position_mm: Sequence[float] | np.ndarray
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))
