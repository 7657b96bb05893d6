"""Draws poses: what the fingers do, and how the arm holds the hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mmhandlift.synth import contact, rig
from mmhandlift.synth.chance import pick
from mmhandlift.synth.model import load_model
from mmhandlift.synth.rig import ANGLE, FINGERS, HIGH_DEG, LOW_DEG, POINT, THUMB

#: The most that two parts of a finished pose overlap.
MAX_OVERLAP_MM = 2.5
# The range of a finger's MCP, PIP and DIP in each state. All three move through it together.
_FINGER_STATES = {
    '|': ((-12, -3, -5), (14, 12, 8)),  # straight
    '(': ((8, 12, 6), (42, 48, 28)),  # relaxed
    'o': ((58, 88, 42), (92, 108, 76)),  # in a fist
    'v': ((35, 85, 25), (70, 105, 55)),  # folded, with the knuckle half open
    '?': ((-15, 55, 35), (25, 100, 72)),  # hooked
    '/': ((45, 0, 0), (88, 20, 12)),  # straight but for the knuckle
}
# The thumb's opposition, opening, MCP, spread and IP.
_THUMB_STATES = {
    'out': ((2, 38, -14, -8, -26), (32, 62, 12, 8, 8)),
    'beside': ((10, 15, 0, -8, -12), (45, 30, 28, 8, 25)),
    'flat': ((0, 14, -8, -8, -15), (25, 20, 15, 8, 12)),
    'relaxed': ((25, 26, 2, -8, -4), (65, 48, 26, 8, 32)),
    'opposed': ((60, 35, 0, -8, 0), (90, 58, 30, 8, 45)),
    'wrapped': ((55, 28, 22, -8, 20), (85, 48, 55, 8, 65)),
    'across': ((55, 18, 35, -8, 15), (100, 36, 62, 8, 70)),
}
# Index to little finger. A sign is listed more often the more it is made.
_SIGNS = (
    *['||||'] * 4,
    *['oooo'] * 6,
    *['|ooo'] * 4,
    *['||oo'] * 4,
    *['|||v', '|oo|', 'ooo|', '////', '????', '|vvv', '||vv'] * 2,
    *('v|vv', '?ooo', '??oo', '|vv|', '||v|', '|v||', 'v|||', '/ooo', '//oo', '|/oo', '|///'),
    *('|(((', '(vvv', 'vvvv', 'vv||', '||/|', '|/||', '/|||'),
)
# Gestures that need their own thumb: thumb up, shaka, I love you, L, three and stop.
_EMBLEMS = (
    *[('oooo', 'out'), ('ooo|', 'out'), ('||||', 'flat')] * 2,
    *((s, 'out') for s in ('|oo|', '|ooo', '||oo')),
)
# Spread of each finger when they lie together, and how much more when they are fanned out.
_TOGETHER_DEG, _FANNED_DEG = np.array([(-4, 0, 3, 6), (22, 2, -16, -38)])
_CLOSED_DEG = _TOGETHER_DEG * 1.5 - np.array([*rig.SPLAY_DEG.values()]) * 0.85


@dataclass
class Intent:
    """What a hand sets out to do.

    Attributes:
        digits: The angles from the thumb's first to the little finger's last.
        touched: The bone that the thumb rests on, or -1.
        touched_along: Where on it, from 0 to 1.
        held: A capsule in the hand's frame, from the wrist, with no radius if it holds nothing.
    """

    digits: np.ndarray
    touched: int = -1
    touched_along: float = 1.0
    held: np.ndarray = field(default_factory=lambda: np.zeros(7))


def sample_hand(
    rng: np.random.Generator, skeleton: rig.Skeleton, captured: Sequence[np.ndarray] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a pose in which nothing passes through anything else.

    Returns:
        The angles, with the arm as the mesh stands, and the capsule that the hand has closed on,
        in the frame of that mesh.
    """
    frame = load_model().hand_frame
    while True:
        intent = _intent(rng, captured)
        if rng.random() < 0.2 and not intent.held[6]:
            share = rng.random()
            intent = Intent(intent.digits * share + _intent(rng, captured).digits * (1 - share))
        wanted = skeleton.rest_deg.copy()
        wanted[THUMB:] = intent.digits + rng.normal(0, 2.5, len(intent.digits))
        # The palm hollows as the last fingers close and the thumb comes to meet them.
        cup = (wanted[ANGLE['little_mcp']] + wanted[THUMB] - 30) / 150 + rng.normal(0, 0.15)
        wanted[ANGLE['ring_cup'] : THUMB] = 9 * cup, 16 * cup
        wanted = np.minimum(np.maximum(wanted, LOW_DEG), HIGH_DEG)
        start = wanted.copy()
        start[THUMB:] = _START_DEG
        held = intent.held.copy()
        held[:6] = (held[:6].reshape(2, 3) @ frame.T + skeleton.points[POINT['wrist']]).ravel()
        angles, overlap_mm = contact.settle(
            skeleton, start, wanted, held, intent.touched, intent.touched_along
        )
        if overlap_mm <= MAX_OVERLAP_MM:
            return angles, held


