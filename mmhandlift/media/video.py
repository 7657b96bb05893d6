"""Moving pictures, one frame at a time, so that memory does not grow with a clip."""

import itertools
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.files import atomic_path
from mmhandlift.media.pictures import MAX_PIXELS

# FFmpeg goes by content, not by suffix, and its playlist formats open other files and URLs.
_DEMUXERS = {
    'mov': ('.mp4', '.m4v', '.mov', '.3gp'),
    'matroska': ('.mkv', '.webm'),
    'avi': ('.avi',),
    'mpegts': ('.mts', '.m2ts'),
    'mpeg': ('.mpg', '.mpeg'),
    'asf': ('.wmv',),
    'flv': ('.flv',),
}
VIDEO_SUFFIXES = frozenset(suffix for suffixes in _DEMUXERS.values() for suffix in suffixes)

_USUAL_FPS = 30.0
# A whole file's packets may end a little before the length in its header.
_LENGTH_SLACK_S = 0.25
_CLOCK = Fraction(1, 90_000)
_PYAV = int(av.__version__.split('.')[0])
# PyAV 19 reads tags that are not UTF-8 unasked, and has no such keyword. Python 3.10 stops at 17.
_ANY_TAGS: dict[str, Any] = {'metadata_errors': 'replace'} if _PYAV < 19 else {}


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
    """Open a video file. Reading its frames raises `InputError` where it is damaged or cut."""
    options = {
        'format_whitelist': ','.join(_DEMUXERS),
        'protocol_whitelist': 'file',
        'max_pixels': str(MAX_PIXELS),
    }
    try:
        container = av.open(f'file:{path}', options=options, **_ANY_TAGS)
    except av.FFmpegError as error:
        raise InputError(f'{path}: cut short, or not a video: {error.strerror}') from None
    with container:
        stream = container.streams.best('video')
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise InputError(f'{path}: holds no video that can be decoded')
        if stream.width * stream.height > MAX_PIXELS:
            raise InputError(f'{path}: frames are larger than the limit of {MAX_PIXELS:,} pixels')
        stream.codec_context.options = {'max_pixels': options['max_pixels']}
        fps = float(stream.average_rate or stream.guessed_rate or _USUAL_FPS)
        yield Clip(_upright(_decode(path, container, stream), fps), fps, stream.frames)


def _decode(
    path: Path, container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[av.VideoFrame]:
    count, reached_s = 0, 0.0
    try:
        # Every stream counts towards the length, since the sound may outlast the picture.
        for packet in container.demux():
            if packet.pts is not None and packet.time_base:
                end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                reached_s = max(reached_s, end_s)
            if packet.stream is not stream:
                continue
            if packet.is_corrupt:
                raise InputError(f'{path}: cut short or damaged after {count} frames')
            for frame in stream.decode(packet):
                count += 1
                yield frame
    except av.FFmpegError as error:
        raise InputError(f'{path}: damaged after {count} frames: {error.strerror}') from None
    length_s = ((container.duration or 0) + min(container.start_time or 0, 0)) / av.time_base
    slack_s = max(_LENGTH_SLACK_S, 2 * reached_s / max(count, 1))
    if count == 0 or 0 < reached_s < length_s - slack_s:
        raise InputError(f'{path}: cut short after {count} frames, of {length_s:.1f} s')


def _upright(frames: Iterator[av.VideoFrame], fps: float) -> Generator[tuple[float, np.ndarray]]:
    turns = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
    # One converter for the clip: a frame's own would be set up again each time.
    converter = av.video.reformatter.VideoReformatter()
    start_s, time_s = None, -1 / fps
    for frame in frames:
        if start_s is None:
            start_s = frame.time or 0.0
        # AVI has no reliable stamps, and a stream that was joined may start its clock again.
        stamp_s = time_s if frame.time is None else frame.time - start_s
        time_s = stamp_s if stamp_s > time_s else time_s + 1 / fps
        image = converter.reformat(frame, format='bgr24').to_ndarray()
        turn = turns.get(round(frame.rotation / 90) % 4)
        yield time_s, np.ascontiguousarray(image) if turn is None else cv2.rotate(image, turn)


@contextmanager
def open_webcam(index: int) -> Iterator[Clip]:
    """Open a camera. Its frames are stamped as they arrive."""
    camera = cv2.VideoCapture(index)

    def frames() -> Generator[tuple[float, np.ndarray]]:
        start_s = None
        for count in itertools.count():
            arrived, image = camera.read()
            if not arrived:
                raise InputError(f'webcam:{index}: the camera stopped after {count} frames')
            now_s = time.perf_counter()
            start_s = now_s if start_s is None else start_s
            yield now_s - start_s, image

    try:
        if not camera.isOpened():
            raise InputError(f'webcam:{index}: no such camera, or no permission to use it')
        fps = camera.get(cv2.CAP_PROP_FPS)
        yield Clip(frames(), fps if fps > 0 else _USUAL_FPS, live=True)
    finally:
        camera.release()


def clip_of(images: Iterable[np.ndarray], fps: float, live: bool) -> Clip:
    """Treat pictures as the evenly spaced frames of a video."""
    return Clip(((index / fps, image) for index, image in enumerate(images)), fps, live=live)


class VideoWriter:
    """Writes H.264 in MP4 as browsers need it: 4:2:0, even sides and the index first."""

    def __init__(self, container: av.container.OutputContainer, fps: float) -> None:
        self._container = container
        rate = Fraction(fps).limit_denominator(1001)
        options = {'preset': 'ultrafast', 'crf': '21'}
        self._stream = container.add_stream('libx264', rate, options, time_base=_CLOCK)
        self._stream.pix_fmt = 'yuv420p'
        self._stream.codec_context.time_base = _CLOCK
        self._stream.codec_context.thread_type = 'FRAME'
        # OpenCV converts with BT.601, and players assume BT.709 for large frames unless told.
        self._stream.codec_context.colorspace = 6
        self._period = round(1 / (rate * _CLOCK))
        self._pts = -1

    @classmethod
    @contextmanager
    def open(cls, path: Path, fps: float) -> Iterator[VideoWriter]:
        """Write a video that appears at `path` once the block succeeds."""
        with (
            atomic_path(path) as partial,
            av.open(f'file:{partial}', 'w', 'mp4', {'movflags': '+faststart'}) as container,
        ):
            writer = cls(container, fps)
            yield writer
            writer._encode(None)

    def write(self, time_s: float, image_bgr: np.ndarray) -> None:
        """Add a frame. It is scaled to the size of the first if it differs."""
        height, width = image_bgr.shape[:2]
        if height % 2 or width % 2:
            image_bgr = cv2.copyMakeBorder(
                image_bgr, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE
            )
        if self._pts < 0:
            self._stream.height, self._stream.width = image_bgr.shape[:2]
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
