"""Draws the light: one lamp that casts shadows, and broad ones for the rest of the room.

A lamp is a row of six: the direction to it, and its colour. The room's frame has y downwards, as
a level camera's does.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from mmhandlift.synth.chance import log_uniform, pick
from mmhandlift.synth.library import read_probe
from mmhandlift.synth.shadows import NUM_LAMPS
from mmhandlift.synth.vectors import direction, turn

# The corners of a tetrahedron, one of them overhead.
_ROOM = (
    np.array([(0, -3, 0), (8**0.5, 1, 0), (-(2**0.5), 1, 6**0.5), (-(2**0.5), 1, -(6**0.5))]) / 3
)
_TO_CAMERA = np.array([0.0, 0.0, -1.0])


def sample_lamps(
    rng: np.random.Generator, probes: Sequence[Path], room_to_camera: np.ndarray
) -> np.ndarray:
    """The lamps in the camera's frame, exposed as a camera roughly would."""
    if probes and rng.random() < 0.6:
        lamps = _probe_lamps(pick(rng, probes)).copy()
        lamps[:, :3] = lamps[:, :3] @ (room_to_camera @ turn((0, rng.uniform(0, math.tau), 0))).T
    else:
        lamps = np.empty((NUM_LAMPS, 6))
        lamps[0, :3] = direction(rng.standard_normal(3) + 0.9 * (_TO_CAMERA - room_to_camera[:, 1]))
        lamps[1:, :3] = _ROOM @ (room_to_camera @ turn(rng.standard_normal(3) * (0.4, 3, 0.4))).T
        warmth = rng.normal(0, 0.14, (NUM_LAMPS, 1)) * (-1, 0, 0.8)
        lamps[:, 3:] = np.exp(rng.normal(0, 0.6, (NUM_LAMPS, 1)) + warmth)
        lamps[0, 3:] *= log_uniform(rng, 0.7, 7)
    if rng.random() < 0.2:
        # A screen, a flash or a window behind the camera leaves little shading to see.
        lamps[0, :3] = direction(_TO_CAMERA + 0.3 * rng.standard_normal(3))
    facing = lamps[:, :3] @ _TO_CAMERA
    reach = ((facing + 1) / 2) ** 2
    reach[0] = max(0.7 * facing[0] + 0.3, 0.2)
    metered = reach @ lamps[:, 3:] + 1e-9
    # White balance takes out most of the light's colour, but never all.
    cast = (metered / metered.mean()) ** rng.uniform(0.1, 0.6)
    lamps[:, 3:] *= cast / metered * math.exp(rng.normal(-0.12, 0.33))
    return lamps


@lru_cache(maxsize=1024)
def _probe_lamps(path: Path) -> np.ndarray:
    """Reduce a panorama to its brightest patch, and to four lamps that share the remainder."""
    probe = cv2.resize(read_probe(path), (64, 32), interpolation=cv2.INTER_AREA)
    down, around = (np.mgrid[:32, :64].reshape(2, -1) + 0.5) * math.pi / 32
    rays = np.column_stack(
        [np.sin(down) * np.sin(around), -np.cos(down), np.sin(down) * np.cos(around)]
    )
    light = probe.reshape(-1, 3) * np.sin(down)[:, None]
    patches = rays @ rays.T > math.cos(math.radians(30))
    key = patches[(patches * light.sum(axis=1)).sum(axis=1).argmax()]
    groups = np.where(key, 0, 1 + (rays @ _ROOM.T).argmax(axis=1))
    members = [groups == group for group in range(NUM_LAMPS)]
    # A broad lamp spreads its light over 4/3 as much of a sphere as a small one.
    return np.array(
        [
            (
                *direction((light[own].sum(axis=1) + 1e-9) @ rays[own]),
                *light[own].sum(axis=0) * (0.75 if index else 1),
            )
            for index, own in enumerate(members)
        ]
    )
