"""The one rule for replacing a file.

We replace a file only if we wrote it, it is unchanged since, and, for a name that we chose, it came
from the same input content. Otherwise a name that we chose moves on to the next free one, and a
name that the user gave is refused unless they ask to overwrite it.

Files are written out of sight and get their name only once they are finished, under a lock. No
name is therefore held in advance, and no reader meets half a file.
"""

import hashlib
import itertools
import os
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

from mmhandlift.errors import InputError
from mmhandlift.sinks.folder import Entry, Folder

type _Key = tuple[Folder, str]


def digest(path: Path) -> str | None:
    """A regular file's SHA-256, or None for anything else."""
    if not path.is_file():
        return None
    with path.open('rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()


class Draft:
    """Unfinished files that will share a name, each in its folder and with its suffix.

    Args:
        kinds: The folder and last suffix of each kind of file, even if this draft gets none of it.
        origin: A digest of the input, or None if that cannot be read again.
    """

    def __init__(self, kinds: Iterable[_Key], origin: str | None) -> None:
        self._kinds, self._origin = set(kinds), origin
        self._folders = sorted({folder for folder, _ in self._kinds}, key=lambda f: f.path)
        self._files: dict[_Key, Path] = {}

    def path(self, folder: Folder, suffix: str, extension: str = '') -> Path:
        """Where to write what will be NAME and `suffix`. Writers that need one get `extension`."""
        self._files[folder, suffix] = folder.scratch() / f'{uuid.uuid4().hex}{suffix}{extension}'
        return self._files[folder, suffix]

    def place(
        self, names: Iterable[str], frames: int, complete: bool, given: str | None = None
    ) -> str:
        """Give the files the first of `names` that the rule allows, and return it.

        Args:
            names: Names without end.
            frames: How many pictures or frames the files cover.
            complete: False if the run was cut short. It then leaves longer results as they are.
            given: The digest of a file under the first name that the user lets us replace.
        """
        new = {k: Entry(digest(p) or '', self._origin, frames) for k, p in self._files.items()}
        with ExitStack() as locks:
            for folder in self._folders:
                locks.enter_context(folder.locked())
            for name in names:
                old = {(f, s): entry for f in self._folders for s, entry in f.record(name).items()}
                if self._may_take(name, old, given):
                    break
                given = None
            longer = {
                _kind(key)
                for key, entry in old.items()
                if not complete and entry.is_from(self._origin) and entry.frames > frames
            }
            for key in old.keys() | new.keys():
                if _kind(key) in self._kinds - longer:
                    if key in new:
                        self._files[key].move(_target(key, name))
                        old[key] = new[key]
                    else:
                        _target(key, name).unlink()
                        del old[key]
            for folder in self._folders:
                folder.save_record(name, {s: entry for (f, s), entry in old.items() if f is folder})
        return name

    def _may_take(self, name: str, old: dict[_Key, Entry], given: str | None) -> bool:
        wanted = self._files.keys() | {key for key in old if _kind(key) in self._kinds}
        there = {key: path for key in wanted if os.path.lexists(path := _target(key, name))}
        if given and all(digest(path) == given for path in there.values()):
            return True
        return all(entry.is_from(self._origin) for entry in old.values()) and all(
            key in old and _unchanged(path, old[key]) for key, path in there.items()
        )


class NamedFile:
    """A file whose name the user gave. It is checked at once, so that no work is wasted.

    Raises:
        InputError: The rule forbids replacing what is there.
    """

    def __init__(
        self, path: str | Path, overwrite: bool = False, origin: str | None = None
    ) -> None:
        self._path, self._overwrite, self._origin = Path(path).expanduser(), overwrite, origin
        self._folder = Folder(self._path.parent)
        self._draft = Draft([(self._folder, '')], origin)
        with self._folder.locked() if self._folder.records.is_dir() else nullcontext():
            self._found = digest(self._path)
            self._entry = entry = self._folder.record(self._path.name).get('')
            if os.path.lexists(self._path) and self._found is None:
                raise InputError(f'{path}: not a file that can be replaced')
            if self._found and not overwrite and not (entry and _unchanged(self._path, entry)):
                cause = 'it has changed since mmhandlift wrote it' if entry else 'it exists already'
                raise InputError(
                    f'{path}: {cause}. Give another name, or replace it with --overwrite '
                    '(overwrite=True in Python)'
                )

    def path(self) -> Path:
        """Where to write it."""
        return self._draft.path(self._folder, '', self._path.suffix)

    def place(self, frames: int = 1, complete: bool = True) -> None:
        """Put it in place or, rather than lose anything, beside it with a warning."""
        # Whole results of other inputs do not give way to a run that was cut short.
        rerun = self._entry is not None and self._entry.is_from(self._origin)
        given = self._found if complete or rerun or self._overwrite else None
        beside = (f'{self._path.stem}_{n}{self._path.suffix}' for n in itertools.count(2))
        name = self._draft.place(
            itertools.chain([self._path.name], beside), frames, complete, given
        )
        if name != self._path.name:
            warnings.warn(f'{self._path} holds other results, so these are in {name}', stacklevel=1)

    def close(self) -> None:
        """Discard it, unless it was placed."""
        self._folder.close()


@contextmanager
def replacing(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Give a path to write, which becomes the user's `path` once the block succeeds.

    Raises:
        InputError: Before the block, if `path` exists and is not ours and unchanged.
    """
    with closing(NamedFile(path, overwrite)) as file:
        yield file.path()
        file.place()


def _kind(key: _Key) -> _Key:
    return key[0], os.path.splitext(f'name{key[1]}')[1]


def _target(key: _Key, name: str) -> Path:
    return key[0].path / f'{name}{key[1]}'


def _unchanged(path: Path, entry: Entry) -> bool:
    return not path.is_symlink() and digest(path) == entry.sha256
