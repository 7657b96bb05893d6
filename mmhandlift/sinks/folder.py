"""An output folder, with its hidden record of the files that we wrote there."""

import hashlib
import json
import os
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mmhandlift.errors import InputError

if TYPE_CHECKING:
    from filelock import BaseFileLock

RECORDS = '.mmhandlift'


class Entry(NamedTuple):
    """What is recorded of one file.

    Attributes:
        sha256: Its digest as we left it.
        origin: A digest of the input, or None if that cannot be read again.
        frames: How many pictures or frames it covers.
    """

    sha256: str
    origin: str | None
    frames: int

    def is_from(self, origin: str | None) -> bool:
        """Whether it is known to come from that input."""
        return origin is not None and origin == self.origin


class Folder:
    """A place for results. Nothing is made on disk until `scratch` is asked for.

    Args:
        path: The folder, which need not exist yet.
        nested: Keep the record in its parent. Scripts read everything in ``predictions/``.

    Raises:
        InputError: It cannot be written to.
    """

    def __init__(self, path: Path, nested: bool = False) -> None:
        nearest = next(p for p in (path, *path.absolute().parents) if os.path.lexists(p))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f'{nearest}: not a folder that results can be written to')
        self.path = path.resolve()
        own, parents = self.path / RECORDS, self.path.parent / RECORDS / self.path.name
        if nearest == path:
            nested = nested and not path.is_symlink() and os.access(path.parent, os.W_OK)
        self.records = parents if (nested or parents.is_dir()) and not own.is_dir() else own
        self._scratch: Path | None = None
        self._opening = threading.Lock()

    def locked(self) -> BaseFileLock:
        """A lock against other threads and processes, to hold while reading or writing records."""
        return _lock(self.records / '.lock')

    def record(self, name: str) -> dict[str, Entry]:
        """The files of this name that we wrote and that still exist, by what follows the name."""
        try:
            entries = json.loads(self._record_path(name).read_bytes())
            kept = (suffix for suffix in entries if os.path.lexists(self.path / f'{name}{suffix}'))
            return {suffix: Entry(*entries[suffix]) for suffix in kept}
        # Without a record the files count as the user's, which loses nothing.
        except OSError, ValueError, TypeError:
            return {}

    def save_record(self, name: str, entries: dict[str, Entry]) -> None:
        """Replace what `record` gives."""
        self._record_path(name).write_text(json.dumps(entries))

    def _record_path(self, name: str) -> Path:
        return self.records / hashlib.sha256(os.fsencode(name)).hexdigest()[:32]

    def scratch(self) -> Path:
        """This object's own folder for unfinished files. Those of killed calls are removed."""
        with self._opening:
            if self._scratch is None:
                self.path.mkdir(parents=True, exist_ok=True)
                (root := self.records / '.unfinished').mkdir(parents=True, exist_ok=True)
                with self.locked():
                    for other in root.iterdir():
                        with suppress(OSError), _lock(other / 'lock', timeout=0):
                            shutil.rmtree(other, ignore_errors=True)
                    self._scratch = Path(tempfile.mkdtemp(dir=root))
                    self._in_use = _lock(self._scratch / 'lock')
                    self._in_use.acquire()
            return self._scratch

    def close(self) -> None:
        """Discard the unfinished files."""
        if self._scratch:
            with self.locked():
                self._in_use.release()
                shutil.rmtree(self._scratch, ignore_errors=True)
            self._scratch = None


def _lock(path: Path, timeout: float = -1) -> BaseFileLock:
    """A lock that the system releases if its process is killed."""
    from filelock import FileLock  # which is slow to import, and most calls write nothing

    return FileLock(path, timeout, thread_local=False, poll_interval=0.002)
