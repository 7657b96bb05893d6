"""The names of results."""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from mmhandlift.media.sources import Source

# File systems allow 255 bytes, and suffixes are yet to come.
_MAX_NAME_BYTES = 220


def name_sources(sources: Sequence[Source], held: Callable[[str, Source], bool]) -> list[str]:
    """Give each source a name that no other has, even where the file system ignores case.

    A file is named after its stem. Files that share one get their suffix and what tells their
    folders apart. A name that is `held` by the results of something else is passed over.
    """
    by_stem = defaultdict(list)
    for index, source in enumerate(sources):
        if source.path:
            by_stem[source.path.stem.casefold()].append((index, Path(os.path.abspath(source.path))))
    names: dict[int, str] = {}
    taken: set[str] = set()

    def claim(index: int, candidates: Iterable[str]) -> None:
        free = (name for name in candidates if name.casefold() not in taken)
        names[index] = next(name for name in free if not held(name, sources[index]))
        taken.add(names[index].casefold())

    # Files alone with their stem go first, so that they always keep it.
    for group in sorted(by_stem.values(), key=len):
        levels = zip(*(path.parent.parts for _, path in group), strict=False)
        shared = len(list(itertools.takewhile(lambda level: len(set(level)) == 1, levels)))
        suffixes = {path.suffix for _, path in group}
        for index, path in group:
            parts = [*path.parent.parts[max(shared, 1) :], path.stem]
            claim(index, _numbered('_'.join(parts + [path.suffix[1:]] * (len(suffixes) > 1))))
    numbers = map(str, itertools.count())
    for index, source in enumerate(sources):
        if not source.path:
            claim(index, numbers if source.kind == 'picture' else _numbered(source.kind))
    return [names[index] for index in range(len(sources))]


def _numbered(name: str) -> Iterator[str]:
    while len(os.fsencode(name)) > _MAX_NAME_BYTES:
        name = name[1:]
    yield name
    yield from (f'{name}_{number}' for number in itertools.count(2))
