"""Forward kinematics: from the angles of `anatomy.HINGES` and a hand's shape to its joints.

Joints and bones are in STB order, from the palm centre, in the palm's frame of a right hand. Angles
are in radians. The unit of length is the mean hand's reference bone. H counts hinges, S the ways in
which a hand's shape varies, and a table of *turns* has each hinge's rotation and then the palm's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mmhandlift.kinematics.anatomy import BODY_ASSET, CARRIERS, HINGES, POINTS, WRIST
from mmhandlift.kinematics.rotations import skew
from mmhandlift.skeleton import (
    BONES,
    FINGERS,
    NUM_JOINTS,
    PALM,
    WRIST_LAYOUTS,
    bone_length,
    from_layout,
)

#: Each hinge's row in a table of turns.
HINGE = {name: index for index, name in enumerate((*HINGES, WRIST))}
NUM_HINGES = len(HINGES)
LOW, HIGH = np.radians([hinge[2:] for hinge in HINGES.values()]).T
_POINTS = [POINTS[index] for index in WRIST_LAYOUTS['coco']]
#: The joint that each hinge turns about. The palm cups about a line through its own centre.
PIVOTS = np.array([_POINTS.index(hinge.pivot) for hinge in HINGES.values()])
#: The turn that moves each bone.
BONE_TURNS = np.array([HINGE[CARRIERS[name]] for name in _POINTS[1:]])
#: The palm centre and the base of each digit, which hardly move against each other.
PALM_JOINTS = [PALM, *(joints[0] for joints in FINGERS.values())]
#: Takes joints to their offsets from their mean.
CENTRING = np.eye(NUM_JOINTS) - 1 / NUM_JOINTS
#: Multiplies a left hand's points into a right hand's, and back.
MIRROR = np.array([-1.0, 1.0, 1.0])


def _chain(hinge: str | None) -> list[int]:
    """The hinges from the palm out to this one."""
    return [*_chain(HINGES[hinge].parent), HINGE[hinge]] if hinge in HINGES else []


#: ``(H, 21)``: whether a hinge moves a joint.
MOVES = np.array([[h in _chain(CARRIERS[p]) for p in _POINTS] for h in range(NUM_HINGES)], float)
#: ``(21, 20)``: sums bones into joints.
SUM_BONES = np.zeros((NUM_JOINTS, len(BONES)))
for _bone, (_parent, _child) in enumerate(BONES):
    SUM_BONES[_child] = SUM_BONES[_parent]
    SUM_BONES[_child, _bone] = 1

with np.load(BODY_ASSET) as _body:
    _frame = _body['hand_frame']
    _joints = from_layout(_body['points'][:NUM_JOINTS], 'coco')
    #: ``(H, 3)`` axes, and the ``(H,)`` angles at which they and the bones are given.
    AXES, REST = _body['axes'][-NUM_HINGES:] @ _frame, np.radians(_body['rest_deg'][-NUM_HINGES:])
_ORIGIN_MM, _UNIT_MM = _joints[PALM], bone_length(_joints)


def from_body(points_mm: np.ndarray) -> np.ndarray:
    """Bring points of the baked body's right hand into this module's frame and unit."""
    return (points_mm - _ORIGIN_MM) @ _frame / _UNIT_MM


#: ``(20, 3)`` bones of the mean hand.
MEAN_BONES = np.diff(from_body(_joints)[np.array(BONES)], axis=1)[:, 0]


def _shapes() -> np.ndarray:
    """``(20, S, 3)`` changes to the bones, each about as large as the spread among people.

    A finger's bones change in length only. The middle knuckle stays on the palm's y axis.
    """
    mean = MEAN_BONES.reshape(len(FINGERS), -1, 3)
    shapes = []

    def add(share: float, *where: int | slice) -> None:
        shapes.append(np.zeros_like(mean))
        shapes[-1][where] = share * mean[where]

    fingers, thumb, little = slice(0, -1), -1, 0
    for finger in range(len(FINGERS) - 1):
        add(0.03, finger, slice(1, None))
    for level in (1, 2, 3):
        add(0.04, fingers, level)
        add(0.06, thumb, level)
    add(0.06, slice(None), 0, 0)  # the palm's width
    add(0.04, fingers, 0, 1)  # its length
    add(0.08, little, 0, 1)
    add(0.1, thumb, 0, 0)
    add(0.15, thumb, 0, 1)
    add(0.25, thumb, 0, 2)
    return np.stack(shapes, axis=2).reshape(len(BONES), -1, 3)


SHAPES = _shapes()

# All five digits are turned at once, a hinge at a time. Shorter chains start with a fixed hinge.
_CHAINS = [_chain(CARRIERS[_POINTS[joints[-1]]]) for joints in FINGERS.values()]
_DEPTH = max(map(len, _CHAINS))
_GRID = np.array([[-1] * (_DEPTH - len(chain)) + chain for chain in _CHAINS]).T
_SKEW = skew(AXES[_GRID]) * (_GRID >= 0)[..., None, None]
_SKEW_2 = _SKEW @ _SKEW
_STILL = np.eye(3) + _SKEW_2
_ROWS = np.array([len(FINGERS) + _GRID.ravel().tolist().index(h) for h in range(NUM_HINGES)] + [0])


def turns_of(angles: np.ndarray, palm: np.ndarray) -> np.ndarray:
    """The ``(..., H + 1, 3, 3)`` turns for ``(..., H)`` angles and the palm's own rotation."""
    change = (angles - REST).take(_GRID, axis=-1)[..., None, None]
    local = _STILL + np.sin(change) * _SKEW - np.cos(change) * _SKEW_2
    turns = np.empty((*angles.shape[:-1], _DEPTH + 1, len(FINGERS), 3, 3))
    turns[..., 0, :, :, :] = palm[..., None, :, :]
    for level in range(_DEPTH):
        np.matmul(
            turns[..., level, :, :, :],
            local[..., level, :, :, :],
            out=turns[..., level + 1, :, :, :],
        )
    return turns.reshape(*angles.shape[:-1], -1, 3, 3).take(_ROWS, axis=-3)


def joints_of(turns: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """The ``(21, 3)`` joints of ``(20, 3)`` bones under a table of turns."""
    return SUM_BONES @ (turns.take(BONE_TURNS, axis=0) @ bones[..., None])[..., 0]


def mirrored(rotations: np.ndarray) -> np.ndarray:
    """The ``(..., 3, 3)`` rotations that do to a mirror image what these do to the original."""
    return rotations * (MIRROR[:, None] * MIRROR)


@dataclass(frozen=True, eq=False)
class Pose:
    """A hand of a certain size, turned in the camera's frame.

    Attributes:
        is_right: Its handedness as the picture shows it.
        angles: ``(H,)``, which are the same for a hand and its mirror image.
        orientation: The rotation from the palm's frame to the camera's. A left hand's frame has x
            away from the thumb, so that it too is right-handed.
        bones_mm: ``(20, 3)`` bones of a right hand of its shape, at the `REST` angles.
    """

    is_right: bool
    angles: np.ndarray
    orientation: np.ndarray
    bones_mm: np.ndarray

    @cached_property
    def turns(self) -> np.ndarray:
        """A right hand's table of turns within the palm's frame."""
        return turns_of(self.angles, np.eye(3))

    @cached_property
    def joints_mm(self) -> np.ndarray:
        """``(21, 3)`` from the palm centre, along the camera's axes."""
        joints = joints_of(self.turns, self.bones_mm)
        return (joints if self.is_right else joints * MIRROR) @ self.orientation.T
