"""Everything that a call gives back or leaves on disk."""

import atexit
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.files import atomic_text
from mmhandlift.inference.hand import Hand
from mmhandlift.media.pictures import write_picture
from mmhandlift.media.sources import Source
from mmhandlift.media.video import VideoWriter
from mmhandlift.options import Options
from mmhandlift.results import Result, describe, reorder
from mmhandlift.sinks.names import name_sources
from mmhandlift.sinks.provenance import Provenance
from mmhandlift.sinks.writers import BvhFiles, Table, is_our_json, json_list
from mmhandlift.visualization import draw_hands


class Outputs:
    """The files of one call. One source is written at a time, and `finish` ends it.

    Stopping early, by Ctrl-C too, keeps the frames that were done. Only a write that fails
    discards what is open, since that could not be trusted.
    """

    def __init__(self, sources: Sequence[Source], options: Options) -> None:
        self._options = options
        self._json_dir, self._drawing_dir = options.json_dir, options.drawing_dir
        self._bvh_dir = Path(options.bvh_out_dir) if options.bvh_out_dir else None
        self._check_places(sources)
        folders = [each for each in (self._json_dir, self._drawing_dir, self._bvh_dir) if each]
        self._provenance = Provenance(folders)
        self._names = self._name(sources) if folders else {}
        self._source: Source | None = None
        self._source_files, self._call_files = ExitStack(), ExitStack()
        self._table: Table | None = None
        self._failed = False

    def __enter__(self) -> Outputs:
        # A script may end while it still holds results that it has not read to their end.
        atexit.register(self.__exit__)
        return self

    def __exit__(self, *error: object) -> None:
        atexit.unregister(self.__exit__)
        self.finish()
        self._call_files.close()
        self._provenance.release()

    def picture(self, source: Source, image: np.ndarray, hands: Sequence[Hand]) -> Result:
        """Write all that there is to say of a picture."""
        result = self._write(source, image, hands, fps=1.0, time_s=0.0, frame_id=None)
        self.finish()
        return result

    def frame(
        self,
        source: Source,
        fps: float,
        frame_id: int,
        time_s: float,
        image: np.ndarray,
        hands: Sequence[Hand],
    ) -> Result:
        """Add the next frame of a clip."""
        return self._write(source, image, hands, fps, time_s, frame_id)

    def finish(self) -> None:
        """Put the files of the present source in place."""
        self._source = None
        with self._writing():
            self._source_files.close()

    def _write(
        self,
        source: Source,
        image: np.ndarray,
        hands: Sequence[Hand],
        fps: float,
        time_s: float,
        frame_id: int | None,
    ) -> Result:
        options, moving = self._options, frame_id is not None
        described = [describe(hand, image, options) for hand in hands]
        instances = [reorder(each, options.joint_order) for each in described]
        stamp = {'frame_id': frame_id, 'time': round(time_s, 6)} if moving else {}
        result: Result = {'predictions': [instances], 'visualization': [], 'source': source.label}
        result.update(stamp)
        if self._drawing_dir or options.return_vis or options.show:
            drawing = draw_hands(image, described, panel=True)
        if options.return_vis or options.show:
            result['visualization'] = [cv2.cvtColor(drawing, cv2.COLOR_BGR2RGB)]
        if self._failed:
            return result
        with self._writing():
            if source is not self._source:
                self._open(source, fps)
            if self._json_dir:
                for item in [{**stamp, 'instances': instances}] if moving else instances:
                    self._append_json(item)
            if self._drawing_dir and moving:
                self._video.write(time_s, drawing)
            elif self._drawing_dir:
                write_picture(self._drawing_dir / f'{self._names[source]}.jpg', drawing)
            if self._bvh_dir:
                self._bvh.write(time_s, hands, described)
            if self._table:
                self._table.write(result)
        return result

    def _open(self, source: Source, fps: float) -> None:
        self._source, name = source, self._names.get(source, '')
        enter = self._source_files.enter_context
        if self._json_dir:
            self._append_json = enter(json_list(self._json_dir / f'{name}.json'))
        if self._drawing_dir and source.kind != 'picture':
            self._video = enter(VideoWriter.open(self._drawing_dir / f'{name}.mp4', fps))
        if self._bvh_dir:
            self._bvh = enter(BvhFiles(self._bvh_dir, name, fps))
        if self._options.csv and not self._table:
            file = self._call_files.enter_context(atomic_text(Path(self._options.csv)))
            self._table = Table(file, self._options)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._failed = True
            with self._call_files, self._source_files:
                raise

    def _name(self, sources: Sequence[Source]) -> dict[Source, str]:
        with self._provenance.locked():
            names = dict(zip(sources, name_sources(sources, self._held), strict=True))
            self._provenance.claim({name: each.path for each, name in names.items() if each.path})
        return names

    def _held(self, name: str, source: Source) -> bool:
        """Whether writing a source under a name could replace anything but its own results."""
        if not source.path:  # it cannot be run again
            return self._on_disk(name)
        owner = self._provenance.owner(name, source.path)
        if owner == 'busy':
            return True
        if not self._on_disk(name):
            return False
        json_path = self._json_dir and self._json_dir / f'{name}.json'
        if json_path and json_path.exists():
            return owner == 'other' or not is_our_json(json_path)
        return owner != 'same'

    def _on_disk(self, name: str) -> bool:
        paths = [self._json_dir / f'{name}.json'] if self._json_dir else []
        if self._drawing_dir:
            paths += [self._drawing_dir / f'{name}{suffix}' for suffix in ('.jpg', '.mp4')]
        if self._bvh_dir:
            paths.append(BvhFiles.path(self._bvh_dir, name, 0))
        return any(path.exists() for path in paths)

    def _check_places(self, sources: Sequence[Source]) -> None:
        table = Path(self._options.csv) if self._options.csv else None
        for folder in (self._json_dir, self._drawing_dir, self._bvh_dir, table and table.parent):
            if folder:
                nearest = next(p for p in (folder, *folder.absolute().parents) if p.exists())
                if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
                    raise InputError(f'{nearest}: not a folder that results can be written to')
        inputs = [path for source in sources for path in source.files]
        # Drawings are named as pictures are, so no folder of inputs is safe for them.
        if self._drawing_dir and self._drawing_dir.exists():
            for folder in {each.parent for path in inputs for each in (path, path.resolve())}:
                if folder.samefile(self._drawing_dir):
                    raise InputError(
                        f'{folder}: drawings would replace inputs; write them elsewhere'
                    )
