"""One hand's motion as a Biovision hierarchy, in millimetres with y up and z towards the camera.

The rest pose is a flat hand that points up, its palm to the camera. Every bone, the five of the
palm too, has a joint at its start. Bones therefore point exactly as ours do, and only their lengths
are fixed, at their means over the clip.
"""

import math
import shutil
import warnings
from typing import IO

import numpy as np
from scipy.spatial.transform import Rotation

from mmhandlift.kinematics.angles import palm_axes, unit
from mmhandlift.skeleton import FINGERS, JOINT_NAMES, PALM

_CAMERA_TO_BVH = np.array([1, -1, -1])
_CHAINS = np.array([(PALM, *joints) for joints in FINGERS.values()])
#: How far a finger's palm bone, and then its own bones, lean from straight up towards the thumb.
_REST_LEAN_DEG = {
    'little': (-55, 0),
    'ring': (-28, 0),
    'middle': (0, 0),
    'index': (32, 0),
    'thumb': (130, 45),
}
# The middle axis is the one that locks at 90 degrees, and bones hardly turn about their own y.
_ORDER = 'ZYX'
_ROTATIONS = ' '.join(f'{axis}rotation' for axis in _ORDER)

# At a lock the angles are not unique, but they still give the right rotation.
warnings.filterwarnings('ignore', 'Gimbal lock detected', module=__name__)


class BvhRecorder:
    """Keeps poses in a scratch file until the header, which needs all of them, can be written."""

    def __init__(self, scratch: IO[str], fps: float, is_right: bool) -> None:
        self._scratch, self._fps, self._is_right = scratch, fps, is_right
        lean = np.radians([np.repeat(_REST_LEAN_DEG[finger], (1, 3)) for finger in FINGERS])
        self._thumbwards = 1 if is_right else -1
        self._rest = np.stack([self._thumbwards * np.sin(lean), np.cos(lean), 0 * lean], axis=-1)
        self._length_sums_mm = np.zeros(lean.shape)
        self._angles_deg = np.zeros(1)
        self._poses = self._rows = 0
        self._start_s = 0.0
        self._row = ''

    def add(self, time_s: float, joints_mm: np.ndarray) -> None:
        """Take ``(21, 3)`` camera joints. BVH has one rate, so a gap repeats the pose before it."""
        joints = joints_mm * _CAMERA_TO_BVH
        bones = np.diff(joints[_CHAINS], axis=1)
        self._length_sums_mm += np.linalg.norm(bones, axis=-1)
        if not self._poses:
            self._start_s = time_s
        self._poses += 1
        row_index = math.floor((time_s - self._start_s) * self._fps + 0.5)
        while self._rows < row_index:
            self._write_row()
        angles_deg = self._euler_angles(joints, unit(bones))
        # A jump of a whole turn would make a tool spin the bone between two frames.
        self._angles_deg = self._angles_deg + (angles_deg - self._angles_deg + 180) % 360 - 180
        self._row = _numbers(np.concatenate([joints[PALM], self._angles_deg])) + '\n'
        if self._rows == row_index:
            self._write_row()

    def _write_row(self) -> None:
        self._scratch.write(self._row)
        self._rows += 1

    def _euler_angles(self, joints: np.ndarray, directions: np.ndarray) -> np.ndarray:
        radial, distal, _ = palm_axes(joints, self._is_right)
        x = self._thumbwards * radial
        axes = np.column_stack([x, distal, np.cross(x, distal)])
        # A collapsed palm has no frame; any will do, since each bone is then turned into place.
        root = Rotation.from_matrix(axes if np.linalg.det(axes) > 0.5 else np.eye(3))
        parents, levels = root, []
        for level in range(directions.shape[1]):
            swings = _swing(self._rest[:, level], parents.apply(directions[:, level], inverse=True))
            parents = parents * swings
            levels.append(swings.as_euler(_ORDER, degrees=True))
        return np.append(root.as_euler(_ORDER, degrees=True), np.stack(levels, axis=1))

    def save(self, file: IO[str]) -> None:
        """Write the whole file."""
        offsets_mm = self._rest * (self._length_sums_mm / self._poses)[..., None]
        lines = ['HIERARCHY', f'ROOT {JOINT_NAMES[PALM]}', '{', '\tOFFSET 0 0 0']
        lines.append(f'\tCHANNELS 6 Xposition Yposition Zposition {_ROTATIONS}')
        for (finger, joints), offsets in zip(FINGERS.items(), offsets_mm, strict=True):
            block = ['End Site', '{', f'\tOFFSET {_numbers(offsets[-1])}', '}']
            names = [f'{finger}_base', *(JOINT_NAMES[joint] for joint in joints[:-1])]
            for name, offset in reversed([*zip(names, [np.zeros(3), *offsets], strict=False)]):
                body = [f'OFFSET {_numbers(offset)}', f'CHANNELS 3 {_ROTATIONS}', *block]
                block = [f'JOINT {name}', '{', *(f'\t{line}' for line in body), '}']
            lines += [f'\t{line}' for line in block]
        lines += ['}', 'MOTION', f'Frames: {self._rows}', f'Frame Time: {1 / self._fps:.8f}']
        file.write('\n'.join(lines) + '\n')
        self._scratch.seek(0)
        shutil.copyfileobj(self._scratch, file)


def _swing(rest: np.ndarray, directions: np.ndarray) -> Rotation:
    """The least turns that take ``(N, 3)`` rest directions, which have no z, to others."""
    axes = np.cross(rest, directions)
    sines = np.linalg.norm(axes, axis=-1, keepdims=True)
    angles = np.arctan2(sines, (rest * directions).sum(axis=-1, keepdims=True))
    return Rotation.from_rotvec(np.where(sines > 1e-9, unit(axes), (0, 0, 1)) * angles)


def _numbers(values: np.ndarray) -> str:
    return ' '.join(f'{value:.4f}' for value in values.tolist())
