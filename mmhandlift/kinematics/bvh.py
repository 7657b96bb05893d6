"""One hand's motion as a Biovision hierarchy, in millimetres.

The rest pose is a flat hand that points up, its palm to the camera.
"""

import io
import textwrap

import numpy as np

from mmhandlift.kinematics import armature
from mmhandlift.kinematics.forward import HINGE, REST, turns_of
from mmhandlift.kinematics.take import Take

_FLAT = np.zeros_like(REST)
# A thumb that rests part of the way round never reaches the lock of its Euler angles.
_FLAT[[HINGE['thumb_oppose'], HINGE['thumb_open']]] = np.radians([40, 45])
# In BVH every node has the axes of space in the rest pose.
_FRAMES = turns_of(_FLAT, np.eye(3))[armature.TURNS].swapaxes(1, 2)
# The middle axis is the one that locks at 90 degrees, and fingers hardly turn about y.
_ROTATIONS = 'Zrotation Yrotation Xrotation'
_MOVING = np.unique(armature.PARENTS[1:])


def bvh_text(take: Take, times_s: np.ndarray, step_s: float) -> str:
    """A file with a frame at each of `times_s`, which are `step_s` apart.

    A frame without the hand repeats the pose before it, or the first.
    """
    angles = np.concatenate([_euler(each[:, _MOVING]) for each in take.local_rotations(_FRAMES)])
    # A jump of a whole turn would make a tool spin the bone between two frames.
    angles[:, 0] = np.unwrap(angles[:, 0], axis=0)
    table = np.hstack([take.wrist_mm(), np.degrees(angles).reshape(len(angles), -1)])
    np.savetxt(text := io.StringIO(), table, '%.3f')
    rows = text.getvalue().splitlines(keepends=True)
    shown = np.searchsorted(take.times_s[1:], times_s + step_s / 2)
    motion = f'MOTION\nFrames: {len(times_s)}\nFrame Time: {step_s:.8f}\n'
    hierarchy = _block(0, take.side, take.heads_mm(_FLAT))
    return ''.join(['HIERARCHY\n', hierarchy, motion, *(rows[row] for row in shown)])


def _block(index: int, side: str, heads_mm: np.ndarray) -> str:
    node, children = armature.NODES[index], np.flatnonzero(index == armature.PARENTS)
    offset_mm = heads_mm[index] - heads_mm[max(node.parent, 0)]
    body = 'OFFSET {:.4f} {:.4f} {:.4f}\n'.format(*offset_mm)
    if index == 0:
        title = f'ROOT {side}_{node.name}'
        body += f'CHANNELS 6 Xposition Yposition Zposition {_ROTATIONS}\n'
    elif len(children):
        title = f'JOINT {side}_{node.name}'
        body += f'CHANNELS 3 {_ROTATIONS}\n'
    else:
        title = 'End Site'
    body += ''.join(_block(child, side, heads_mm) for child in children.tolist())
    return f'{title}\n{{\n{textwrap.indent(body, "\t")}}}\n'


def _euler(matrices: np.ndarray) -> np.ndarray:
    """The ``(..., 3)`` angles in radians of the product of turns about z, y and x."""
    z = np.arctan2(matrices[..., 1, 0], matrices[..., 0, 0])
    # Undoing z first keeps the other two right at the lock, where z itself is arbitrary.
    cos, sin = np.cos(z)[..., None], np.sin(z)[..., None]
    first, second, third = np.moveaxis(matrices, -2, 0)
    first, second = cos * first + sin * second, cos * second - sin * first
    y, x = np.arctan2(-third[..., 0], first[..., 0]), np.arctan2(-second[..., 2], second[..., 1])
    return np.stack([z, y, x], axis=-1)
