"""What a real camera does to a picture. Nothing here moves a point, so labels stay exact."""

import math
from functools import cache

import cv2
import numpy as np

from mmhandlift.synth.chance import log_uniform

_LEVELS = np.arange(256) / 255
_NOISE_PX = 512
_DIMMEST = 34


def augment_camera(
    rng: np.random.Generator, image: np.ndarray, hand_px: float, level: float
) -> np.ndarray:
    """Blur, dim or burn out, add noise and compress, but never until a hand is lost.

    Args:
        rng: The source of every choice.
        image: BGR bytes.
        hand_px: How many pixels the smallest hand spans.
        level: The hands' mean brightness, from 0 to 255.
    """
    small, smeared, soft, dim, noisy, smoothed, sharp, packed, grey = rng.random(9)
    size = image.shape[1::-1]
    shrunk = small < 0.35 and hand_px > 30
    if shrunk:
        # A hand that is far away reaches a network enlarged, with all its faults.
        share = log_uniform(rng, max(30 / hand_px, 0.2), 1)
        hand_px *= share
        fewer = [max(round(side * share), 1) for side in size]
        image = cv2.GaussianBlur(image, (0, 0), 0.4 / share)
        image = cv2.resize(image, fewer)
    if smeared < 0.12:
        image = motion_blur(rng, image, min(hand_px * rng.uniform(0.02, 0.1), 14))
    elif soft < 0.55:
        image = cv2.GaussianBlur(
            image, (0, 0), 0.35 + min(hand_px, 200) * 0.011 * rng.random() ** 2
        )
    gain = log_uniform(rng, 0.25, 0.8) if dim < 0.16 else math.exp(rng.normal(0, 0.07))
    if dim > 0.93:
        gain = min(log_uniform(rng, 1.2, 2), 235 / max(level, 1))
    gain = max(gain, min(_DIMMEST / max(level, 1), 2))
    image = cv2.LUT(image, _tone_curve(rng, gain, level))
    if grey < 0.3:
        colourless = 1.0 if grey < 0.015 else rng.uniform(-0.3, 0.45)
        image = cv2.transform(image, np.eye(3) * (1 - colourless) + colourless / 3)
    if noisy < 0.65:
        sigma = log_uniform(rng, 0.8, 8) * math.sqrt(gain)
        image = cv2.addWeighted(image, 1, _noise(rng, image.shape), sigma / 32, -4 * sigma)
    if smoothed < 0.15 and hand_px > 45:
        image = cv2.medianBlur(image, 3)
    if sharp < 0.15:
        amount = rng.uniform(0.3, 1.3)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (5, 5), 0), -amount, 0)
    if packed < 0.5:
        quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60 if hand_px < 50 else 30, 96))
        image = np.asarray(cv2.imdecode(cv2.imencode('.jpg', image, quality)[1], cv2.IMREAD_COLOR))
    return cv2.resize(image, size) if shrunk else image


def motion_blur(rng: np.random.Generator, image: np.ndarray, length_px: float) -> np.ndarray:
    """Smear in any direction, and equally both ways, so that the labels stay in the middle."""
    angle, reach = rng.uniform(0, math.pi), math.ceil(length_px / 2)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    along, across = (
        x * math.cos(angle) + y * math.sin(angle),
        y * math.cos(angle) - x * math.sin(angle),
    )
    weights = np.clip(length_px / 2 + 0.5 - abs(along), 0, 1) * np.clip(1 - abs(across), 0, 1)
    return cv2.filter2D(image, -1, weights / weights.sum())


def _tone_curve(rng: np.random.Generator, gain: float, level: float) -> np.ndarray:
    gamma, contrast, haze, *balance = rng.standard_normal(6).tolist()
    curve = _LEVELS ** math.exp(0.13 * gamma)
    curve += (0.3 * contrast + 0.1) * curve * (1 - curve) * (2 * curve - 1)
    if rng.random() < 0.2 and gain * level < 150:
        # A phone's tone mapping lifts the middle, and flattens what is light.
        curve = 1 - (1 - curve.clip(0, 1)) ** rng.uniform(1.2, 2.2)
    black = max(0.035 * haze, 0)
    gains = [[255 * gain * (1 + 0.025 * tint) for tint in balance]]
    return cv2.convertScaleAbs((curve * (1 - black) + black)[:, None] @ gains)[:, None]


def _noise(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Bytes of mean 128 and deviation 32, cut from a sheet because fresh ones are slow."""
    sheet = _noise_sheet(math.ceil(max(shape) / _NOISE_PX + 0.25) * _NOISE_PX)
    y, x = (rng.integers(len(sheet) - side) for side in shape[:2])
    return sheet[y : y + shape[0], x : x + shape[1]]


@cache
def _noise_sheet(side: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    grey, colour = (rng.standard_normal((side, side, depth), np.float32) for depth in (1, 3))
    return np.clip(128.5 + 32 * (0.8 * grey + 0.6 * colour), 0, 255).astype(np.uint8)
