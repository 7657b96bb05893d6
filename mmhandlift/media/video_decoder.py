"""From a video file to the frames that FFmpeg would display.

Import this module only where a file needs it, since PyAV adds to the time of the first result.
"""

import itertools
import math
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer

from mmhandlift.errors import InputError
from mmhandlift.media.limit import MAX_PIXELS, check_size
from mmhandlift.media.orientation import oriented

# FFmpeg also plays text files and still pictures, but they are no videos.
_NOT_VIDEO = frozenset({'adf', 'bin', 'idf', 'image2', 'tty', 'xbin'})
# Up to this score, FFmpeg warns that it may have mistaken the format.
_DOUBTFUL_SCORE = 25
# These store their length. For other containers FFmpeg estimates it from what is there.
_STATE_THEIR_LENGTH = frozenset({'asf', 'avi', 'flv', 'matroska', 'mov'})
# A whole file's packets may end a little before the length in its header.
_LENGTH_SLACK_S = 0.25
# In a format whose clock may jump, FFmpeg takes a longer gap for the join of two recordings.
_JUMP_S = 10
# A file with no rate is often given that of its millisecond clock.
_CLOCK_RATE = 1000
_PACKETS_TO_MEASURE = 300


@contextmanager
def open_stream(path: Path) -> Iterator[av.VideoStream]:
    """Open the main video stream of a file, whatever the file is called."""
    limit = {'max_pixels': str(MAX_PIXELS)}
    with ExitStack() as stack:
        try:
            file = stack.enter_context(open(path, 'rb'))
        except OSError as error:
            raise InputError(f'{path}: cannot read the video: {error.strerror}') from None
        try:
            # With the file open already and no protocol allowed, a playlist can reach nothing.
            options = {'protocol_whitelist': 'none', **limit}
            container = stack.enter_context(av.open(file, 'r', options=options))
        except av.FFmpegError, OSError:
            raise InputError(f'{path}: cut short, or not a video that can be read') from None
        stream, name = container.streams.best('video'), container.format.name
        if (
            not isinstance(stream, av.VideoStream)
            or stream.codec_context is None
            or stream.disposition & av.stream.Disposition.attached_pic
            or name in _NOT_VIDEO
            or (name.endswith('_pipe') and name != 'jpeg_pipe')
        ):
            raise InputError(f'{path}: holds no video that can be read')
        check_size(stream.codec_context.width, stream.codec_context.height, path)
        stream.codec_context.options = {**limit}
        # PyAV makes up the stamps that AVI lacks, and they mislead FFmpeg's own estimate.
        container.flags &= ~av.container.Flags.gen_pts.value
        yield stream


def is_video(path: Path) -> bool:
    """Whether FFmpeg is sure that the file is a video."""
    with suppress(InputError), open_stream(path) as stream:
        return cast(InputContainer, stream.container).probe_score > _DOUBTFUL_SCORE
    return False


def frame_rate(path: Path, stream: av.VideoStream) -> float | None:
    """The rate that the file states, or else the mean rate of its first frames."""
    if stream.average_rate and stream.average_rate < _CLOCK_RATE:
        return float(stream.average_rate)
    with open_stream(path) as again:
        packets = (packet for packet in _packets(again) if packet.stream is again)
        stamps = set(map(_stamp_s, itertools.islice(packets, _PACKETS_TO_MEASURE)))
    known = [stamp for stamp in stamps if stamp is not None]
    return (len(known) - 1) / (max(known) - min(known)) if len(known) > 1 else None


