"""Finds the nearest triangle at each sample of a picture or a shadow map."""

import math
from typing import NamedTuple

import numpy as np

from mmhandlift.synth.vectors import Vec, kernel, lean_kernel, row

#: Triangles that come nearer to the camera than this are left out.
NEAR_MM = 25.0
#: A sample holds its mesh's number above this many bits, and its triangle's below.
FACE_BITS = 16


class Samples(NamedTuple):
    """``(H, W)`` buffers.

    Attributes:
        nearness: Larger for what is nearer, and linear across a triangle. 0 where nothing is.
        faces: The nearest triangle, or -1.
        silhouettes: A bit for each hand that covers the sample, in front or not.
    """

    nearness: np.ndarray
    faces: np.ndarray
    silhouettes: np.ndarray

    @classmethod
    def empty(cls, width: int, height: int) -> Samples:
        shape = height, width
        return cls(
            np.zeros(shape, np.float32), np.full(shape, -1, np.int32), np.zeros(shape, np.uint16)
        )


@kernel
def to_screen(vertices: np.ndarray, matrix: np.ndarray, perspective: bool) -> np.ndarray:
    """``(V, 3)`` x, y and nearness through a 3x4 matrix. Nearness is 0 too close to the camera."""
    screen = np.empty((len(vertices), 3), np.float32)
    for vertex in range(len(vertices)):
        x, y, z = row(vertices, vertex, 0)
        u = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3]
        v = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3]
        w = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3]
        if perspective:
            w = 1 / w if w > NEAR_MM else 0.0
            u, v = u * w, v * w
        screen[vertex, 0], screen[vertex, 1], screen[vertex, 2] = u, v, w
    return screen


@lean_kernel
def _edge(x1: float, y1: float, x2: float, y2: float) -> Vec:
    """The least and the greatest x that an edge allows where y is 0, and their slope."""
    rise = y2 - y1
    slope = (x2 - x1) / rise if abs(rise) > 1e-6 else 0.0
    x = x1 - slope * y1
    # Neighbouring triangles overlap by a hair, so rounding leaves no gap between them.
    return x - 1e-4 if rise > 1e-6 else -1e18, x + 1e-4 if rise < -1e-6 else 1e18, slope


@lean_kernel
def rasterise(
    screen: np.ndarray,
    faces: np.ndarray,
    face_hand: np.ndarray,
    hand_bits: np.ndarray,
    mesh: int,
    samples: Samples,
) -> tuple[int, int, int, int]:
    """Draw the triangles that face the viewer. Returns the box touched, as x1, y1, x2, y2.

    A triangle sets ``hand_bits[face_hand[triangle]]`` in the silhouettes.
    """
    nearness, owners, silhouettes = samples
    height, width = nearness.shape
    box_x1, box_y1, box_x2, box_y2 = width, height, 0, 0
    for face in range(len(faces)):
        ax, ay, az = row(screen, faces[face, 0], 0)
        bx, by, bz = row(screen, faces[face, 1], 0)
        cx, cy, cz = row(screen, faces[face, 2], 0)
        left, right, top, bottom = (
            min(ax, bx, cx),
            max(ax, bx, cx),
            min(ay, by, cy),
            max(ay, by, cy),
        )
        if max(-right, -bottom, left - width + 1, top - height + 1) > 0:
            continue
        area = (cx - ax) * (by - ay) - (bx - ax) * (cy - ay)
        if min(area - 1e-9, az, bz, cz) <= 0:
            continue
        left, right = max(left, 0.0), min(right, width - 1.0)
        y1, y2 = math.ceil(max(top, 0.0)), int(min(bottom, height - 1.0)) + 1
        box_x1, box_y1 = min(box_x1, int(left)), min(box_y1, y1)
        box_x2, box_y2 = max(box_x2, int(right) + 1), max(box_y2, y2)
        owner, bit = mesh << FACE_BITS | face, hand_bits[face_hand[face]]
        z_dx = ((bz - az) * (ay - cy) + (cz - az) * (by - ay)) / area
        z_dy = ((bz - az) * (cx - ax) + (cz - az) * (ax - bx)) / area
        ab, bc, ca = _edge(ax, ay, bx, by), _edge(bx, by, cx, cy), _edge(cx, cy, ax, ay)
        for y in range(y1, y2):
            first = max(left, ab[0] + ab[2] * y, bc[0] + bc[2] * y, ca[0] + ca[2] * y)
            last = min(right, ab[1] + ab[2] * y, bc[1] + bc[2] * y, ca[1] + ca[2] * y)
            line, x = np.uint64(y), math.ceil(first)
            z_start = az + z_dy * (y - ay) - z_dx * ax
            while x <= last:
                at, z = np.uint64(x), z_start + z_dx * x
                silhouettes[line, at] |= bit
                # Choosing, and not branching, since the outcome cannot be predicted.
                nearer = z > nearness[line, at]
                owners[line, at] = owner if nearer else owners[line, at]
                nearness[line, at] = max(np.float32(z), nearness[line, at])
                x += 1
    return box_x1, box_y1, box_x2, box_y2
