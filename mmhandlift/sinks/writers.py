"""Results as files. Each appears whole, and only when the block that writes it succeeds."""

import csv
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from mmhandlift.files import atomic_text
from mmhandlift.inference.hand import Hand
from mmhandlift.inference.tracker import MEMORY_S
from mmhandlift.kinematics.angles import ANGLE_NAMES
from mmhandlift.kinematics.bvh import BvhRecorder
from mmhandlift.options import Options
from mmhandlift.results import Result, joint_names

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ('=', '+', '-', '@', '\t', '\r', '\n')


@contextmanager
def json_list(path: Path) -> Iterator[Callable[[Any], None]]:
    """Write a JSON list an item a line, without holding it in memory."""
    with atomic_text(path) as file:
        separator = '\n'

        def append(item: Any) -> None:
            nonlocal separator
            file.write(separator + json.dumps(item))
            separator = ',\n'

        file.write('[')
        yield append
        file.write('\n]\n')


def is_our_json(path: Path) -> bool:
    """Whether a file is one of our results, and not a user's labels of the same name."""
    with path.open('rb') as file:
        return file.read(16).startswith((b'[\n]', b'[\n{"keypoints"', b'[\n{"frame_id"'))


class Table:
    """CSV with one row for each hand in each frame."""

    def __init__(self, file: IO[str], options: Options) -> None:
        names = joint_names(options.joint_order)
        # Each key of a result, with the columns that its numbers go to.
        self._columns = {
            'bbox': [f'bbox_{corner}' for corner in ('x1', 'y1', 'x2', 'y2')],
            'bbox_score': ['bbox_score'],
            'keypoints': [f'{name}_{axis}_px' for name in names for axis in 'xy'],
            'keypoint_scores': [f'{name}_score' for name in names],
            'keypoints_3d': [f'{name}_{axis}_mm' for name in names for axis in 'xyz'],
        }
        if options.camera is not None:
            self._columns['position'] = [f'position_{axis}_mm' for axis in 'xyz']
        header = ['source', 'frame_id', 'time_s', 'track_id', 'hand_side']
        header += [column for columns in self._columns.values() for column in columns]
        header += [f'{name}_deg' for name in ANGLE_NAMES if options.angles]
        # Text is quoted, so that a name with a semicolon stays one cell in every locale.
        self._writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        csv.writer(file).writerow(header)

    def write(self, result: Result) -> None:
        """Add the hands of one picture or frame."""
        source = result['source']
        if source.lstrip(' ').startswith(_FORMULA_STARTS):
            source = f"'{source}"
        for hand in result['predictions'][0]:
            row = [source, result.get('frame_id', 0), result.get('time', '')]
            row += [hand.get('track_id', ''), hand['hand_side']]
            row += [value for key in self._columns for value in np.ravel(hand[key]).tolist()]
            self._writer.writerow([*row, *hand.get('angles', {}).values()])


class BvhFiles:
    """``NAME.hand_ID.bvh`` for each hand of one source, saved once it can no longer come back."""

    def __init__(self, folder: Path, name: str, fps: float) -> None:
        self._folder, self._name, self._fps = folder, name, fps
        self._open: dict[int, tuple[BvhRecorder, ExitStack]] = {}
        self._seen_s: dict[int, float] = {}

    @staticmethod
    def path(folder: Path, name: str, identity: int) -> Path:
        """The file of one hand."""
        return folder / f'{name}.hand_{identity}.bvh'

    def __enter__(self) -> BvhFiles:
        return self

    def __exit__(self, *error: Any) -> None:
        for _, stack in self._open.values():
            stack.__exit__(*error)

    def write(self, time_s: float, hands: Sequence[Hand], results: Sequence[Result]) -> None:
        """Add one frame's hands, with their results in STB order."""
        for index, (hand, result) in enumerate(zip(hands, results, strict=True)):
            identity = result.get('track_id', index)
            if identity not in self._open:
                stack = ExitStack()
                recorder = stack.enter_context(self._record(identity, hand.is_right))
                self._open[identity] = recorder, stack
            joints_mm = np.add(result['keypoints_3d'], result.get('position', 0))
            self._open[identity][0].add(time_s, joints_mm)
            self._seen_s[identity] = time_s
        for identity, seen_s in list(self._seen_s.items()):
            if time_s - seen_s > MEMORY_S:
                del self._seen_s[identity]
                self._open.pop(identity)[1].close()

    @contextmanager
    def _record(self, identity: int, is_right: bool) -> Iterator[BvhRecorder]:
        self._folder.mkdir(parents=True, exist_ok=True)
        # The system's temporary folder is often in memory.
        with tempfile.TemporaryFile('w+', dir=self._folder) as scratch:
            recorder = BvhRecorder(scratch, self._fps, is_right)
            yield recorder
            with atomic_text(self.path(self._folder, self._name, identity)) as file:
                recorder.save(file)
