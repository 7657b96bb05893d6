"""From what a user typed to a list of sources."""

import glob
import io
import mimetypes
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.media.pictures import Color, Encoded, as_picture, is_picture, read_picture
from mmhandlift.media.video import USUAL_FPS, Clip, open_video
from mmhandlift.media.webcam import open_webcam

type _FileKind = Literal['picture', 'animation', 'video']

# Such a stream begins as a single JPEG does, so only its name tells them apart.
_MOTION_JPEG = ('.mjpeg', '.mjpg')


@dataclass(frozen=True, eq=False)
class Source:
    """One picture or one clip.

    Attributes:
        kind: What `data` is. For 'picture' it is a path or anything that `as_picture` takes, for
            'video' and 'animation' a path, for 'webcam' a number, and for 'frames' a list or an
            iterator of the sources of its pictures. An input that was not found is a 'picture'
            whose data is the `InputError` that `read` raises.
        data: See `kind`.
        label: What messages and results call it.
        listed: Whether the others should go on if it fails. That holds for a file from a folder or
            a pattern, and for one of several inputs that was not found.
        color: The order of an array's channels.
        fps: The rate of 'frames'.
    """

    kind: _FileKind | Literal['webcam', 'frames']
    data: Any
    label: str
    listed: bool = False
    color: Color = 'bgr'
    fps: float = USUAL_FPS

    @property
    def path(self) -> Path | None:
        """Its file, if it is one."""
        return self.data if isinstance(self.data, Path) else None

    @property
    def parts(self) -> list[Source]:
        """Its pictures if it is a list of frames, and otherwise itself."""
        return self.data if isinstance(self.data, list) else [self]

    @property
    def files(self) -> list[Path]:
        """The files that it is known to read."""
        return [part.path for part in self.parts if part.path]

    def pixels(self) -> int:
        """The size of its first picture file, from the header, or 0 if there is none to read."""
        if self.kind != 'video' and (files := self.files):
            from mmhandlift.media.picture_decoder import read_header

            with suppress(InputError):
                return read_header(files[0]).pixels
        return 0

    def read(self) -> np.ndarray:
        """Decode a picture."""
        if isinstance(self.data, InputError):
            raise self.data
        if self.path:
            return read_picture(self.path)
        return as_picture(self.data, self.label, self.color)

    def open(self) -> AbstractContextManager[Clip]:
        """Open any other kind."""
        if self.kind == 'frames':
            frames = ((index / self.fps, each.read()) for index, each in enumerate(self.data))
            return nullcontext(Clip(frames, self.fps, live=isinstance(self.data, Iterator)))
        if self.kind == 'animation':
            from mmhandlift.media.picture_decoder import animation

            frames = ((time_s, as_picture(a, self.label)) for time_s, a in animation(self.data))
            return nullcontext(Clip(frames, USUAL_FPS))
        return open_video(self.data) if self.kind == 'video' else open_webcam(self.data)


def list_sources(
    inputs: Any,
    fps: float | None = None,
    color: Color = 'bgr',
    on_skip: Callable[[Path], object] = lambda path: None,
) -> list[Source]:
    """Expand the inputs of a call, keeping their order.

    Args:
        inputs: A file, folder, pattern, array, PIL image, encoded bytes or 'webcam', or several.
        fps: Makes them the frames of one clip. An iterator is then not read until it plays.
        color: The order of the channels in arrays.
        on_skip: Called with each file of a folder or a pattern that is neither picture nor video.

    Raises:
        InputError: The only input, or a frame, was not found. One of several inputs becomes a
            source that raises when it is read, so that the rest can be done.
    """
    one = str | Encoded | np.ndarray | io.IOBase
    items = [inputs] if isinstance(inputs, one) or not isinstance(inputs, Iterable) else inputs
    lazy = isinstance(items, Iterator)
    found = (
        source
        for index, item in enumerate(items)
        for source in _expand(item, index, color, on_skip)
    )
    if fps is not None:
        pictures = map(_as_frame, found)
        return [Source('frames', pictures if lazy else list(pictures), 'frames', fps=fps)]
    sources = []
    for source in found:
        if lazy and not source.path and not source.listed:
            raise InputError('a stream of arrays needs fps=; for separate pictures, give a list')
        sources.append(source)
    if len(sources) == 1 and isinstance(sources[0].data, InputError):
        raise sources[0].data
    return sources


def _as_frame(source: Source) -> Source:
    if isinstance(source.data, InputError):
        raise source.data
    if source.kind != 'picture':
        raise InputError(f'{source.label}: fps is for a sequence of pictures, and this has its own')
    return source


def _expand(item: Any, index: int, color: Color, on_skip: Callable[[Path], object]) -> list[Source]:
    if not isinstance(item, str | os.PathLike):
        if not is_picture(item):
            raise InputError(
                f'input {index} is of type {type(item).__name__}; '
                'give a path, an array, a PIL image or encoded bytes'
            )
        noun = 'array' if isinstance(item, np.ndarray) else 'picture'
        return [Source('picture', item, f'{noun} {index}', color=color)]
    text = os.path.expanduser(item)
    if os.path.isfile(text):
        return [Source(_kind(Path(text)) or 'picture', Path(text), str(Path(text)))]
    if os.path.isdir(text):
        try:
            paths = list(Path(text).iterdir())
        except OSError as error:
            return _not_found(text, f'cannot list the folder: {error.strerror}')
    elif camera := re.fullmatch(r'webcam(?::(\d+))?', text):
        return [Source('webcam', int(camera[1] or 0), text)]
    elif glob.has_magic(text) and '://' not in text:
        paths = [Path(match) for match in glob.iglob(text, recursive=True)]
    else:
        return _not_found(text, 'no such file or folder')
    sources = []
    # Hidden files include the '._a.jpg' that macOS leaves beside 'a.jpg'.
    for path in sorted((p for p in paths if p.is_file() and p.name[0] != '.'), key=_natural_order):
        if kind := _kind(path):
            sources.append(Source(kind, path, str(path), listed=True))
        else:
            on_skip(path)
    return sources or _not_found(text, 'no picture or video is there')


def _not_found(text: str, cause: str) -> list[Source]:
    return [Source('picture', InputError(f'{text}: {cause}'), text, listed=True)]


def _kind(path: Path) -> _FileKind | None:
    """What a file holds. A broken one is what its name says, so that it is reported."""
    suffix = path.suffix.lower()
    if mimetypes.types_map.get(suffix, '').startswith('video/') or suffix in _MOTION_JPEG:
        return 'video'
    from mmhandlift.media.picture_decoder import UnknownFormatError, has_picture_suffix, read_header

    try:
        return 'animation' if read_header(path).animated else 'picture'
    except UnknownFormatError:
        from mmhandlift.media.video_decoder import is_video

        if is_video(path):
            return 'video'
    except InputError:
        pass
    return 'picture' if has_picture_suffix(path) else None


def _natural_order(path: Path) -> list[Any]:
    """Frame 2 comes before frame 10."""
    parts = re.split(r'(\d+)', str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
