"""The motion of every hand in one clip or picture, kept for the animation formats."""

from array import array
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mmhandlift.kinematics.bvh import bvh_text
from mmhandlift.kinematics.take import Take

if TYPE_CHECKING:
    from mmhandlift.results import Report

# BVH needs a frame time even for one frame.
_STILL_FPS = 30.0


class Motion:
    """Collects a source's frames. A still picture has no `fps`."""

    def __init__(self, fps: float | None) -> None:
        self._fps = fps or _STILL_FPS
        self._frames_s = array('d')
        self._takes: dict[tuple[int, str], Take] = {}

    def add(self, time_s: float | None, reports: Sequence[Report]) -> None:
        """Take the next frame's hands. Call it for a frame with none as well."""
        self._frames_s.append(time_s or 0.0)
        for index, report in enumerate(reports):
            key = report.fields.get('track_id', index), report.fields['hand_side']
            if key not in self._takes:
                self._takes[key] = Take(key[1], report.pose)
            self._takes[key].add(self._frames_s[-1], report.pose, report.place_mm)

    def bvh_files(self) -> Iterator[tuple[str, str]]:
        """For each hand, what follows NAME in its file's name, as '.hand_0.bvh', and the text."""
        if not self._takes:
            return
        start_s, steps = self._frames_s[0], len(self._frames_s) - 1
        length_s = self._frames_s[-1] - start_s
        # BVH has one rate. The stated one serves if it is right to within half a frame at the end.
        stated = abs(length_s * self._fps - steps) < 0.5 or not length_s
        step_s = 1 / self._fps if stated else length_s / steps
        times_s = start_s + step_s * np.arange(steps + 1)
        for name, take in self._named().items():
            yield f'.{name}.bvh', bvh_text(take, times_s, step_s)

    def glb(self) -> bytes:
        """One glTF binary with a skinned mesh for each hand."""
        from mmhandlift.kinematics.glb import glb_bytes  # its library takes 0.2 s to import

        return glb_bytes(self._named(), np.array(self._frames_s))

    def _named(self) -> dict[str, Take]:
        """A track that changed its side is two skeletons. The shorter adds its side to its name."""
        named: dict[str, Take] = {}
        for (identity, side), take in sorted(self._takes.items(), key=_by_identity_then_length):
            name = f'hand_{identity}'
            named[f'{name}_{side}' if name in named else name] = take
        return named


def _by_identity_then_length(item: tuple[tuple[int, str], Take]) -> tuple[int, int]:
    return item[0][0], -len(item[1])
