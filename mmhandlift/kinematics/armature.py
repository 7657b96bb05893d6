"""The skeleton as animation tools know it: a tree of named nodes, each with a rotation.

There are N nodes, parents first: the wrist, the 20 joints of the digits, and the metacarpals of
the ring and little fingers, which cup the palm. A node's own frame has y along its bone and z
towards the side that it bends to.
"""

from typing import NamedTuple

import numpy as np

from mmhandlift.kinematics.anatomy import WRIST
from mmhandlift.kinematics.forward import (
    AXES,
    BONE_TURNS,
    HINGE,
    MEAN_BONES,
    SUM_BONES,
    Pose,
    mirrored,
)
from mmhandlift.kinematics.rotations import frames_along, matrix_to_quaternion
from mmhandlift.skeleton import FINGERS, JOINT_NAMES, MIDDLE_MCP, NUM_JOINTS, PALM

_JOINT = np.eye(NUM_JOINTS)
_WRIST = 2 * _JOINT[PALM] - _JOINT[MIDDLE_MCP]
# The palm cups about its long axis, so a metacarpal may start anywhere on it. These are shares of
# the way from the wrist to the palm centre.
_METACARPAL_STARTS = {'ring': 0.4, 'little': 0.25}


class Node(NamedTuple):
    """One node.

    Attributes:
        parent: Its parent's index, or -1.
        turn: Its row in a table of turns.
        head: Where it is, as ``(21,)`` weights of the joints.
        tail: The same for the end of its bone. A fingertip has that of the bone before it.
        axis: The axis that it bends about.
    """

    name: str
    parent: int
    turn: int
    head: np.ndarray
    tail: np.ndarray
    axis: np.ndarray


def _nodes() -> list[Node]:
    across = np.eye(3)[0]
    nodes = [Node('wrist', -1, HINGE[WRIST], _WRIST, _JOINT[MIDDLE_MCP], across)]
    for finger, joints in reversed(FINGERS.items()):
        parent = 0
        if share := _METACARPAL_STARTS.get(finger):
            head, turn = _WRIST + share * (_JOINT[PALM] - _WRIST), HINGE[f'{finger}_cup']
            nodes.append(Node(f'{finger}_cmc', parent, turn, head, _JOINT[joints[0]], across))
            parent = len(nodes) - 1
        axis = AXES[HINGE['thumb_ip' if finger == 'thumb' else f'{finger}_pip']]
        for joint in joints:
            start = min(joint, joints[-2])
            head = _JOINT[joint]
            tail = head + _JOINT[start + 1] - _JOINT[start]
            nodes.append(Node(JOINT_NAMES[joint], parent, int(BONE_TURNS[start]), head, tail, axis))
            parent = len(nodes) - 1
    return nodes


NODES = _nodes()
_NAMES, _parents, _turns, _heads, _tails, _axes = zip(*NODES, strict=True)
PARENTS, TURNS, HEADS, TAILS = map(np.array, (_parents, _turns, _heads, _tails))
#: ``(N, 3, 3)``: each node's own frame in the palm's, at the rest angles.
FRAMES = frames_along((TAILS - HEADS) @ SUM_BONES @ MEAN_BONES, np.array(_axes))
#: The node of each of the 21 joints. The wrist's stands for the palm.
JOINT_NODES = np.array([0, *map(_NAMES.index, JOINT_NAMES[1:])])
_JOINT_TURNS, _JOINT_FRAMES = TURNS[JOINT_NODES], FRAMES[JOINT_NODES]
_JOINT_PARENTS = np.arange(NUM_JOINTS) - 1
_JOINT_PARENTS[[PALM, *(joints[0] for joints in FINGERS.values())]] = PALM


def joint_rotations(pose: Pose) -> np.ndarray:
    """``(21, 4)`` quaternions of each joint's frame in its parent's. The palm's is the camera."""
    frames = pose.turns.take(_JOINT_TURNS, axis=0) @ _JOINT_FRAMES
    local = frames.take(_JOINT_PARENTS, axis=0).swapaxes(1, 2) @ frames
    if not pose.is_right:
        local = mirrored(local)
    local[PALM] = pose.orientation
    return matrix_to_quaternion(local)


def joint_frames(local: np.ndarray) -> np.ndarray:
    """Each joint's frame in the camera's, from the ``(21, 3, 3)`` frames in their parents'."""
    frames = local.copy()
    for level in np.transpose(list(FINGERS.values())):
        frames[level] = frames[_JOINT_PARENTS[level]] @ local[level]
    return frames
