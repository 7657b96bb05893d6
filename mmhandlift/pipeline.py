"""One call from start to end: read each source, find its hands and hand them to the outputs."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from mmhandlift.errors import InputError
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.tracker import Tracker
from mmhandlift.media.sources import Source
from mmhandlift.media.window import Window
from mmhandlift.options import Options
from mmhandlift.overlap import read_ahead, write_behind
from mmhandlift.results import Result
from mmhandlift.sinks.outputs import Outputs

# A batch ends here, so that a folder of large photographs takes no more memory than a few of them.
_BATCH_PIXELS = 4_000_000
# Larger pictures are held one at a time. Decoding is nearly all their cost, so little is lost.
_OVERLAP_PIXELS = 30_000_000
_FRAMES_AHEAD = 2
_CONSOLE = Console(stderr=True)


class _Failure(NamedTuple):
    source: Source
    error: InputError


class Pipeline:
    """Checks a call when it is made, and runs it when `results` are read."""

    def __init__(
        self, search: TopDownEstimator, sources: Sequence[Source], options: Options
    ) -> None:
        self._search, self._sources, self._options = search, sources, options
        self._boxes = dict(zip(sources, options.boxes_for(len(sources)), strict=True))
        self._outputs = Outputs(sources, options)
        self._window = Window(options.show)
        self._progress = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=_CONSOLE,
            redirect_stdout=False,
        )
        self._total = len(sources)
        self._task = self._progress.add_task('Hands', total=self._total)

    def results(self) -> Generator[Result]:
        """One result for each picture or frame, once it has been written."""
        with (
            self._progress if self._options.show_progress else nullcontext(),
            self._outputs,
            closing(self._window),
            closing(self._all()) as results,
        ):
            for result in results:
                self._progress.advance(self._task)
                go_on = self._window.show(result['visualization'], wait='frame_id' not in result)
                yield result
                if not go_on:
                    return

    def _all(self) -> Generator[Result]:
        for together, group in groupby(self._sources, self._shares_batches):
            if together:
                yield from self._pictures(group)
                continue
            for source in group:
                if source.kind == 'picture':
                    yield from self._lone_picture(source)
                    continue
                try:
                    yield from self._clip(source)
                except InputError as error:
                    self._report(source, error)
                self._outputs.finish()

    def _shares_batches(self, source: Source) -> bool:
        # One picture has nothing to overlap, and a thread would cost a tenth of the time.
        several = len(self._sources) > 1
        return several and source.kind == 'picture' and source.pixels() <= _OVERLAP_PIXELS

    def _lone_picture(self, source: Source) -> Iterator[Result]:
        for job in self._picture_jobs(self._batches([source])):
            yield from job()

    def _pictures(self, sources: Iterable[Source]) -> Iterator[Result]:
        with (
            closing(read_ahead(self._batches(sources), 1)) as batches,
            closing(write_behind(self._picture_jobs(batches), 1)) as written,
        ):
            for results in written:
                yield from results

    def _batches(self, sources: Iterable[Source]) -> Iterator[dict[Source, np.ndarray] | _Failure]:
        batch: dict[Source, np.ndarray] = {}
        for source in sources:
            failure = None
            try:
                batch[source] = self._checked(source, source.read())
            except InputError as error:
                failure = _Failure(source, error)
            pixels = sum(image.size // 3 for image in batch.values())
            full = len(batch) == self._options.batch_size or pixels >= _BATCH_PIXELS
            if batch and (full or failure):
                yield batch
                batch = {}
            if failure:
                yield failure
        if batch:
            yield batch

    def _picture_jobs(
        self, batches: Iterator[dict[Source, np.ndarray] | _Failure]
    ) -> Iterator[Callable[[], list[Result]]]:
        for batch in batches:
            if isinstance(batch, _Failure):
                self._report(*batch)
                self._progress.advance(self._task)
                continue
            images = list(batch.values())
            boxes = [each for source in batch if (each := self._boxes[source]) is not None]
            hands = self._search.given(images, boxes) if boxes else self._search.find(images)
            yield partial(list, map(self._outputs.picture, batch, images, hands, strict=False))

    def _clip(self, source: Source) -> Iterator[Result]:
        tracker = Tracker(self._search, self._options.smooth)
        with source.open() as clip:
            self._total += clip.length - 1
            self._progress.update(self._task, total=self._total if clip.length else None)
            depth = 0 if clip.live or source.pixels() > _OVERLAP_PIXELS else _FRAMES_AHEAD

            def jobs(frames: Iterator[tuple[float, np.ndarray]]) -> Iterator[Callable[[], Result]]:
                for index, (time_s, image) in enumerate(frames):
                    hands = tracker.step(self._checked(source, image), time_s, self._boxes[source])
                    yield partial(
                        self._outputs.frame, source, clip.fps, index, time_s, image, hands
                    )

            with closing(clip.frames), closing(read_ahead(clip.frames, depth)) as frames:
                yield from write_behind(jobs(frames), depth)

    def _checked(self, source: Source, image: np.ndarray) -> np.ndarray:
        boxes, (height, width) = self._boxes[source], image.shape[:2]
        for box in [] if boxes is None else boxes:
            if (box[2:] <= 0).any() or (box[:2] >= (width, height)).any():
                raise InputError(
                    f'{source.label}: the box {box.tolist()} is outside its {width}x{height} pixels'
                )
        return image

    def _report(self, source: Source, error: InputError) -> None:
        if self._options.on_error:
            self._options.on_error(error)
        elif source.listed:
            warnings.warn(str(error), stacklevel=1)
        else:
            raise error
