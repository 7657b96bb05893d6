"""The motion of every hand in one clip or picture, kept for the animation formats."""

import io
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mmhandlift.kinematics.bvh import BvhRecorder

if TYPE_CHECKING:
    from mmhandlift.results import Report


class Motion:
    """Collects a source's frames. A still picture has no `fps`."""

    def __init__(self, fps: float | None) -> None:
        self._fps = fps or 1.0
        self._tracks: dict[int, BvhRecorder] = {}

    def add(self, time_s: float | None, reports: Sequence[Report]) -> None:
        """Take the next frame's hands. Call it for a frame with none as well."""
        for index, report in enumerate(reports):
            result = report.as_dict()
            identity = result.get('track_id', index)
            if identity not in self._tracks:
                self._tracks[identity] = BvhRecorder(io.StringIO(), self._fps, report.hand.is_right)
            joints_mm = np.add(result['keypoints_3d'], result.get('position') or 0)
            self._tracks[identity].add(time_s or 0.0, joints_mm)

    def bvh_files(self) -> Iterator[tuple[str, str]]:
        """For each hand, what follows NAME in its file's name, as '.hand_0.bvh', and the text."""
        for identity, recorder in self._tracks.items():
            recorder.save(file := io.StringIO())
            yield f'.hand_{identity}.bvh', file.getvalue()

    def glb(self) -> bytes:
        """One glTF binary with a skinned mesh for each hand."""
        raise NotImplementedError
