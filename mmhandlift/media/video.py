"""Moving pictures, one frame at a time, so that memory does not grow with a clip."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mmhandlift.files import atomic_path

if TYPE_CHECKING:
    import av

#: The rate of a clip that neither states nor shows one.
USUAL_FPS = 30.0
_CLOCK = Fraction(1, 90_000)


@dataclass(frozen=True)
class Clip:
    """A stream of frames.

    Attributes:
        frames: Seconds since the first frame, always rising, and the upright BGR picture.
        fps: The usual rate, which the times may stray from.
        length: How many frames to expect, or 0 if that is not known.
        live: Whether frames arrive in real time, so that reading ahead would only add lag.
    """

    frames: Generator[tuple[float, np.ndarray]]
    fps: float
    length: int = 0
    live: bool = False


@contextmanager
def open_video(path: Path) -> Iterator[Clip]:
    """Open a video. Its frames may change size on the way.

    Raises:
        InputError: It cannot be opened. For a file that is cut short or damaged, the frames raise
            this after the last one that could be decoded.
    """
    from mmhandlift.media import video_decoder

    with video_decoder.open_stream(path) as stream:
        fps = video_decoder.frame_rate(path, stream) or USUAL_FPS
        yield Clip(video_decoder.frames(path, stream, fps), fps, stream.frames)


class VideoWriter:
    """Writes H.264 in MP4 as browsers need it: 4:2:0, even sides and the index first."""

    def __init__(self, container: av.container.OutputContainer, fps: float) -> None:
        self._container = container
        rate = Fraction(max(fps, 0.001)).limit_denominator(1001)  # a time-lapse's may be less
        options = {'preset': 'ultrafast', 'crf': '21'}
        self._stream = container.add_stream('libx264', rate, options, time_base=_CLOCK)
        self._codec = self._stream.codec_context
        self._codec.pix_fmt = 'yuv420p'
        self._codec.time_base = _CLOCK
        self._codec.thread_type = 'FRAME'
        # OpenCV converts with BT.601, and players assume BT.709 for large frames unless told.
        self._codec.colorspace = 6
        self._period = round(1 / (rate * _CLOCK))
        self._pts = -1

    @classmethod
    @contextmanager
    def open(cls, path: Path, fps: float) -> Iterator[VideoWriter]:
        """Write a video that appears at `path` once the block succeeds."""
        import av

        with (
            atomic_path(path) as partial,
            av.open(f'file:{partial}', 'w', 'mp4', {'movflags': '+faststart'}) as container,
        ):
            writer = cls(container, fps)
            yield writer
            writer._encode(None)

    def write(self, time_s: float, image_bgr: np.ndarray) -> None:
        """Add a frame. It is scaled to the size of the first if it differs."""
        import av

        height, width = image_bgr.shape[:2]
        if height % 2 or width % 2:
            image_bgr = cv2.copyMakeBorder(
                image_bgr, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE
            )
        if self._pts < 0:
            self._codec.height, self._codec.width = image_bgr.shape[:2]
        planes = np.asarray(cv2.cvtColor(image_bgr, cv2.COLOR_BGR2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_numpy_buffer(planes, format='yuv420p')
        frame.pts = self._pts = max(round(time_s / _CLOCK), self._pts + 1)
        frame.time_base = _CLOCK
        self._encode(frame)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            # MP4 takes each length from the next stamp; this one is for the last frame.
            packet.duration = self._period
            self._container.mux(packet)
