"""Finds the nearest triangle at each sample of a picture or a shadow map."""

import math
from typing import NamedTuple

import numpy as np

from mmhandlift.synth.vectors import kernel, row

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
    def empty(cls, width: int, height: int) -> 'Samples':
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


@kernel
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
        area = (cx - ax) * (by - ay) - (bx - ax) * (cy - ay)
        if area <= 1e-9 or min(az, bz, cz) <= 0:
            continue
        x1, x2 = max(math.ceil(min(ax, bx, cx)), 0), min(math.floor(max(ax, bx, cx)) + 1, width)
        y1, y2 = max(math.ceil(min(ay, by, cy)), 0), min(math.floor(max(ay, by, cy)) + 1, height)
        if x1 >= x2 or y1 >= y2:
            continue
        box_x1, box_y1 = min(box_x1, x1), min(box_y1, y1)
        box_x2, box_y2 = max(box_x2, x2), max(box_y2, y2)
        owner, bit = mesh << FACE_BITS | face, hand_bits[face_hand[face]]
        inverse = 1 / area
        b_dx, c_dx = (ay - cy) * inverse, (by - ay) * inverse
        b_dy, c_dy = (cx - ax) * inverse, (ax - bx) * inverse
        for y in range(y1, y2):
            b_row, c_row = b_dy * (y - ay) - b_dx * ax, c_dy * (y - ay) - c_dx * ax
            entered = False
            # Unsigned indices spare each access the check for a negative one.
            line = np.uint64(y)
            for x in range(np.uint64(x1), np.uint64(x2)):
                b, c = b_row + b_dx * np.int64(x), c_row + c_dx * np.int64(x)
                if min(b, c, 1 - b - c) < -1e-7:
                    if entered:
                        break
                    continue
                entered = True
                silhouettes[line, x] |= bit
                z = az + b * (bz - az) + c * (cz - az)
                if z > nearness[line, x]:
                    nearness[line, x], owners[line, x] = z, owner
    return box_x1, box_y1, box_x2, box_y2
