"""Where the package keeps things on disk, and how it writes them."""

import os
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import platformdirs


def cache_dir() -> Path:
    """The folder for things that can be made again: ``$MMHANDLIFT_CACHE``, or the user's cache."""
    return Path(os.environ.get('MMHANDLIFT_CACHE') or platformdirs.user_cache_path('mmhandlift'))


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Give a hidden sibling of `path` to write, which replaces `path` once the block succeeds.

    A reader, a second writer, a kill or a full disk therefore never meets half a file.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'.{uuid.uuid4().hex}.partial{path.suffix}')
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def open_text(path: Path) -> IO[str]:
    """Open a UTF-8 file to write. Bytes in a name that are not UTF-8 become escapes."""
    return path.open('w', encoding='utf-8', errors='backslashreplace', newline='')


@contextmanager
def atomic_text(path: str | Path) -> Iterator[IO[str]]:
    """Open a UTF-8 file to write through `atomic_path`."""
    with atomic_path(path) as partial, open_text(partial) as file:
        yield file


def store_in_cache(path: Path, write: Callable[[Path], object]) -> None:
    """Write a cache entry atomically. A cache that cannot be written only costs time."""
    try:
        with atomic_path(path) as partial:
            write(partial)
    except OSError as error:
        message = f'{error}; set MMHANDLIFT_CACHE to a writable folder for a quicker start'
        warnings.warn(message, stacklevel=1)


def config_path(name: str) -> Path:
    """The installed copy of ``configs/NAME.py``."""
    return Path(__file__).parent / '.mim' / 'configs' / f'{name}.py'


def weights_path(name: str) -> Path:
    """The bundled weights of the config with that name."""
    return Path(__file__).parent / 'weights' / f'{name}.safetensors'


def graph_path(kind: str) -> Path:
    """The bundled ONNX graph of the 'pose' network or of the 'finder'."""
    return weights_path(f'bundled_{kind}').with_suffix('.onnx')
