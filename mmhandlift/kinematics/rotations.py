"""Rotations over any batch shape. SciPy has these, but importing it would slow the first result.

Quaternions are x, y, z, w.
"""

import numpy as np

# Row k is the flattened matrix that takes the cross product with axis k.
_SKEW = np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2).reshape(3, 9)


def skew(vectors: np.ndarray) -> np.ndarray:
    """The ``(..., 3, 3)`` matrices that take the cross product of each vector with another."""
    return (vectors @ _SKEW).reshape(*vectors.shape, 3)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1; a zero vector stays zero."""
    return vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True) + 1e-30)


def _products_to_matrix() -> np.ndarray:
    """The ``(16, 9)`` map from a unit quaternion's outer product with itself to its matrix."""
    eye, table = np.eye(3), np.zeros((4, 4, 3, 3))
    table[:3, :3] = np.einsum('ai,bj->abij', eye, eye) + np.einsum('aj,bi->abij', eye, eye)
    table[:3, :3] -= np.einsum('ab,ij->abij', eye, eye)
    table[:3, 3] = table[3, :3] = skew(eye)
    table[3, 3] = eye
    return table.reshape(16, 9)


_TO_MATRIX, _EYE = _products_to_matrix(), np.eye(4).ravel()


def quaternion_to_matrix(quaternions: np.ndarray) -> np.ndarray:
    """From ``(..., 4)`` unit quaternions to ``(..., 3, 3)`` matrices."""
    batch = quaternions.shape[:-1]
    products = quaternions[..., :, None] * quaternions[..., None, :]
    return (products.reshape(*batch, 16) @ _TO_MATRIX).reshape(*batch, 3, 3)


def matrix_to_quaternion(matrices: np.ndarray) -> np.ndarray:
    """The inverse of `quaternion_to_matrix`, with w not negative."""
    # Each row of the outer product is a multiple of the quaternion, and the longest is the surest.
    products = matrices.reshape(-1, 9) @ _TO_MATRIX.T + _EYE
    rows = products.reshape(-1, 4, 4)[np.arange(len(products)), products[:, ::5].argmax(axis=1)]
    return unit(rows * np.copysign(1, rows[:, 3:])).reshape(*matrices.shape[:-2], 4)


def frames_along(y: np.ndarray, near_x: np.ndarray) -> np.ndarray:
    """Rotations whose y axes lie along `y`, with their x axes as near to `near_x` as they can."""
    crossing = skew(y := unit(y))
    z = unit(-(crossing @ near_x[..., None])[..., 0])
    return np.stack([(crossing @ z[..., None])[..., 0], y, z], axis=-1)
