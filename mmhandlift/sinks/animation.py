"""BVH and glTF."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mmhandlift.kinematics.motion import Motion
from mmhandlift.sinks.frame import Frame, PathFor


@contextmanager
def bvh_sink(path_for: PathFor, fps: float | None) -> Iterator[Callable[[Frame], None]]:
    """Write ``NAME.hand_ID.bvh`` for each hand."""
    motion = Motion(fps)
    yield lambda frame: motion.add(frame.time_s, frame.reports)
    for suffix, text in motion.bvh_files():
        path_for(suffix).write_text(text, encoding='utf-8', newline='')


@contextmanager
def glb_sink(path_for: PathFor, fps: float | None) -> Iterator[Callable[[Frame], None]]:
    """Write ``NAME.glb`` with every hand."""
    motion = Motion(fps)
    yield lambda frame: motion.add(frame.time_s, frame.reports)
    path_for('.glb').write_bytes(motion.glb())
