"""Draws what lies behind everything."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from mmhandlift.crop import Crop
from mmhandlift.synth import patterns
from mmhandlift.synth.chance import log_uniform, pick
from mmhandlift.synth.library import read_background


def sample_backdrop(
    rng: np.random.Generator, files: Sequence[Path], size: tuple[int, int], roll: float
) -> np.ndarray:
    """A picture of this width and height, for a camera rolled clockwise by `roll` radians."""
    kind = rng.random()
    if kind < 0.13:
        image = _wall(rng, size)
    else:
        if files and kind > 0.25:
            source = read_background(pick(rng, files))
        else:
            source = patterns.made_up_background(int(rng.integers(patterns.NUM_BACKGROUNDS)))
        image = cv2.transform(_window(rng, source, size, roll), _recolouring(rng))
    if rng.random() < 0.2:
        patterns.scatter_shapes(rng, image, int(rng.integers(1, 6)))
    if rng.random() < 0.25:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 2.2))
    return image


def _wall(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    colour = patterns.any_colour(rng)
    colour += (0.9 - colour) * rng.random()
    patches = colour * 255 * rng.normal(1, 0.07, (3, 3, 1))
    return cv2.resize(np.clip(patches, 0, 255).astype(np.uint8), size)


def _window(
    rng: np.random.Generator, source: np.ndarray, size: tuple[int, int], roll: float
) -> np.ndarray:
    height, width = source.shape[:2]
    longest = max(size)
    # Much more than the output's own size would alias, and much less is a blur.
    most = min(1.8 * longest, 1.3 * min(width, height))
    side = log_uniform(rng, min(0.45 * longest, 0.6 * most), most)
    x, y = rng.uniform(0, width), height * rng.beta(2.5, 2.5)
    mirrored = bool(rng.random() < 0.5)
    matrix = Crop(x, y, side, -roll if mirrored else roll, mirrored).matrix(longest)[:2]
    matrix[:, 2] -= (longest - np.array(size)) / 2
    return cv2.warpAffine(source, matrix, size, borderMode=cv2.BORDER_REFLECT)


def _recolouring(rng: np.random.Generator) -> np.ndarray:
    """A colour matrix that makes a few pictures look like many."""
    kind = rng.random()
    matrix = np.eye(3)[rng.permutation(3)] if kind < 0.2 else np.eye(3)
    matrix = matrix + (1 / 3 - matrix) * rng.uniform(-0.3, 0.6)
    matrix *= np.exp(rng.normal(0, 0.07, (3, 1))) * math.exp(rng.normal(0, 0.25))
    if kind < 0.9:
        return np.column_stack([matrix, np.zeros(3)])
    # Wood, cardboard and other people's skin are what a hand is hardest to see against.
    tone = patterns.skin_tone(rng)
    return np.column_stack([np.outer(tone, np.full(3, 0.3)), 130 * tone])
