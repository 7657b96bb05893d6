"""One hand's recorded motion, in the terms that BVH and glTF share.

Both have x right, y up and z towards the camera. T counts sightings, and N the armature's nodes.
"""

from array import array
from collections.abc import Iterator

import numpy as np

from mmhandlift.kinematics import armature
from mmhandlift.kinematics.forward import (
    MIRROR,
    NUM_HINGES,
    Pose,
    joints_of,
    mirrored,
    turns_of,
)

_FROM_CAMERA = np.array([1.0, -1.0, -1.0])
_TIME, _POSITION, _ORIENTATION, _ANGLES = 0, slice(1, 4), slice(4, 13), slice(13, None)
# Rotations are worked out for this many sightings at a time, which bounds the memory.
_BATCH = 512


class Take:
    """The sightings of one hand, kept as a row of numbers each.

    Attributes:
        side: 'left' or 'right', as results name it.
        last: The latest pose, whose bones and handedness serve the whole take.
    """

    def __init__(self, side: str, first: Pose) -> None:
        self.side, self.last = side, first
        self._numbers = array('d')

    def add(self, time_s: float, pose: Pose, position_mm: np.ndarray | None) -> None:
        """Take the next sighting."""
        position = np.full(3, np.nan) if position_mm is None else position_mm
        row = np.concatenate([[time_s], position, pose.orientation.ravel(), pose.angles])
        self._numbers.frombytes(row.tobytes())
        self.last = pose

    @property
    def _rows(self) -> np.ndarray:
        return np.array(self._numbers).reshape(-1, _ANGLES.start + NUM_HINGES)

    def __len__(self) -> int:
        return len(self._numbers) // (_ANGLES.start + NUM_HINGES)

    @property
    def times_s(self) -> np.ndarray:
        """``(T,)`` times of the sightings."""
        return self._rows[:, _TIME]

    def wrist_mm(self) -> np.ndarray:
        """The wrist's ``(T, 3)`` path. A position that is not known is interpolated."""
        rows = self._rows
        palm = np.zeros((len(rows), 3))
        if len(known := rows[np.isfinite(rows[:, _POSITION]).all(axis=1)]):
            columns = known[:, _POSITION].T
            palm = np.column_stack([np.interp(rows[:, _TIME], known[:, _TIME], c) for c in columns])
        wrist = self.heads_mm(np.zeros(NUM_HINGES))[0]
        return (palm + rows[:, _ORIENTATION].reshape(-1, 3, 3) @ wrist) * _FROM_CAMERA

    def heads_mm(self, angles: np.ndarray) -> np.ndarray:
        """The ``(N, 3)`` nodes in the palm's frame, at these angles."""
        joints = joints_of(turns_of(angles, np.eye(3)), self.last.bones_mm)
        return armature.HEADS @ (joints if self.last.is_right else joints * MIRROR)

    def local_rotations(self, frames: np.ndarray) -> Iterator[np.ndarray]:
        """Batches ``(B, N, 3, 3)`` of each node's frame in its parent's, or the wrist's in space.

        Args:
            frames: ``(N, 3, 3)`` frames that a file gives a right hand's nodes at the rest angles.
        """
        rows = self._rows
        for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)):
            turned = turns_of(batch[:, _ANGLES], np.eye(3)).take(armature.TURNS, axis=1) @ frames
            local = turned.take(armature.PARENTS, axis=1).swapaxes(2, 3) @ turned
            if not self.last.is_right:
                local = mirrored(local)
            local[:, 0] = _FROM_CAMERA[:, None] * batch[:, _ORIENTATION].reshape(-1, 3, 3)
            yield local
