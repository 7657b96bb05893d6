"""The names that results ask for. `mmhandlift.sinks.replacing` decides which they get."""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mmhandlift.media.sources import Source

# File systems allow 255 bytes, and suffixes are yet to come.
_MAX_NAME_BYTES = 220


class Names:
    """Names for the sources of one call, which differ even where the file system ignores case.

    A file is named after its stem. Files that share one get their suffix and what tells their
    folders apart. Pictures in memory get the first numbers that are free in `folders`.
    """

    def __init__(self, sources: Sequence[Source], folders: Iterable[Path]) -> None:
        self._first: dict[Source, str] = {}
        self._taken: set[str] = set()
        by_stem: dict[str, dict[Source, Path]] = defaultdict(dict)
        for source in sources:
            if source.path:
                by_stem[source.path.stem.casefold()][source] = Path(os.path.abspath(source.path))
        # Files alone with their stem go first, so that they always keep it.
        for group in sorted(by_stem.values(), key=len):
            levels = zip(*(path.parent.parts for path in group.values()), strict=False)
            shared = len(list(itertools.takewhile(lambda level: len(set(level)) == 1, levels)))
            suffixes = {path.suffix for path in group.values()}
            for source, path in group.items():
                parts = [*path.parent.parts[max(shared, 1) :], path.stem]
                parts += [path.suffix[1:]] * (len(suffixes) > 1)
                self._take(source, self._numbered('_'.join(parts)))
        if unnamed := [source for source in sources if not source.path]:
            files = (name for each in folders if each.is_dir() for name in os.listdir(each))
            used = self._taken | {name.partition('.')[0] for name in files}
            # Unlike a generator, this may be shared by threads.
            self._numbers = itertools.filterfalse(used.__contains__, map(str, itertools.count()))
        for source in unnamed:
            self._take(source, self._others(source, source.kind))

    def of(self, source: Source) -> Iterator[str]:
        """Names without end, the best first."""
        yield self._first[source]
        yield from self._others(source, self._first[source])

    def _others(self, source: Source, name: str) -> Iterator[str]:
        in_memory = source.kind == 'picture' and not source.path
        return self._numbers if in_memory else self._numbered(name)

    def _take(self, source: Source, names: Iterator[str]) -> None:
        self._first[source] = next(names)
        self._taken.add(self._first[source].casefold())

    def _numbered(self, name: str) -> Iterator[str]:
        name = shortened(name)
        names = itertools.chain([name], (f'{name}_{number}' for number in itertools.count(2)))
        return (each for each in names if each.casefold() not in self._taken)


def shortened(name: str) -> str:
    """As much of the end of a name as leaves room for a number and a suffix."""
    while len(os.fsencode(name)) > _MAX_NAME_BYTES:
        name = name[1:]
    return name
