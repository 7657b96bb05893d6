"""The square that a network sees. Training, scoring, rendering and inference all cut it here."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from mmhandlift.geometry import camera_matrix, invert, rotation_to_axis
from mmhandlift.skeleton import MIDDLE_MCP, PALM

#: The paper's margin round the joints.
MARGIN = 1.25
# A box is centred on the hand's extent and the paper's crop on a knuckle, which makes it wider.
_BOX_MARGIN = 1.5
_MIN_SIZE_PX = 8.0


@dataclass(frozen=True)
class Crop:
    """A square of the picture, which may be turned and mirrored.

    Attributes:
        x: Its centre, in picture pixels.
        y: Its centre, in picture pixels.
        size: The length of its edge, in picture pixels.
        angle: How far its axes are turned clockwise from the picture's, in radians.
        mirrored: Whether its x axis is then reversed, which turns a left hand into a right one.
        intrinsics: The picture's camera, if the crop is `aimed`.
    """

    x: float
    y: float
    size: float
    angle: float = 0.0
    mirrored: bool = False
    intrinsics: np.ndarray | None = field(default=None, compare=False)

    @classmethod
    def around_joints(
        cls, keypoints_px: np.ndarray, visible: np.ndarray | None = None, angle: float = 0.0
    ) -> Crop:
        """The paper's crop: the least square on the middle MCP that holds the joints, times 1.25.

        Without a visible middle MCP, the crop goes round the box of the joints that are visible.
        """
        if visible is not None and not visible[MIDDLE_MCP]:
            return cls.around_box(joint_boxes(keypoints_px, visible), angle)
        seen = keypoints_px if visible is None else keypoints_px[visible]
        x, y = keypoints_px[MIDDLE_MCP]
        reach = np.abs((seen - (x, y)) @ cls(x, y, 1, angle).axes[:2, :2].T).max()
        return cls(float(x), float(y), max(2 * MARGIN * float(reach), _MIN_SIZE_PX), angle)

    @classmethod
    def around_box(cls, box: np.ndarray, angle: float = 0.0) -> Crop:
        """The best guess at the paper's crop from a hand's x1, y1, x2, y2."""
        x1, y1, x2, y2 = map(float, box)
        size = max(_BOX_MARGIN * max(x2 - x1, y2 - y1), _MIN_SIZE_PX)
        return cls((x1 + x2) / 2, (y1 + y2) / 2, size, angle)

    def aimed(self, intrinsics: np.ndarray | None) -> Crop:
        """The same crop, as a virtual camera sees it that has turned to face its centre.

        A hand then looks the same wherever it is in the picture, and whatever the lens. A camera
        that is not known, as None or NaN, leaves the crop as it is.
        """
        known = intrinsics is not None and np.isfinite(intrinsics).all()
        return replace(self, intrinsics=intrinsics) if known else self

    @cached_property
    def axes(self) -> np.ndarray:
        """The orthogonal 3x3 matrix from the camera's axes to the crop's.

        Rows of 3D points go into the crop's frame as ``points @ axes.T`` and back as
        ``points @ axes``.
        """
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        flip = -1 if self.mirrored else 1
        turn = np.array([[flip * cos, flip * sin, 0], [-sin, cos, 0], [0, 0, 1]])
        if self.intrinsics is None:
            return turn
        return turn @ rotation_to_axis(invert(self.intrinsics) @ (self.x, self.y, 1))

    @cached_property
    def _centring(self) -> np.ndarray:
        """The homography from picture pixels to the crop's axes, on the picture's scale."""
        if self.intrinsics is None:
            return self.axes @ camera_matrix(1, 1, -self.x, -self.y)
        to_rays = self.axes @ invert(self.intrinsics)
        # With this focal length, the scale across the line to the picture's centre stays as it was.
        focal = self.intrinsics[0, 0] * (to_rays[2] @ (self.x, self.y, 1))
        return camera_matrix(focal, focal, 0, 0) @ to_rays

    def matrix(self, pixels: int) -> np.ndarray:
        """The 3x3 homography from picture pixels to those of a cut that is `pixels` wide."""
        scale, centre = pixels / self.size, (pixels - 1) / 2
        return camera_matrix(scale, scale, centre, centre) @ self._centring

    def to_crop(self, points_px: np.ndarray, pixels: int) -> np.ndarray:
        """Map ``(..., 2)`` picture pixels to crop pixels."""
        return _map(points_px, self.matrix(pixels))

    def to_picture(self, points_crop: np.ndarray, pixels: int) -> np.ndarray:
        """Map ``(..., 2)`` crop pixels back to picture pixels."""
        return _map(points_crop, invert(self.matrix(pixels)))

    def cut(self, image: np.ndarray, pixels: int) -> np.ndarray:
        """Cut a square that is `pixels` wide from an image, black where the crop leaves it.

        A crop that shrinks the picture is sampled finer and averaged, so it does not alias, at a
        cost that does not grow with the picture.
        """
        # A bilinear sample spans two pixels, so a grid half as fine as the picture misses none.
        shrink = self.size / pixels
        halvings = 0 if shrink < 1.5 else 1 if shrink < 4 else 2
        fine = pixels << halvings
        if self.intrinsics is None:
            warped = cv2.warpAffine(image, self.matrix(fine)[:2], (fine, fine))
        else:
            warped = cv2.warpPerspective(image, self.matrix(fine), (fine, fine))
        return halved(warped, halvings)


def halved(image: np.ndarray, times: int) -> np.ndarray:
    """Halve a picture so many times, by averaging. OpenCV is slow at that for any other factor."""
    for _ in range(times):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image


def _map(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def joint_boxes(keypoints_px: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """The ``(..., 4)`` boxes x1, y1, x2, y2 round the visible ones of ``(..., J, 2)`` joints."""
    low = keypoints_px.min(axis=-2, where=visible[..., None], initial=np.inf)
    high = keypoints_px.max(axis=-2, where=visible[..., None], initial=-np.inf)
    return np.concatenate([low, high], axis=-1)


def box_gaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """How far ``(N, 4)`` boxes are from one, along x or y. It is negative where they overlap."""
    return np.maximum(boxes[:, :2] - box[2:], box[:2] - boxes[:, 2:]).max(axis=1)


def upright_angle(keypoints_px: np.ndarray) -> float:
    """The crop angle at which the hand points up, from its palm to its middle MCP."""
    dx, dy = keypoints_px[MIDDLE_MCP] - keypoints_px[PALM]
    return math.atan2(dx, -dy)


@dataclass(frozen=True)
class Framing:
    """How crops are placed on labelled hands. The defaults give the paper's crop exactly.

    Attributes:
        upright: Turn the crop so that the hand points up.
        shift: Standard deviation of the centre, as a share of the size.
        zoom: Standard deviation of the logarithm of the size.
        turn_deg: Standard deviation of the angle.
        mirror: The share of crops that are mirrored.
        boxed: The share of crops that go round the hand's box at any angle, as a first pass from
            a detector's box does.
    """

    upright: bool = False
    shift: float = 0.0
    zoom: float = 0.0
    turn_deg: float = 0.0
    mirror: float = 0.0
    boxed: float = 0.0

    def __call__(
        self, keypoints_px: np.ndarray, visible: np.ndarray, rng: np.random.Generator
    ) -> Crop:
        """Draw a crop for ``(21, 2)`` joints, of which at least one is visible."""
        dx, dy, zoom, turn = np.clip(rng.standard_normal(4), -2.5, 2.5)
        angle = math.radians(self.turn_deg) * turn
        if rng.random() < self.boxed:
            turned = Crop(0, 0, 1, rng.uniform(-math.pi, math.pi))
            box = Crop.around_box(joint_boxes(keypoints_px @ turned.axes[:2, :2].T, visible))
            x, y = np.array([box.x, box.y]) @ turned.axes[:2, :2]
            crop = Crop(x, y, box.size, turned.angle)
        else:
            if self.upright and visible[PALM] and visible[MIDDLE_MCP]:
                angle += upright_angle(keypoints_px)
            crop = Crop.around_joints(keypoints_px, visible, angle)
        return Crop(
            crop.x + self.shift * crop.size * dx,
            crop.y + self.shift * crop.size * dy,
            crop.size * math.exp(self.zoom * zoom),
            crop.angle,
            bool(rng.random() < self.mirror),
        )
