"""Fits the skeleton to one sighting by Gauss-Newton steps that keep within the joints' limits.

The unknowns are the palm's rotation, the hinges' angles and the weights of the hand's shapes. All
is done on a right hand, seen by a camera that faces it, as `Evidence` presents it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from mmhandlift.kinematics.evidence import Evidence
from mmhandlift.kinematics.forward import (
    AXES,
    BONE_TURNS,
    CENTRING,
    HIGH,
    HINGE,
    LOW,
    MEAN_BONES,
    MOVES,
    NUM_HINGES,
    PIVOTS,
    SHAPES,
    SUM_BONES,
    turns_of,
)
from mmhandlift.kinematics.guess import guess_pose, is_near
from mmhandlift.kinematics.rotations import skew
from mmhandlift.skeleton import FINGERS, NUM_JOINTS, PALM

NUM_SHAPES = SHAPES.shape[1]
# The steps taken from a guess, and from the pose of a moment ago.
_COLD_STEPS, _WARM_STEPS = 3, 2
# A step costs this much for each squared radian, which keeps it where the derivatives hold.
_DAMPING = 6.0
# No shape goes further from the mean than this many spreads, so no bone can vanish.
_MAX_SHAPE = 3.0
_FINGERS = [name for name in FINGERS if name != 'thumb']
# What hands usually do, which decides what the picture leaves open. Each row is a sum of angles,
# its usual value in degrees, and its spread.
_HABITS: list[tuple[Mapping[str, float], float, float]] = [
    ({'ring_cup': 1, 'little_cup': -0.56}, 0, 2),
    ({'little_cup': 1, 'little_mcp': -0.1, 'thumb_oppose': -0.1}, -3, 4),
    ({'thumb_spread': 1}, 0, 8),
    ({'thumb_mcp': 1}, 20, 25),
    ({'thumb_ip': 1, 'thumb_mcp': -0.7}, 5, 25),
    *(({f'{name}_dip': 1, f'{name}_pip': -0.6}, 0, 12) for name in _FINGERS),
    *(({f'{name}_pip': 1, f'{name}_mcp': -0.7}, 15, 40) for name in _FINGERS),
    *(({f'{name}_spread': 1}, -3, 15) for name in _FINGERS),
]

# The palm's rotation counts as three more hinges, about the camera's axes, that move every joint.
_ANGLES, _SHAPE = slice(3, 3 + NUM_HINGES), slice(3 + NUM_HINGES, None)
_MOVES = np.vstack([np.ones((3, NUM_JOINTS)), MOVES])
_PIVOTS = np.eye(NUM_JOINTS)[[PALM] * 3 + PIVOTS.tolist()]
#: Takes joints to each joint's offset from each hinge that moves it.
_LEVERS = (_MOVES[..., None] * (np.eye(NUM_JOINTS) - _PIVOTS[:, None])).reshape(-1, NUM_JOINTS)
_LOW = np.concatenate([[-np.inf] * 3, LOW, [-_MAX_SHAPE] * NUM_SHAPES])
_HIGH = np.concatenate([[np.inf] * 3, HIGH, [_MAX_SHAPE] * NUM_SHAPES])
_BASIS = np.concatenate([MEAN_BONES[:, None], SHAPES], axis=1)
_EYE = np.eye(3)


def _prior() -> tuple[np.ndarray, np.ndarray]:
    """The precision of the unknowns before any picture, and its product with their mean."""
    rows = np.zeros((len(_HABITS), len(_LOW)))
    for row, (terms, _, spread) in zip(rows, _HABITS, strict=True):
        row[_ANGLES][[HINGE[name] for name in terms]] = list(terms.values()) / np.radians(spread)
    precision = rows.T @ rows
    precision[_SHAPE, _SHAPE] = np.eye(NUM_SHAPES)
    return precision, rows.T @ [usual / spread for _, usual, spread in _HABITS]


_PRECISION, _PULL = _prior()


class Fit(NamedTuple):
    """The palm's 3x3 rotation, the ``(H,)`` angles and the ``(S,)`` weights of the shapes."""

    palm: np.ndarray
    angles: np.ndarray
    shape: np.ndarray

    @property
    def bones(self) -> np.ndarray:
        """``(20, 3)`` at the rest angles."""
        return MEAN_BONES + self.shape @ SHAPES


def fit_hand(
    evidence: Evidence, shape: np.ndarray, hold: float, last_angles: np.ndarray | None
) -> Fit:
    """Find the hand that best explains a sighting.

    Args:
        evidence: The sighting.
        shape: The shape so far.
        hold: How firmly to keep to that shape, as a precision. Infinity fixes it.
        last_angles: The angles of a moment ago, which are the start if the hand is still near them.
    """
    (palm, angles), steps = guess_pose(evidence.joints), _COLD_STEPS
    if last_angles is not None and is_near(last_angles, angles):
        angles, steps = last_angles, _WARM_STEPS
    fixed = hold == np.inf
    basis = (MEAN_BONES + shape @ SHAPES)[:, None] if fixed else _BASIS
    values = np.concatenate([np.zeros(3), angles, [] if fixed else shape])
    count = len(values)
    precision, pull = _PRECISION[:count, :count].copy(), _PULL[:count].copy()
    if not fixed:
        precision[_SHAPE, _SHAPE] *= 1 + hold
        pull[_SHAPE] = hold * shape
    low, high = _LOW[:count], _HIGH[:count]
    for _ in range(steps):
        joints, slopes = _linearise(palm, values, basis)
        # The misfit is taken relative to the hand's extent, or noise would shrink and curl it.
        misfit, centred = evidence.precision @ joints.ravel(), (CENTRING @ joints).ravel()
        misfit -= centred * (misfit @ centred / (centred @ centred))
        downhill = pull - precision @ values - slopes @ misfit
        curvature = slopes @ evidence.precision @ slopes.T + precision
        at_limit = np.where(downhill < 0, values <= low, values >= high)
        curvature.ravel()[:: count + 1] += np.where(at_limit, 1e12, _DAMPING)
        step = cv2.solve(curvature, downhill[:, None], flags=cv2.DECOMP_CHOLESKY)[1].ravel()
        palm = cv2.Rodrigues(step[:3])[0] @ palm
        values = np.minimum(np.maximum(values + step, low), high)
    return Fit(palm, values[_ANGLES], shape if fixed else values[_SHAPE])


def _linearise(
    palm: np.ndarray, values: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ``(21, 3)`` joints, and their ``(unknowns, 63)`` derivatives."""
    turns = turns_of(values[_ANGLES], palm)
    bones = basis @ turns.take(BONE_TURNS, axis=0).swapaxes(1, 2)
    parts = SUM_BONES @ bones.swapaxes(0, 1)
    by_shape = parts[1:].reshape(-1, 3 * NUM_JOINTS)
    joints = parts[0] + (values[_SHAPE] @ by_shape).reshape(-1, 3)
    axes = np.concatenate([_EYE, (turns[:-1] @ AXES[..., None])[..., 0]])
    by_turn = (_LEVERS @ joints).reshape(len(axes), -1, 3) @ skew(-axes)
    return joints, np.concatenate([by_turn.reshape(len(axes), -1), by_shape])
