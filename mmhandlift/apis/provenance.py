"""Which file each result came from, so that a later call replaces only that file's results.

The record is in the cache, since result folders are laid out as MMPose's and scripts read all that
is in them.
"""

import os
import sqlite3
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from mmhandlift.files import cache_dir

_WAIT_S = 30


def _origin(path: Path) -> tuple[bytes, str]:
    """An input's path, and its size, time and inode, which stay with it when it is moved."""
    status = path.stat()
    return os.fsencode(path.resolve()), f'{status.st_size} {status.st_mtime_ns} {status.st_ino}'


class Provenance:
    """The record of one call's output folders."""

    def __init__(self, folders: Sequence[Path], database: sqlite3.Connection) -> None:
        self._folders = [os.fsencode(folder.resolve()) for folder in folders]
        self._database = database

    @classmethod
    @contextmanager
    def of(cls, folders: Sequence[Path]) -> Iterator['Provenance']:
        """Open the record. No other process changes it until the block ends."""
        with closing(_connect()) as database, database:
            yield cls(folders, database)

    def is_anothers(self, name: str, path: Path) -> bool:
        """Whether the results of this name are known to be those of another file."""
        query = 'SELECT 1 FROM results WHERE folder = ? AND name = ? AND path != ? AND stamp != ?'
        rows = ((folder, _key(name), *_origin(path)) for folder in self._folders)
        return any(self._database.execute(query, row).fetchone() for row in rows)

    def note(self, paths: Mapping[str, Path]) -> None:
        """Record the file behind each name."""
        origins = {_key(name): _origin(path) for name, path in paths.items()}
        rows = ((folder, name, *each) for folder in self._folders for name, each in origins.items())
        self._database.executemany('REPLACE INTO results VALUES (?, ?, ?, ?)', rows)


def _key(name: str) -> bytes:
    return os.fsencode(name.casefold())


def _connect() -> sqlite3.Connection:
    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        return _begin(cache_dir() / 'results.sqlite')
    except (OSError, sqlite3.Error) as error:
        warnings.warn(
            f'{cache_dir()}: {error}. Without a cache, results replace any of the same name',
            stacklevel=1,
        )
        return _begin(':memory:')


def _begin(place: str | Path) -> sqlite3.Connection:
    database = sqlite3.connect(place, _WAIT_S)
    database.execute('PRAGMA synchronous = OFF')
    database.execute('BEGIN IMMEDIATE')
    database.execute(
        'CREATE TABLE IF NOT EXISTS results (folder, name, path, stamp, PRIMARY KEY (folder, name))'
    )
    return database