def frames(path: Path, stream: av.VideoStream, fps: float) -> Generator[tuple[float, np.ndarray]]:
    """Each frame's time and its BGR picture, with square pixels and the display matrix applied."""
    may_jump = stream.container.format.flags & av.format.Flags.ts_discont.value
    clock = _Clock(1 / fps, _JUMP_S if may_jump else math.inf)
    # One converter for the clip: a frame's own would be set up again each time.
    converter = av.video.reformatter.VideoReformatter()
    aspect = float(stream.sample_aspect_ratio or 1)
    for stamp, frame in _decode(path, stream):
        width = max(round(frame.width * aspect), 1)
        check_size(width, frame.height, path)
        try:
            image = converter.reformat(frame, width, frame.height, 'bgr24').to_ndarray()
        except av.FFmpegError:
            raise InputError(f'{path}: FFmpeg cannot convert its colours to RGB') from None
        if (matrix := frame.side_data.get('DISPLAYMATRIX')) is not None:
            image = oriented(image, np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].T)
        stamp_s = None if stamp is None else float(stamp * stream.time_base)
        yield clock.time_s(stamp_s), np.ascontiguousarray(image)


class _Clock:
    """Turns stamps, which may be missing, repeat or start again, into times that rise from 0."""

    def __init__(self, period_s: float, jump_s: float) -> None:
        self._period_s, self._jump_s = period_s, jump_s
        self._time_s, self._stamp_s, self._origin_s = -period_s, math.inf, 0.0

    def time_s(self, stamp_s: float | None) -> float:
        time_s = self._time_s + self._period_s
        if stamp_s is not None:
            if not 0 <= stamp_s - self._stamp_s <= self._jump_s:
                self._origin_s = stamp_s - time_s
            elif stamp_s > self._stamp_s and stamp_s - self._origin_s > self._time_s:
                time_s = stamp_s - self._origin_s
            self._stamp_s = stamp_s
        self._time_s = time_s
        return time_s


def _decode(path: Path, stream: av.VideoStream) -> Iterator[tuple[int | None, av.VideoFrame]]:
    """Stamps and frames. Like a player, it goes on past damage, but raises for that at the end."""
    frame = None
    count, reached_s, damaged, cut = 0, 0.0, False, False
    for packet in itertools.chain(_packets(stream), [None]):
        if packet is not None:
            # Every stream counts towards the length, since the sound may outlast the picture.
            duration_s = float((packet.duration or 0) * packet.time_base)
            reached_s = max(reached_s, (_stamp_s(packet) or 0) + duration_s)
            # Only the last packet tells: those at the join of two recordings are marked as well.
            cut = packet.is_corrupt
            if packet.stream is not stream:
                continue
            if not packet.size:
                # This is how Theora stores a frame that equals the one before.
                if frame is not None and stream.name == 'theora':
                    count += 1
                    yield packet.pts, frame
                continue
        try:
            decoded = stream.decode(packet)
        except av.FFmpegError:
            # A recording may begin between two key frames.
            damaged = count > 0
            continue
        for frame in decoded:
            count += 1
            yield frame.best_effort_timestamp, frame
    if count == 0:
        raise InputError(f'{path}: cut short, or holds no frame that can be decoded')
    container = cast(InputContainer, stream.container)
    if container.format.name.split(',')[0] in _STATE_THEIR_LENGTH:
        length_s = ((container.duration or 0) + min(container.start_time or 0, 0)) / av.time_base
        cut |= 0 < reached_s < length_s - max(_LENGTH_SLACK_S, 2 * reached_s / count)
    if cut:
        raise InputError(f'{path}: cut short after {count} frames')
    if damaged:
        raise InputError(f'{path}: damaged; {count} frames could be read')


def _packets(stream: av.VideoStream) -> Iterator[av.Packet]:
    """The packets of every stream in the file, without those that PyAV adds to mark the end."""
    container = cast(InputContainer, stream.container)
    try:
        yield from (packet for packet in container.demux() if packet.size or packet.pts)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f'{container.name}: cut short or damaged: {error.strerror}') from None


def _stamp_s(packet: av.Packet) -> float | None:
    stamp = packet.dts if packet.pts is None else packet.pts
    return None if stamp is None else float(stamp * packet.time_base)
