"""Cameras and the canonical frame, as pure functions over any batch shape.

Camera coordinates have x right, y down and z away from the camera. In pixels, (0, 0) is the centre
of the top left pixel. J is the number of joints.
"""

from typing import Any

import cv2
import numpy as np

from mmhandlift.skeleton import LITTLE_MCP, MIDDLE_MCP, PALM, bone_length

# A bone or an axis shorter than this share of the hand has no usable direction.
_DEGENERATE = 1e-6


def camera_matrix(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    """The 3x3 intrinsic matrix of a pinhole camera."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], dtype=np.float64)


def invert(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a camera matrix or a homography.

    NumPy's wakes OpenBLAS's threads even for a 3x3 matrix, and they then spin on every other core.
    """
    return cv2.invert(np.asarray(matrix, np.float64))[1]


def project(points_cam: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """Project ``(..., J, 3)`` camera points through ``(..., 3, 3)`` intrinsics to pixels."""
    rays = points_cam @ intrinsics.swapaxes(-1, -2)
    return rays[..., :2] / rays[..., 2:]


def to_rays(points_px: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """The ``(..., 3)`` points at a depth of 1 that one camera projects to these pixels."""
    inverse = invert(intrinsics)
    return points_px @ inverse[:, :2].T + inverse[:, 2]


def rotation_to_axis(ray: np.ndarray) -> np.ndarray:
    """The least rotation that takes a ray ahead of the camera onto its optical axis."""
    x, y, z = (ray / np.linalg.norm(ray)).tolist()
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, -x], [-k * x * y, 1 - k * y * y, -y], [x, y, z]])


def in_picture(points_px: np.ndarray, width: int, height: int, margin_px: float = 0) -> np.ndarray:
    """Which of ``(..., 2)`` points fall on a pixel of the picture, or this near. NaN does not."""
    half = np.array([width, height]) / 2
    return (np.abs(points_px + 0.5 - half) <= half + margin_px).all(axis=-1)


def normalise(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre ``(..., 21, 3)`` joints on the palm, and divide by the reference bone's length.

    Returns:
        The normalised joints and the ``(...)`` lengths. Where the bone has collapsed, the length
        is the hand's extent instead (or 1 for a single point), so the result stays bounded.
    """
    relative = joints - joints[..., PALM, None, :]
    extent = np.linalg.norm(relative, axis=-1).max(axis=-1)
    length = bone_length(relative)
    length = np.where(length > _DEGENERATE * extent, length, np.where(extent > 0, extent, 1))
    return relative / length[..., None, None], length


def to_canonical(normalised: np.ndarray, is_right: Any) -> tuple[np.ndarray, np.ndarray]:
    """Split normalised ``(..., 21, 3)`` joints into a shape and a viewpoint.

    The canonical frame has the middle MCP on negative y, and the little MCP at z = 0 and positive
    x. Building its axes directly equals the paper's three successive rotations, without their
    singular angles. Right hands then have z negated, so both hands share one shape.

    Returns:
        The canonical joints, and the ``(..., 3, 3)`` rotation from that frame to the camera's.
    """
    y = _direction(-normalised[..., MIDDLE_MCP, :], fallback=np.array([0.0, 1.0, 0.0]))
    least_parallel = np.eye(3)[np.abs(y).argmin(axis=-1)]
    any_z = np.cross(least_parallel, y)
    z = _direction(np.cross(normalised[..., LITTLE_MCP, :], y), fallback=any_z)
    rotation = np.stack([np.cross(y, z), y, z], axis=-1)
    canonical = normalised @ rotation
    canonical[..., 2] *= np.where(is_right, -1, 1)[..., None]
    return canonical, rotation


def from_canonical(canonical: Any, rotation: Any, is_right: Any) -> Any:
    """Undo `to_canonical`. It takes NumPy arrays or tensors; `is_right` holds zeros and ones."""
    along_z = canonical[..., 2:] * rotation[..., None, :, 2]
    return canonical @ rotation.swapaxes(-1, -2) - 2 * is_right[..., None, None] * along_z


def align_similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Move ``(..., J, 3)`` points by the rotation, shift and scale that best fit `target`.

    Mirroring is not allowed, so a left hand cannot be fitted to a right one.
    """
    target_mean = target.mean(axis=-2, keepdims=True)
    centred = source - source.mean(axis=-2, keepdims=True)
    u, singular, vt = np.linalg.svd(centred.swapaxes(-1, -2) @ (target - target_mean))
    handedness = np.sign(np.linalg.det(u @ vt))
    u[..., -1] *= handedness[..., None]
    singular[..., -1] *= handedness
    spread = np.maximum((centred**2).sum(axis=(-1, -2)), np.finfo(centred.dtype).tiny)
    return (singular.sum(axis=-1) / spread)[..., None, None] * centred @ u @ vt + target_mean


def _direction(vectors: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    usable = np.linalg.norm(vectors, axis=-1, keepdims=True) > _DEGENERATE
    vectors = np.where(usable, vectors, fallback)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
