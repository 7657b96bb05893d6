"""Which sinks a call has, and when their files are put in place."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from mmhandlift.errors import InputError
from mmhandlift.media.sources import Source
from mmhandlift.options import Options
from mmhandlift.sinks.animation import bvh_sink, glb_sink
from mmhandlift.sinks.coco import coco_sink, labelled_file
from mmhandlift.sinks.drawing import drawing_sink
from mmhandlift.sinks.folder import Folder
from mmhandlift.sinks.frame import Frame, Row, Sink
from mmhandlift.sinks.json_list import json_sink
from mmhandlift.sinks.names import Names
from mmhandlift.sinks.replacing import Draft, NamedFile, digest
from mmhandlift.sinks.table import csv_sink

# By keyword: the sink, its folder in `out_dir`, and its extension for a picture and for a clip.
_SOURCE_SINKS = {
    'pred_out_dir': (json_sink, 'predictions', '.json', '.json'),
    'vis_out_dir': (drawing_sink, 'visualizations', '.jpg', '.mp4'),
    'bvh_out_dir': (bvh_sink, '', '.bvh', '.bvh'),
    'glb_out_dir': (glb_sink, '', '.glb', '.glb'),
}
_CALL_SINKS = {'csv': (csv_sink, '.csv'), 'coco': (coco_sink, '.json')}


class Outputs:
    """The files of one call. Making this checks their places, and leaves nothing on disk.

    Raises:
        InputError: A place cannot be written to, or holds a file that may not be replaced.
    """

    def __init__(self, sources: Sequence[Source], options: Options) -> None:
        self._options, given = options, cast(dict[str, Any], options)
        self._folders: dict[str, Folder] = {}
        by_path: dict[Path, Folder] = {}
        for keyword, (_, name, *_) in _SOURCE_SINKS.items():
            place = given[keyword]
            if nested := place is None and bool(name and options['out_dir']):
                place = Path(given['out_dir'], name)
            if place:
                folder = Folder(Path(place).expanduser(), nested)
                self._folders[keyword] = by_path.setdefault(folder.path, folder)
        if 'vis_out_dir' in self._folders:
            _refuse_inputs_in(self._folders['vis_out_dir'].path, sources)
        self._names = Names(sources if by_path else [], by_path)
        self._named: list[tuple[NamedFile, _Writer[Row]]] = []
        for keyword, (sink, extension) in _CALL_SINKS.items():
            if place := given[keyword]:
                if Path(place).suffix.lower() != extension:
                    raise InputError(f'{place}: the name for {keyword} must end in {extension}')
                file = NamedFile(place, options['overwrite'], _origin(sources, _stamp))
                opener = partial(lambda sink, file: [sink(file.path(), options)], sink, file)
                self._named.append((file, _Writer(opener, file.place)))

    @contextmanager
    def source(self, source: Source, fps: float | None) -> Iterator[Callable[[Frame], Row]]:
        """Give the function that writes a picture, or each frame of a clip at this rate.

        A clip that is cut short, by an error or by Ctrl-C, keeps the frames that were done.
        """
        folders = {_SOURCE_SINKS[keyword]: folder for keyword, folder in self._folders.items()}
        kinds = [(each, moving if fps else still) for (*_, still, moving), each in folders.items()]
        draft = Draft(kinds, _origin([source], digest) if folders else None)
        writer = _Writer[Frame](
            lambda: [sink(partial(draft.path, each), fps) for (sink, *_), each in folders.items()],
            partial(draft.place, self._names.of(source)),
        )

        def write(frame: Frame) -> Row:
            if folders:
                writer.write(frame)
            file = labelled_file(source, frame) if self._options['coco'] else None
            return Row(frame.result, (frame.image.shape[1], frame.image.shape[0]), file)

        try:
            yield write
        except BaseException:
            writer.finish(False)
            raise
        if not (fps and folders):
            return writer.finish(True)
        # Finishing a long clip takes a while, and Ctrl-C interrupts only the main thread.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(writer.finish, True).result()

    def write(self, row: Row) -> None:
        """Add to the files that cover the whole call."""
        for _, writer in self._named:
            writer.write(row)

    def close(self, complete: bool) -> None:
        """Put those files in place, and discard whatever else is unfinished."""
        with ExitStack() as stack:
            for folder in self._folders.values():
                stack.callback(folder.close)
            for file, writer in self._named:
                stack.callback(file.close)
                stack.callback(writer.finish, complete)


class _Writer[T]:
    """Sinks whose files are placed together. They open with their first item."""

    def __init__(
        self, sinks: Callable[[], Iterable[Sink[T]]], place: Callable[[int, bool], object]
    ) -> None:
        self._sinks, self._place = sinks, place
        self._stack, self._count = ExitStack(), 0

    def write(self, item: T) -> None:
        try:
            if not self._count:
                self._writes = [self._stack.enter_context(sink) for sink in self._sinks()]
            for write in self._writes:
                write(item)
        except Exception:
            # After a failed write, as on a full disk, nothing that is open can be trusted.
            self._count = 0
            with self._stack:
                raise
        self._count += 1

    def finish(self, complete: bool) -> None:
        count, self._count = self._count, 0
        self._stack.close()
        if count:
            self._place(count, complete)


def _origin(sources: Sequence[Source], describe: Callable[[Path], object]) -> str | None:
    """A digest of what `describe` says of each file, or None if an input is not a file to read."""
    paths = [part.path for source in sources for part in source.parts]
    with suppress(OSError):
        if all(paths):
            return hashlib.sha256(ascii([describe(p) for p in paths if p]).encode()).hexdigest()
    return None


def _stamp(path: Path) -> object:
    """What tells a whole call that it is a rerun, without the cost of reading every input."""
    return os.path.abspath(path), (status := path.stat()).st_size, status.st_mtime_ns


def _refuse_inputs_in(drawings: Path, sources: Sequence[Source]) -> None:
    """A rerun would take the drawings for inputs, and replace them as it reads them."""
    if drawings.exists():
        files = (path for source in sources for path in source.files)
        for folder in {each.parent for path in files for each in (path, path.resolve())}:
            if folder.samefile(drawings):
                raise InputError(f'{folder}: drawings would mix with inputs; write them elsewhere')