def sample_limbs(rng: np.random.Generator, hanging: bool = False) -> np.ndarray:
    """Draw the angles from the hip to the wrist. A `hanging` arm is at the body's side."""
    noise = rng.standard_normal(10).tolist()
    if hanging:
        swing, lift, elbow = 20 + 30 * noise[0], 16 + 5 * noise[1], abs(35 * noise[2]) + 5
    else:
        swing, lift, elbow = 60 + 33 * noise[0], 18 + abs(38 * noise[1]), 92 + 32 * noise[2]
    # A low arm bends forwards wherever it is swung to, and a raised one upwards.
    twist = (90 - swing) * (1 - lift / 120) + 18 + 28 * noise[3]
    seated = 80 * (noise[4] > 0.7)
    angles = (
        *(seated + 12 * noise[5], 6 + 7 * noise[6], seated + abs(15 * noise[7])),
        *(swing, lift, twist, elbow, rng.uniform(-80, 90), 22 * noise[8] - 8, 11 * noise[9] - 3),
    )
    return np.minimum(np.maximum(angles, LOW_DEG[: len(angles)]), HIGH_DEG[: len(angles)])


def _intent(rng: np.random.Generator, captured: Sequence[np.ndarray]) -> Intent:
    if captured and rng.random() < 0.15:
        return Intent(pick(rng, captured))
    return pick(rng, _FAMILIES)(rng)


def _digits(rng: np.random.Generator, thumb: str, fingers: np.ndarray, fan: float) -> np.ndarray:
    """Join a thumb's state to ``(4, 3)`` flexions. Fingers can only fan out while they are up."""
    digits = np.empty(rig.NUM_ANGLES - THUMB)
    low, high = np.array(_THUMB_STATES[thumb])
    digits[: FINGERS - THUMB] = low + (high - low) * rng.random(len(low))
    table = digits[FINGERS - THUMB :].reshape(4, 4)
    table[:, (0, 2, 3)] = fingers
    free = np.clip(1 - fingers[:, 0] / 80, 0, 1)
    spread = _TOGETHER_DEG + _FANNED_DEG * fan + rng.normal(0, 2.5, 4)
    table[:, 1] = _CLOSED_DEG + (spread - _CLOSED_DEG) * free
    return digits


def _fingers(rng: np.random.Generator, states: str) -> np.ndarray:
    low, high = np.array([_FINGER_STATES[state] for state in states]).swapaxes(0, 1)
    share = 0.6 * rng.random() + 0.2 * rng.random(3) + 0.2 * rng.random((4, 1))
    fingers = low + (high - low) * share
    # Shared tendons keep neighbouring knuckles within about 60 degrees of each other.
    for finger in (1, 2, 3):
        excess = fingers[finger, 0] - fingers[finger - 1, 0]
        excess -= min(max(excess, -58), 58)
        fingers[finger, 0] -= excess / 2
        fingers[finger - 1, 0] += excess / 2
    return fingers


def _sign(rng: np.random.Generator) -> Intent:
    states = pick(rng, _SIGNS)
    closed = [finger for finger, state in enumerate(states) if state in 'ov']
    holds_down = bool(closed) and rng.random() < 0.55
    thumb = 'wrapped' if holds_down else pick(rng, ('out', 'out', 'beside', 'relaxed', 'across'))
    digits = _digits(rng, thumb, _fingers(rng, states), rng.beta(0.7, 0.8))
    if states[:2] == '||' and closed and rng.random() < 0.6:
        digits[ANGLE['middle_spread'] - THUMB] -= rng.uniform(4, 14)
    if not holds_down:
        return Intent(digits)
    finger = pick(rng, closed[:2] + closed[1:2]) if closed[0] < 2 else closed[0]
    return Intent(digits, POINT[f'{rig.DIGITS[finger + 1]}_1'], rng.uniform(0.3, 1))


