"""Which file each result came from, so that a later call replaces only that file's results.

The record is in the cache, since result folders are laid out as MMPose's and scripts read all that
is in them.
"""

import os
import sqlite3
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from mmhandlift.files import cache_dir

_WAIT_S = 30
_BY_KEY = 'WHERE folder = ? AND name = ?'
# How long a call that was killed keeps the names that it had yet to write.
_CLAIM_S = 24 * 3600

#: Whose a name is: this file's, another's, that of a call which is still at work, or not known.
Owner = Literal['same', 'other', 'busy', None]


class Provenance:
    """One call's view of the record of its output folders."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = [os.fsencode(folder.resolve()) for folder in folders]
        self._claimed: list[tuple[bytes, bytes]] = []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Open the record for `owner` and `claim`. Other calls wait until the block ends."""
        with closing(_connect()) as self._database, self._database:
            yield

    def owner(self, name: str, path: Path) -> Owner:
        """Whose the results of this name are, as seen from the input at `path`."""
        query = f'SELECT path = ? OR stamp = ?, busy_until > ? FROM results {_BY_KEY}'
        asked = *_origin(path), time.time()
        found = (self._database.execute(query, (*asked, *key)) for key in self._keys(name))
        rows = [row for each in found for row in each]
        others = [busy for same, busy in rows if not same]
        if others:
            return 'busy' if any(others) else 'other'
        return 'same' if rows else None

    def claim(self, paths: Mapping[str, Path]) -> None:
        """Record the file behind each name, and hold the names until `release`."""
        until = time.time() + _CLAIM_S
        origins = {name: _origin(path) for name, path in paths.items()}
        rows = [(*key, *each, until) for name, each in origins.items() for key in self._keys(name)]
        self._database.executemany('REPLACE INTO results VALUES (?, ?, ?, ?, ?)', rows)
        self._claimed = [row[:2] for row in rows]

    def release(self) -> None:
        """From now on, a name is held only for as long as its results exist."""
        if self._claimed:
            with self.locked():
                statement = f'UPDATE results SET busy_until = 0 {_BY_KEY}'
                self._database.executemany(statement, self._claimed)

    def _keys(self, name: str) -> list[tuple[bytes, bytes]]:
        return [(folder, os.fsencode(name.casefold())) for folder in self._folders]


def _origin(path: Path) -> tuple[bytes, str]:
    """An input's path, and its size, time and inode, which stay with it when it is moved."""
    status = path.stat()
    return os.fsencode(path.resolve()), f'{status.st_size} {status.st_mtime_ns} {status.st_ino}'


def _connect() -> sqlite3.Connection:
    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        return _begin(cache_dir() / 'results.sqlite')
    except (OSError, sqlite3.Error) as error:
        warnings.warn(
            f'{cache_dir()}: {error}. Without a cache, results replace earlier ones of their name',
            stacklevel=1,
        )
        return _begin(':memory:')


def _begin(place: str | Path) -> sqlite3.Connection:
    database = sqlite3.connect(place, _WAIT_S)
    database.execute('PRAGMA synchronous = OFF')
    database.execute('BEGIN IMMEDIATE')
    columns = 'folder, name, path, stamp, busy_until, PRIMARY KEY (folder, name)'
    database.execute(f'CREATE TABLE IF NOT EXISTS results ({columns})')
    return database
