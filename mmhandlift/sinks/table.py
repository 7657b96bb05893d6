"""CSV with one row for each hand in each frame."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mmhandlift.files import open_text
from mmhandlift.kinematics.angles import ANGLE_NAMES
from mmhandlift.options import Options
from mmhandlift.results import Result
from mmhandlift.sinks.frame import Row
from mmhandlift.skeleton import joint_names

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ('=', '+', '-', '@', '\t', '\r', '\n')


@contextmanager
def csv_sink(path: Path, options: Options) -> Iterator[Callable[[Row], None]]:
    """Write the table."""
    names = joint_names(options['joint_order'])
    # Each key of a hand, with the columns that its numbers go to.
    columns = {
        'bbox': [f'bbox_{corner}' for corner in ('x1', 'y1', 'x2', 'y2')],
        'bbox_score': ['bbox_score'],
        'keypoints': [f'{name}_{axis}_px' for name in names for axis in 'xy'],
        'keypoint_scores': [f'{name}_score' for name in names],
        'keypoints_3d': [f'{name}_{axis}_mm' for name in names for axis in 'xyz'],
    }
    if options['intrinsics'] is not None:
        columns['position'] = [f'position_{axis}_mm' for axis in 'xyz']
    header = ['source', 'frame_id', 'time_s', 'track_id', 'hand_side']
    header += [column for each in columns.values() for column in each]
    header += [f'{name}_deg' for name in ANGLE_NAMES if options['angles']] + ['hand_side_score']

    def cells(result: Result, hand: Result) -> list[Any]:
        source = result['source']
        row = [f"'{source}" if source.lstrip(' ').startswith(_FORMULA_STARTS) else source]
        row += [result.get('frame_id', 0), result.get('time', '')]
        row += [hand.get('track_id', ''), hand['hand_side']]
        for key, each in columns.items():
            row += [''] * len(each) if hand[key] is None else np.ravel(hand[key]).tolist()
        return [*row, *hand.get('angles', {}).values(), hand['hand_side_score']]

    with open_text(path) as file:
        csv.writer(file).writerow(header)
        # Text is quoted, so that a name with a semicolon stays one cell in every locale.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        yield lambda row: writer.writerows(
            [cells(row.result, hand) for hand in row.result['predictions'][0]]
        )
