"""Vectors and quaternions as tuples, which compiled loops keep in registers.

Numba's cache does not notice a change here from another file: delete `__pycache__` after one.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numba
import numpy as np
from numba import float64

Vec = tuple[float, float, float]
#: x, y, z, w.
Quat = tuple[float, float, float, float]
Index = int | np.integer
_OPTIONS: dict[str, Any] = {'cache': True, 'nogil': True, 'fastmath': True, 'error_model': 'numpy'}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function on first use, and keep the result on disk."""
    return numba.njit(**_OPTIONS)(function)


def lean_kernel[F: Callable[..., Any]](function: F) -> F:
    """As `kernel`, for a function that allocates nothing. It is merged into its callers.

    Numba counts references with atomic operations, which would double the cost of a pixel.
    """
    options: dict[str, Any] = _OPTIONS | {
        '_nrt': False,
        'forceinline': True,
        'no_cfunc_wrapper': True,
    }
    return numba.njit(**options)(function)


@lean_kernel
def row(array: np.ndarray, index: Index, start: int) -> Vec:
    """Three successive values of an array's row."""
    # An unsigned index spares each access the check for a negative one.
    at = np.uint64(index)
    return float64(array[at, start]), float64(array[at, start + 1]), float64(array[at, start + 2])


@lean_kernel
def put(array: np.ndarray, index: int, a: Vec) -> None:
    at = np.uint64(index)
    array[at, 0], array[at, 1], array[at, 2] = a


@lean_kernel
def add(a: Vec, b: Vec, times: float) -> Vec:
    """``a + b * times``."""
    return a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times


@lean_kernel
def sub(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@lean_kernel
def scale(a: Vec, times: float) -> Vec:
    return a[0] * times, a[1] * times, a[2] * times


@lean_kernel
def multiply(a: Vec, b: Vec) -> Vec:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@lean_kernel
def mix(a: Vec, b: Vec, share: float) -> Vec:
    return add(a, sub(b, a), share)


@lean_kernel
def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@lean_kernel
def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@lean_kernel
def unit(a: Vec) -> Vec:
    return scale(a, 1 / math.sqrt(dot(a, a) + 1e-18))


@lean_kernel
def clamp(value: float) -> float:
    """Limit to [0, 1]."""
    return min(max(value, 0.0), 1.0)


@lean_kernel
def rotate(q: Quat, a: Vec) -> Vec:
    axis = q[0], q[1], q[2]
    return add(a, cross(axis, add(cross(axis, a), a, q[3])), 2.0)


@lean_kernel
def compose(p: Quat, q: Quat) -> Quat:
    """The rotation by `q` and then by `p`."""
    a, b = (p[0], p[1], p[2]), (q[0], q[1], q[2])
    x, y, z = add(add(cross(a, b), b, p[3]), a, q[3])
    return x, y, z, p[3] * q[3] - dot(a, b)


def direction(vector: np.ndarray) -> np.ndarray:
    """A ``(3,)`` vector scaled to length 1."""
    return vector / math.sqrt(vector @ vector + 1e-18)


def frame_along(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The rotation whose third column lies along `z`, and whose second is nearest to `y`."""
    z = direction(z)
    y = direction(y - (y @ z) * z)
    x = y[1] * z[2] - y[2] * z[1], y[2] * z[0] - y[0] * z[2], y[0] * z[1] - y[1] * z[0]
    return np.array([x, y, z]).T


def turn(rotation_vector: Sequence[float] | np.ndarray) -> np.ndarray:
    """The matrix of a rotation vector in radians."""
    return cv2.Rodrigues(np.asarray(rotation_vector, np.float64))[0]


def any_rotation(rng: np.random.Generator) -> np.ndarray:
    """A rotation drawn evenly from all of them."""
    return frame_along(*rng.standard_normal((2, 3)))
