"""From what a user typed to a list of sources."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.media.pictures import PICTURE_SUFFIXES, as_picture, count_pixels, read_picture
from mmhandlift.media.video import VIDEO_SUFFIXES, Clip, clip_of, open_video, open_webcam


@dataclass(frozen=True, eq=False)
class Source:
    """One picture or one clip.

    Attributes:
        kind: What `data` is: a path or an array for 'picture', a path for 'video', a number for
            'webcam', and the sources of its pictures and their rate for 'frames'.
        data: See `kind`.
        label: What messages and results call it.
        listed: Whether it came from a folder or a pattern, rather than being named itself.
    """

    kind: Literal['picture', 'video', 'webcam', 'frames']
    data: Any
    label: str
    listed: bool = False

    @property
    def path(self) -> Path | None:
        """Its file, if it is one."""
        return self.data if isinstance(self.data, Path) else None

    @property
    def files(self) -> list[Path]:
        """The files that it is known to read."""
        if self.kind == 'frames' and isinstance(self.data[0], list):
            return [path for picture in self.data[0] for path in picture.files]
        return [self.path] if self.path else []

    def pixels(self) -> int:
        """The size of its first picture file, from the header, or 0 if there is none to read."""
        if self.kind != 'video' and (files := self.files):
            with suppress(InputError):
                return count_pixels(files[0])
        return 0

    def read(self) -> np.ndarray:
        """Decode a picture."""
        return read_picture(self.path) if self.path else as_picture(self.data, self.label)

    def open(self) -> AbstractContextManager[Clip]:
        """Open any other kind."""
        if self.kind == 'frames':
            pictures, fps = self.data
            images = (picture.read() for picture in pictures)
            return nullcontext(clip_of(images, fps, live=isinstance(pictures, Iterator)))
        return open_video(self.data) if self.kind == 'video' else open_webcam(self.data)


def list_sources(inputs: Any, fps: float | None = None) -> list[Source]:
    """Expand files, folders, patterns, arrays, 'webcam' and lists of those, keeping their order.

    With `fps`, they are the frames of one clip, and an iterator is not read until it plays.
    """
    single = isinstance(inputs, str | bytes | np.ndarray) or not isinstance(inputs, Iterable)
    lazy = isinstance(inputs, Iterator)
    items = enumerate([inputs] if single else inputs)
    found = (source for index, item in items for source in _expand(item, index))
    if fps is not None:
        pictures = map(_as_frame, found)
        return [Source('frames', (pictures if lazy else list(pictures), fps), 'frames')]
    sources = []
    for source in found:
        if lazy and not source.path:
            raise InputError('a stream of arrays needs fps=; for separate pictures, give a list')
        sources.append(source)
    return sources


def _as_frame(source: Source) -> Source:
    if source.kind != 'picture':
        raise InputError(f'{source.label}: fps is for a sequence of pictures, and this has its own')
    return source


def _expand(item: Any, index: int) -> list[Source]:
    if isinstance(item, np.ndarray):
        return [Source('picture', item, f'array {index}')]
    if not isinstance(item, str | os.PathLike):
        raise InputError(f'input {index} is of type {type(item).__name__}; give a path or an array')
    text = os.path.expanduser(item)
    if os.path.isfile(text):
        return [_file(Path(text), listed=False)]
    if os.path.isdir(text):
        paths = list(Path(text).iterdir())
    elif camera := re.fullmatch(r'webcam(?::(\d+))?', text):
        return [Source('webcam', int(camera[1] or 0), text)]
    elif glob.has_magic(text) and '://' not in text:
        paths = [Path(match) for match in glob.iglob(text, recursive=True)]
    else:
        raise InputError(f'{text}: no such file or folder')
    # Hidden files include the '._a.jpg' that macOS leaves beside 'a.jpg'.
    suffixes = PICTURE_SUFFIXES | VIDEO_SUFFIXES
    wanted = [p for p in paths if p.suffix.lower() in suffixes and p.name[0] != '.' and p.is_file()]
    if not wanted:
        raise InputError(f'{text}: no picture or video is there')
    return [_file(path, listed=True) for path in sorted(wanted, key=_natural_order)]


def _file(path: Path, listed: bool) -> Source:
    is_video = path.suffix.lower() in VIDEO_SUFFIXES
    return Source('video' if is_video else 'picture', path, str(path), listed)


def _natural_order(path: Path) -> list[Any]:
    """Frame 2 comes before frame 10."""
    parts = re.split(r'(\d+)', str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
