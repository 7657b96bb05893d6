"""Drawings as files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mmhandlift.media.pictures import write_picture
from mmhandlift.media.video import VideoWriter
from mmhandlift.overlap import write_behind
from mmhandlift.sinks.frame import Frame, PathFor


@contextmanager
def drawing_sink(path_for: PathFor, fps: float | None) -> Iterator[Callable[[Frame], None]]:
    """Write ``NAME.jpg`` or, drawing while the networks go on, ``NAME.mp4``."""
    if fps is None:
        yield lambda frame: write_picture(path_for('.jpg'), frame.drawing)
        return

    def encode(frame: Frame) -> None:
        video.write(frame.time_s or 0.0, frame.drawing)

    with VideoWriter.open(path_for('.mp4'), fps) as video, write_behind(encode) as write:
        yield write
