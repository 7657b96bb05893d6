"""Rendered clips at 30 frames a second whose truth is known, with a camera's noise on them."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from mmhandlift.skeleton import SIDES
from mmhandlift.synth import Placement, Renderer, Scene

SIZE = (480, 360)
NOISE_LEVELS = 4.0


@cache
def _renderer() -> Renderer:
    return Renderer(occluders=False, faults=False)


def _film(seed: int, sides: Sequence[str], paths_mm: np.ndarray) -> list[Scene]:
    """Draw hands along ``(frames, hands, 3)`` paths, each in a pose and a tilt of its own."""
    rng = np.random.default_rng(seed)
    poses = [_renderer().sample_pose((seed, index)) for index in range(len(sides))]
    tilts = Rotation.from_rotvec(rng.normal(0, 0.2, (len(sides), 3))).as_matrix()
    return [
        _renderer().render_hands(
            list(map(Placement, poses, sides, places, tilts, strict=True)), seed, SIZE
        )
        for places in paths_mm
    ]


def crossing(seed: int) -> list[Scene]:
    """One hand passes in front of another, in a second. In every second clip they share a side."""
    paths = np.linspace([(-160, 10, 520), (190, -15, 630)], [(160, 10, 520), (-190, -15, 630)], 30)
    return _film(seed, ['right', SIDES[seed % 2]], paths)


def leaving(seed: int) -> list[Scene]:
    """One hand stays, while another leaves by the right edge."""
    paths = np.linspace([(-130, 0, 550), (110, 0, 550)], [(-130, 0, 550), (560, 0, 550)], 24)
    return _film(seed, ['right', 'left'], paths)


def still(seed: int) -> list[Scene]:
    """Three seconds of a hand that does not move."""
    return _film(seed, [SIDES[seed % 2]], np.array([[(0, 0, 480)]])) * 90


def fast(seed: int) -> list[Scene]:
    """A hand waves 240 mm to and fro, one and a half times a second."""
    across = 120 * np.cos(2 * np.pi * np.arange(20) / 20)
    return _film(seed, [SIDES[seed % 2]], np.array([[(x, 0, 520)] for x in across])) * 2


def noisy(scenes: Sequence[Scene]) -> list[np.ndarray]:
    """The pictures, each with its own Gaussian noise of `NOISE_LEVELS` in 255."""
    rng = np.random.default_rng(0)
    noises = (NOISE_LEVELS * rng.standard_normal(s.image.shape, np.float32) for s in scenes)
    return [cv2.add(s.image, n, dtype=cv2.CV_8U) for s, n in zip(scenes, noises, strict=True)]
