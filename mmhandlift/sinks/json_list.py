"""JSON as MMPose lays it out: a picture's hands, or a clip's frames."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from mmhandlift.files import open_text
from mmhandlift.sinks.frame import Frame, PathFor


@contextmanager
def json_sink(path_for: PathFor, fps: float | None) -> Iterator[Callable[[Frame], None]]:
    """Write ``NAME.json``."""

    def write(frame: Frame) -> None:
        result, [hands] = frame.result, frame.result['predictions']
        if fps:
            hands = [{'frame_id': result['frame_id'], 'time': result['time'], 'instances': hands}]
        for item in hands:
            append(item)

    with open_text(path_for('.json')) as file:
        with json_list(file) as append:
            yield write
        file.write('\n')


@contextmanager
def json_list(file: IO[str]) -> Iterator[Callable[[Any], None]]:
    """Write a list an item a line, without holding it in memory."""
    separator = '\n'

    def append(item: Any) -> None:
        nonlocal separator
        file.write(separator + json.dumps(item))
        separator = ',\n'

    file.write('[')
    yield append
    file.write('\n]')
