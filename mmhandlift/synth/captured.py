"""Reads poses that were captured with WebXR, as the angles of our rig."""

import json
import math
from pathlib import Path

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.synth import rig
from mmhandlift.synth.rig import POINT
from mmhandlift.synth.vectors import direction

_WEBXR_JOINTS = (0, 1, 2, 3, 4, *(joint for joint in range(5, 25) if joint % 5))


def read_captured(path: Path) -> list[np.ndarray]:
    """The digits' angles in each pose of a JSON list of ``{"joints_mm": 25 WebXR joints}``.

    The file is of left hands if its name has 'left' in it. JSON that is no list gives nothing.
    """
    try:
        poses = json.loads(path.read_text(encoding='utf-8'))
        joints = np.array([pose['joints_mm'] for pose in poses if isinstance(poses, list)], float)
        if len(joints) and (joints.shape[1:] != (25, 3) or not np.isfinite(joints).all()):
            raise ValueError('a pose needs 25 joints of three numbers')
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f'{path} is not a list of poses with "joints_mm": {error}') from error
    mirror = (-1 if 'left' in path.stem else 1, 1, 1)
    return [_digits_of(pose[list(_WEBXR_JOINTS)] * mirror) for pose in joints]


def _digits_of(points: np.ndarray) -> np.ndarray:
    local = points @ rig.hand_frame(points)
    bones = np.array([direction(bone) for bone in local[1:] - local[rig.BONE_STARTS]])
    (_, first, second, third), *fingers = bones.reshape(5, 4, 3)
    # The thumb bends towards the little finger's knuckle.
    bend = direction(np.cross(first, local[POINT['little_0']] - local[POINT['thumb_1']]))
    angles = [math.atan2(first[2], first[0]), math.acos(first[1])]
    angles += [rig.angle_about(bend, first, second), 0, rig.angle_about(bend, second, third)]
    for (_, first, second, third), splay in zip(fingers, rig.SPLAY_DEG.values(), strict=True):
        splay = math.radians(splay)
        bend = np.array([math.cos(splay), math.sin(splay), 0])
        angles += [rig.angle_about(bend, np.eye(3)[1], first), math.asin(first @ bend) - splay]
        angles += [rig.angle_about(bend, first, second), rig.angle_about(bend, second, third)]
    return np.degrees(angles)