def _emblem(rng: np.random.Generator) -> Intent:
    states, thumb = pick(rng, _EMBLEMS)
    fan = rng.random() * (0.15 if thumb == 'flat' else 1)
    return Intent(_digits(rng, thumb, _fingers(rng, states), fan))


def _relaxed(rng: np.random.Generator) -> Intent:
    """Fingers that close together, the little one usually furthest."""
    closure = rng.beta(1.3, 2.2) + rng.normal(0.05, 0.08) * np.arange(-1.5, 2)
    closure += rng.normal(0, 0.04, 4)
    knuckle = rng.normal(0, 14)
    fingers = closure[:, None] * (88, 105, 65) + (knuckle - 4, -0.4 * knuckle, 0)
    thumb = pick(rng, ('relaxed', 'relaxed', 'relaxed', 'beside', 'opposed', 'out'))
    return Intent(_digits(rng, thumb, fingers, rng.beta(1.5, 2)))


def _open(rng: np.random.Generator) -> Intent:
    """A hand that waves, shows five or lies flat."""
    fan = rng.beta(0.8, 0.8)
    thumb = 'out' if rng.random() < 0.2 + 0.8 * fan else pick(rng, ('beside', 'relaxed'))
    return Intent(_digits(rng, thumb, _fingers(rng, '||||'), fan))


def _free(rng: np.random.Generator) -> Intent:
    """Each finger on its own, with its DIP following its PIP."""
    knuckle, middle = rng.uniform((-20, -5), (85, 105), (4, 2)).T
    knuckle = 0.6 * knuckle + 0.4 * knuckle[[1, 2, 1, 2]]
    fingers = np.column_stack([knuckle, middle, middle * rng.uniform(0.35, 0.8, 4)])
    digits = _digits(rng, 'relaxed', fingers, rng.random())
    digits[: FINGERS - THUMB] = rng.uniform(LOW_DEG[THUMB:FINGERS], HIGH_DEG[THUMB:FINGERS])
    return Intent(digits)


def _pinch(rng: np.random.Generator) -> Intent:
    finger = pick(rng, (0, 0, 0, 1, 1, 2, 2, 3, 3))
    others = pick(rng, ('||||', '||||', '((((', 'oooo' if finger == 0 else '||||', None))
    pinching = np.array([62, 22, 10]) + rng.random() * np.array([-24, 42, 32])
    fingers = _fingers(rng, others) if others else pinching + rng.normal(0, 4, (4, 3))
    fingers[finger] = pinching
    digits = _digits(rng, 'opposed', fingers, rng.random() if others else 0.0)
    return Intent(digits, POINT[f'{rig.DIGITS[finger + 1]}_2'] if rng.random() < 0.8 else -1)


def _grasp(rng: np.random.Generator) -> Intent:
    """Fingers that close on a ball, or on a handle that lies slanting across the palm."""
    is_ball = rng.random() < 0.3
    radius = rng.uniform(20, 40) if is_ball else rng.uniform(7, 33)
    centre = np.array([rng.uniform(-10, 5), rng.uniform(72, 92), radius + 14])
    half = np.array([1, rng.uniform(0, 0.45), 0]) * (0 if is_ball else rng.uniform(35, 90))
    fingers = _fingers(rng, pick(rng, ('oooo', 'oooo', 'vvvv', '(ooo'))) * (1 - radius / 110)
    digits = _digits(rng, pick(rng, ('opposed', 'relaxed')), fingers, 0.9 if is_ball else 0.3)
    return Intent(digits, held=np.array([*(centre - half), *(centre + half), radius]))


_FAMILIES = (
    *[_sign] * 7,
    *[_emblem] * 2,
    *[_relaxed] * 6,
    *[_open] * 3,
    *[_free] * 2,
    *[_pinch] * 5,
    *[_grasp] * 3,
)
_START_DEG = np.array(
    [35, 58, 0, 0, 0, *(a for s in (10, 0, -8, -16) for a in (0, s, 0, 0))], float
)
