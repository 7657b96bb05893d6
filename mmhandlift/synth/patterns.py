"""Procedural textures: tiles for cloth and objects, mottled skin, and cluttered backgrounds."""

import colorsys
from functools import cache

import cv2
import numpy as np

from mmhandlift.synth.chance import log_uniform, pick

#: The first tiles have fixed uses, and cloth takes any from `PLAIN` on.
EYE, HAIR, PLAIN = range(3)
NUM_TILES = 40
NUM_BACKGROUNDS = 128
_TILE_PX = 128
# From the palest skin to the darkest, as BGR.
_SKIN_TONES = np.array(
    [(184, 194, 226), (152, 172, 216), (128, 156, 204), (92, 122, 172), (68, 90, 134), (50, 62, 90)]
)
_TONE_SPREAD = np.array([0.045, 0.018, 0.012])


def skin_tone(rng: np.random.Generator) -> np.ndarray:
    """A colour of skin in [0, 1], from pink to olive and from pale to dark."""
    whole, part = divmod(rng.beta(1, 1.25) * (len(_SKIN_TONES) - 1), 1)
    paler, darker = _SKIN_TONES[int(whole)], _SKIN_TONES[int(whole) + 1]
    return (paler + (darker - paler) * part) * (1 + rng.standard_normal(3) * _TONE_SPREAD) / 255


def any_colour(rng: np.random.Generator) -> np.ndarray:
    """A colour in [0, 1] such as things have: often dull, and sometimes that of skin."""
    kind, hue, saturation, value = rng.random(4).tolist()
    if kind < 0.12:
        return skin_tone(rng)
    return np.array(colorsys.hsv_to_rgb(hue, 0.9 * saturation**2, 0.08 + 0.9 * value))


@cache
def tiles() -> np.ndarray:
    """The patterns of `shading.Material`."""
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:_TILE_PX, :_TILE_PX] / _TILE_PX
    radius, blank = np.hypot(x - 0.5, y - 0.5), np.zeros_like(x)
    strands = _noise(rng, (6, 64))
    made = [(radius < 0.19, radius < 0.07, blank + 1), (strands, blank, 0.5 + 0.5 * strands)]
    for index in range(PLAIN, NUM_TILES):
        count, width = rng.integers(2, 9), rng.uniform(0.15, 0.6)
        across, down = (x * count) % 1, (y * count) % 1
        layers = (
            (blank, blank),
            (0.3 * _noise(rng, (64, 64)), blank),
            (across < width, blank),
            (down < width, down > 0.9),
            ((across < width) / 2 + (down < width) / 2, np.maximum(across, down) > 0.9),
            (np.hypot(across - 0.5, down - 0.5) < width / 1.5, blank),
            (_noise(rng, (8, 8)) > 0.55, _noise(rng, (12, 12)) > 0.7),
            (_noise(rng, (3, 24)), blank),
        )[(index - PLAIN) % 8]
        folds = _noise(rng, pick(rng, ((3, 8), (8, 3), (4, 4))))
        made.append((*layers, 1 - rng.uniform(0.1, 0.3) * folds - 0.1 * _noise(rng, (64, 64))))
    return np.ascontiguousarray((np.array(made) * 255).astype(np.uint8).transpose(0, 2, 3, 1))


@cache
def mottled_skin() -> np.ndarray:
    """A grey texture, a little blotched, for a skin tone to tint."""
    rng = np.random.default_rng(0)
    size = 1024
    blotches = _noise(rng, (70, 70), size)[..., None] * (14, 16, 5)
    grain = _noise(rng, (400, 400), size)[..., None] * 12
    return (215 - blotches - grain).astype(np.uint8)


@cache
def bumps() -> np.ndarray:
    """``(V, 3)`` noise, for more vertices than any mesh has."""
    return np.random.default_rng(0).standard_normal((2**15, 3), np.float32)


@cache
def made_up_background(index: int) -> np.ndarray:
    """One of `NUM_BACKGROUNDS` pictures of overlapping things at every scale."""
    rng = np.random.default_rng(index)
    size = 384
    corners = np.array([any_colour(rng) for _ in range(4)]).reshape(2, 2, 3)
    image = cv2.resize(np.clip(corners * 255, 0, 255).astype(np.uint8), (size, size))
    scatter_shapes(rng, image, int(log_uniform(rng, 8, 300)))
    shade = 1 - rng.uniform(0, 0.6) * _noise(rng, (5, 5), size)
    shade *= 1 - rng.uniform(0, 0.35) * _noise(rng, tuple(rng.integers(8, 160, 2)), size)
    if index % 2:
        return (image * shade[..., None]).astype(np.uint8)
    # Hair, fur, folds and leaves run in curved ridges, as fingers do.
    for across in rng.integers((12, 40), (60, 200)):
        ridges = _noise(rng, (int(rng.integers(3, 12)), across), size)
        shade *= 1.15 - rng.uniform(0, 0.7) * ridges * _noise(rng, (3, 3), size) ** 0.5
    image = cv2.convertScaleAbs(image * shade[..., None])
    bends = np.dstack([_noise(rng, (index % 7 + 2,) * 2, size) for _ in 'xy']) * rng.uniform(20, 90)
    places = (bends + np.dstack(np.meshgrid(range(size), range(size)))).astype(np.float32)
    return cv2.remap(image, places[..., 0], places[..., 1], 1, borderMode=cv2.BORDER_REFLECT)


def scatter_shapes(rng: np.random.Generator, image: np.ndarray, count: int) -> None:
    """Paint boxes, ellipses, bars and lettering on an image, the largest first."""
    height, width = image.shape[:2]
    for reach in np.sort(0.02 * 25 ** rng.random(count))[::-1] * max(width, height):
        colour = (any_colour(rng) * 255).tolist()
        kind, x, y, aspect, angle = rng.random(5)
        box = (x * width, y * height), (2 * reach, 2 * reach * aspect**2 + 1), 180 * angle
        if kind < 0.25:
            cv2.ellipse(image, box, colour, -1, cv2.LINE_AA)
        elif kind < 0.33:
            text = ''.join(map(chr, rng.integers(48, 123, 6)))
            origin = int(x * width), int(y * height)
            cv2.putText(
                image, text, origin, 0, reach / 60, colour, int(reach / 25) + 1, cv2.LINE_AA
            )
        else:
            # Most edges in a room are level or upright.
            corners = cv2.boxPoints((*box[:2], box[2] if kind < 0.55 else 90 * round(angle)))
            cv2.fillConvexPoly(image, corners.astype(np.int32), colour, cv2.LINE_AA)


def _noise(rng: np.random.Generator, cells: tuple[int, ...], size: int = _TILE_PX) -> np.ndarray:
    """Smooth noise in [0, 1] that repeats, with this many rows and columns of bumps."""
    y, x = np.mgrid[:size, :size].astype(np.float32) / size
    coarse = rng.random(cells, np.float32)
    smooth = cv2.remap(
        coarse, x * int(cells[1]), y * int(cells[0]), cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP
    )
    return np.clip(smooth, 0, 1)
