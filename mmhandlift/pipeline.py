"""One call from start to end: read each source, find its hands and write them."""

import atexit
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.live import HandTracker, check_boxes, report_pictures
from mmhandlift.machine import usable_cores
from mmhandlift.media.sources import Source
from mmhandlift.media.window import Window
from mmhandlift.options import Options, boxes_for
from mmhandlift.overlap import read_ahead, side_by_side
from mmhandlift.results import Report, Result
from mmhandlift.sinks.frame import Frame, Row
from mmhandlift.sinks.outputs import Outputs

if TYPE_CHECKING:
    from rich.progress import Progress

# Memory follows pixels, so these are the most in one batch, in all the batches that are under way,
# and in a frame that is decoded ahead of its turn.
_BATCH_PIXELS, _CALL_PIXELS, _READ_AHEAD_PIXELS = 4_000_000, 200_000_000, 30_000_000


class _Failure(NamedTuple):
    error: InputError
    listed: bool


type _Job = Generator[Row | _Failure]


class Pipeline:
    """Checks a call when it is made, and runs it when its `results` are read.

    Args:
        estimator_for: Gives an estimator whose networks use that many threads, or their default.
    """

    def __init__(
        self,
        estimator_for: Callable[[int | None], TopDownEstimator],
        sources: Sequence[Source],
        options: Options,
    ) -> None:
        self._sources, self._options, self._total = sources, options, len(sources)
        self._boxes = dict(zip(sources, boxes_for(options['bboxes'], len(sources)), strict=True))
        self._outputs, self._window = Outputs(sources, options), Window(options['show'])
        self._draws = options['return_vis'] or options['show']
        kinds = {source.kind for source in sources}
        # A recording is complete wherever it is stopped.
        self._complete, self._pictures_only = kinds == {'webcam'}, kinds == {'picture'}
        # A camera cannot wait for its turn, and a whole clip of drawings is too large to.
        in_turn = 'webcam' in kinds or (self._draws and not self._pictures_only)
        cores = options['workers'] or usable_cores()
        self._workers = 1 if in_turn else max(min(cores, len(sources)), 1)
        # With a worker on most cores, threads within the networks would only be in their way.
        crowded = options['workers'] or self._workers > max(cores / 2, 1)
        self._estimator = estimator_for(1 if crowded else None)

    def results(self) -> Generator[Result]:
        """One result for each picture or frame, in order, once it has been written."""
        with ExitStack() as stack:
            # A script may end while it holds results that it has not read to their end.
            atexit.register(stack.close)
            stack.callback(atexit.unregister, stack.close)
            stack.callback(lambda: self._outputs.close(self._complete))
            stack.callback(self._window.close)
            bar = stack.enter_context(_progress_bar()) if self._options['show_progress'] else None
            for done, item in enumerate(stack.enter_context(closing(self._items())), 1):
                if bar:
                    bar.tasks[0].total = self._total or None  # a clip may not state its length
                    bar.advance(bar.task_ids[0])
                if isinstance(item, _Failure):
                    self._report(item)
                    continue
                self._outputs.write(item)
                if self._pictures_only and done == len(self._sources):
                    self._outputs.close(True)  # since `next` may be all that is ever called
                result = item.result
                go_on = self._window.show(result['visualization'], wait='frame_id' not in result)
                yield result
                if not go_on:
                    return
            self._complete = True

    def _items(self) -> _Job:
        if self._workers > 1:
            yield from side_by_side(self._jobs(), self._workers, _CALL_PIXELS)
        else:
            for _, job in self._jobs():
                yield from job

    def _jobs(self) -> Iterator[tuple[int, _Job]]:
        """Each clip and each batch of pictures, with its pixels."""
        most = min(self._options['batch_size'], max(len(self._sources) // self._workers, 1))
        batch: list[Source] = []
        pixels = 0
        for source in self._sources:
            more = source.pixels() if len(self._sources) > 1 else 0
            full = len(batch) == most or pixels + more > _BATCH_PIXELS
            if batch and (full or source.kind != 'picture'):
                yield pixels, self._pictures(batch)
                batch, pixels = [], 0
            if source.kind == 'picture':
                batch.append(source)
                pixels += more
            else:
                yield more, self._clip(source)
        if batch:
            yield pixels, self._pictures(batch)

    def _pictures(self, batch: list[Source]) -> _Job:
        images, failures = {}, {}
        for source in batch:
            try:
                check_boxes(self._boxes[source], image := source.read(), source.label)
                images[source] = image
            except InputError as error:
                failures[source] = _Failure(error, source.listed)
        boxes = [each for source in images if (each := self._boxes[source]) is not None]
        found = iter(report_pictures(self._estimator, self._options, [*images.values()], boxes))
        for source in batch:
            if source in failures:
                yield failures[source]
                continue
            with self._outputs.source(source, None) as write:
                row = write(self._frame(source, images[source], next(found)))
            yield row

    def _clip(self, source: Source) -> _Job:
        tracker = HandTracker(self._estimator, self._options, self._boxes[source])
        try:
            with source.open() as clip, closing(clip.frames):
                self._total = self._total + clip.length - 1 if self._total and clip.length else 0
                ahead = not clip.live and source.pixels() <= _READ_AHEAD_PIXELS
                with (
                    self._outputs.source(source, clip.fps) as write,
                    closing(read_ahead(clip.frames) if ahead else clip.frames) as frames,
                ):
                    for frame_id, (time_s, image) in enumerate(frames):
                        check_boxes(self._boxes[source], image, source.label)
                        reports = tracker.reports(image, time_s)
                        # A camera may reuse its buffer while this frame is still being drawn.
                        image = image.copy() if clip.live else image
                        yield write(self._frame(source, image, reports, frame_id, time_s))
        except InputError as error:
            yield _Failure(error, source.listed)

    def _frame(
        self,
        source: Source,
        image: np.ndarray,
        reports: list[Report],
        frame_id: int = 0,
        time_s: float | None = None,
    ) -> Frame:
        hands = [report.as_dict(self._options['joint_order']) for report in reports]
        result: Result = {'predictions': [hands], 'visualization': [], 'source': source.label}
        if time_s is not None:
            result |= {'frame_id': frame_id, 'time': round(time_s, 6)}
        frame = Frame(image, time_s, reports, result, self._options)
        if self._draws:
            result['visualization'] = [cv2.cvtColor(frame.drawing, cv2.COLOR_BGR2RGB)]
        return frame

    def _report(self, failure: _Failure) -> None:
        if self._options['on_error']:
            self._options['on_error'](failure.error)
        elif failure.listed:
            warnings.warn(str(failure.error), stacklevel=3)
        else:
            raise failure.error


def _progress_bar() -> Progress:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    bar.add_task('Hands', total=None)
    return bar
