"""What keeps light from a surface: shadow maps for the main lamp, and capsules for the room."""

import math
from typing import NamedTuple

import numpy as np

from mmhandlift.synth.vectors import Vec, clamp, dot, kernel, lean_kernel, row, scale

NUM_LAMPS = 5
# A sunflower's spiral covers a disc evenly with few points.
_TAPS = np.array([(math.cos(2.4 * i), math.sin(2.4 * i)) for i in range(6)])
_TAPS *= np.sqrt((np.arange(6)[:, None] + 0.5) / 6)


class Light(NamedTuple):
    """The light in the camera's frame.

    Attributes:
        lamps: ``(NUM_LAMPS, 6)`` directions and colours of distant lamps. The first casts shadows.
        to_shadows: ``(3 * M, 4)`` matrices from the camera's frame to each shadow map.
        shadows: ``(M, S, S)`` nearness to the first lamp, in mm.
        softness: The penumbra's radius, in texels of a shadow map.
    """

    lamps: np.ndarray
    to_shadows: np.ndarray
    shadows: np.ndarray
    softness: float


@kernel
def occlude(
    vertices: np.ndarray,
    normals: np.ndarray,
    chosen: np.ndarray,
    capsules: np.ndarray,
    openness: np.ndarray,
) -> None:
    """Lower the openness of the chosen vertices by the sky that each capsule takes from them."""
    count = len(chosen)
    # One array a coordinate lets the compiler work on eight vertices at once.
    x, y, z = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    i, j, k = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    seen = np.ones(count, np.float32)
    for n in range(count):
        x[n], y[n], z[n] = row(vertices, chosen[n], 0)
        i[n], j[n], k[n] = row(normals, chosen[n], 0)
    zero, one = np.float32(0), np.float32(1)
    for c in range(len(capsules)):
        ax, ay, az, radius = capsules[c, 0], capsules[c, 1], capsules[c, 2], capsules[c, 6]
        ux, uy, uz = capsules[c, 3] - ax, capsules[c, 4] - ay, capsules[c, 5] - az
        squared = ux * ux + uy * uy + uz * uz + one
        inverse, area = one / squared, radius * (radius + np.float32(0.45) * np.sqrt(squared))
        for n in range(count):
            dx, dy, dz = ax - x[n], ay - y[n], az - z[n]
            along = min(max(-(dx * ux + dy * uy + dz * uz) * inverse, zero), one)
            dx, dy, dz = dx + along * ux, dy + along * uy, dz + along * uz
            far = dx * dx + dy * dy + dz * dz + one
            facing = max((dx * i[n] + dy * j[n] + dz * k[n]) / np.sqrt(far), zero)
            seen[n] *= one - facing * area / (
                far + np.float32(0.75) * area + radius * radius / np.float32(4)
            )
    for n in range(count):
        openness[chosen[n]] *= seen[n]


@lean_kernel
def sunlit(light: Light, point: Vec, spread: float) -> float:
    """The share of the first lamp that reaches a point, with a penumbra `spread` times as wide."""
    matrices, shadows = light.to_shadows, light.shadows
    radius, size, lit = light.softness * spread, shadows.shape[1], 1.0
    for index in range(len(shadows)):
        x = dot(row(matrices, 3 * index, 0), point) + matrices[3 * index, 3] + 0.5
        y = dot(row(matrices, 3 * index + 1, 0), point) + matrices[3 * index + 1, 3] + 0.5
        if min(x, y) <= radius or max(x, y) >= size - radius:
            continue
        z = dot(row(matrices, 3 * index + 2, 0), point) + matrices[3 * index + 2, 3]
        # An empty texel holds 0, and a slope must not shade itself across the penumbra.
        z = max(z, 0.0) + 1.5 * radius
        blocked = 0.0
        for tap in range(len(_TAPS)):
            u, v = np.uint32(x + radius * _TAPS[tap, 0]), np.uint32(y + radius * _TAPS[tap, 1])
            caster = shadows[index, v, u]
            blocked += clamp((caster - z) / 8)
        # An arm's shadow fades out where the map ends.
        edge = clamp((min(x, y, size - x, size - y) - radius) * 8 / size)
        lit *= 1 - edge * blocked / len(_TAPS)
    return lit


@lean_kernel
def light_wall(light: Light, to_rays: np.ndarray, depth_mm: float, lit: np.ndarray) -> None:
    """Fill in how much of the first lamp reaches each pixel of a wall that faces the camera."""
    height, width = lit.shape
    for y in range(height):
        for x in range(width):
            pixel = float(x), float(y), 1.0
            ray = dot(row(to_rays, 0, 0), pixel), dot(row(to_rays, 1, 0), pixel), 1.0
            lit[y, x] = sunlit(light, scale(ray, depth_mm), 2.0)
