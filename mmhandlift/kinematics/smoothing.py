"""The One-Euro filter (Casiez, Roussel and Vogel, CHI 2012): calm at rest, quick in motion.

Two changes calm a still hand and cut a moving one's lag: low speeds count by their square, and a
track starts from the mean of its first frames.
"""

import math

import numpy as np

#: The cutoff for a joint at rest. Lower is calmer, and slower to follow a drift.
REST_CUTOFF_HZ = 0.1
#: What the cutoff gains for each hand size that a fast joint moves in a second.
CUTOFF_HZ_PER_SPEED = 4.0
_SPEED_CUTOFF_HZ = 2.0
# In hand sizes a second. Speeds well under this are mostly noise.
_FAST_SPEED = 4.0
_MIN_STEP_S = 1e-4


class OneEuro:
    """Smooths ``(J, C)`` points by their real times, each joint by its own speed."""

    def __init__(self) -> None:
        self._points: np.ndarray | None = None
        self._velocity = np.zeros(1)
        self._time_s, self._count = 0.0, 0

    def __call__(self, points: np.ndarray, time_s: float, size: float) -> np.ndarray:
        """Take the next points. `size` is the hand's, in their unit, to make speed relative."""
        self._count += 1
        if self._points is None:
            self._points = points
        else:
            step_s, change = max(time_s - self._time_s, _MIN_STEP_S), points - self._points
            gain = _gain(_SPEED_CUTOFF_HZ, step_s)
            self._velocity = self._velocity + gain * (change / step_s - self._velocity)
            speed = np.sqrt((self._velocity**2).sum(axis=-1, keepdims=True)) / size
            cutoff_hz = REST_CUTOFF_HZ + CUTOFF_HZ_PER_SPEED * speed**2 / (speed + _FAST_SPEED)
            gain = np.maximum(_gain(cutoff_hz, step_s), 1 / self._count)
            self._points = self._points + gain * change
        self._time_s = time_s
        return self._points


def _gain(cutoff_hz: float | np.ndarray, step_s: float) -> float | np.ndarray:
    return cutoff_hz / (cutoff_hz + 1 / (2 * math.pi * step_s))
