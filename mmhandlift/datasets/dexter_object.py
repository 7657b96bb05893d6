"""Dexter+Object (Sridhar et al., 2016), as downloaded.

This reader follows other readers' descriptions of the files. It has not met the real ones.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmpose.registry import DATASETS

from mmhandlift.datasets.base import data_path
from mmhandlift.datasets.file_dataset import FileDataset, Labels
from mmhandlift.datasets.label_files import find_download, require_labels
from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix, in_picture, project
from mmhandlift.skeleton import FINGERTIPS, NUM_JOINTS, SIDES

_SOURCE = 'https://handtracker.mpi-inf.mpg.de/projects/RealtimeHO/dexter+object.htm'
SEQUENCES = ('Grasp1', 'Grasp2', 'Occlusion', 'Pinch', 'Rigid', 'Rotate')
_SIZE_PX = (640, 480)
_NO_DEPTH_MM = 32001
_INTRINSICS = camera_matrix(587.45209, 600.67456, 325, 249)
#: The files have x left and y up.
_HALF_TURN = (-1, -1, 1)
_DEPTH_TO_COLOUR = np.array(
    [[0.9999, 0.0034, 0.0161], [-0.0033, 1.0, -0.0079], [-0.0162, 0.0079, 0.9998]]
)
_DEPTH_CAMERA_MM = (19.0473, -1.8514, -4.7501)


@DATASETS.register_module()
class DexterObjectDataset(FileDataset):
    """Dexter+Object: a left hand with an object. Only its five fingertips are labelled.

    Frames with no usable fingertip are left out.

    Args:
        data_root: The download, with or without its ``dexter+object`` folder.
        sequences: The sequences to read. There is no official split.
    """

    NAME = 'dexter_object'

    def __init__(
        self,
        data_root: str = '$MMHANDLIFT_DATA/dexter_object',
        sequences: str | Sequence[str] = SEQUENCES,
        **kwargs: Any,
    ) -> None:
        self.root = data_path(data_root)
        self.sequences = [sequences] if isinstance(sequences, str) else sequences
        super().__init__(**kwargs)

    def load_labels(self) -> Labels:
        root = find_download(self.root, 'data', 'Dexter+Object', _SOURCE) / 'data'
        pictures, tips = [], []
        for sequence in self.sequences:
            frames = _read_tips(root / sequence / 'annotations' / f'{sequence}3D.txt')
            pictures += [
                f'{root}/{sequence}/color/Color_{n + 1:04d}.bmp' for n in range(len(frames))
            ]
            tips.append(frames)
        tips_mm = np.concatenate(tips)
        tips_mm[(tips_mm[..., 2] <= 0) | (tips_mm[..., 2] >= _NO_DEPTH_MM)] = np.nan

        joints_cam_mm = np.full((len(pictures), NUM_JOINTS, 3), np.nan)
        joints_cam_mm[:, FINGERTIPS] = tips_mm * _HALF_TURN @ _DEPTH_TO_COLOUR.T + _DEPTH_CAMERA_MM
        keypoints_px = project(joints_cam_mm, _INTRINSICS)
        return Labels(
            pictures=pictures,
            picture=np.arange(len(pictures)),
            keypoints_px=np.nan_to_num(keypoints_px),
            visible=in_picture(keypoints_px, *_SIZE_PX),
            joints_cam_mm=joints_cam_mm,
            side=np.full(len(pictures), SIDES.index('left')),
            intrinsics=np.broadcast_to(_INTRINSICS, (len(pictures), 3, 3)),
        )


def _read_tips(path: Path) -> np.ndarray:
    """Read (frames, 5, 3). A line is a frame, whose first five points are the fingertips."""
    require_labels(path)
    lines = path.read_text(encoding='utf-8-sig', errors='replace').rstrip().splitlines()
    if not lines:
        raise InputError(f'{path} is empty.')
    frames = np.empty((len(lines), len(FINGERTIPS), 3))
    for number, line in enumerate(lines):
        points = [field.split(',') for field in line.split(';') if field.strip()]
        try:
            frames[number] = np.array(points[: len(FINGERTIPS)], float).reshape(frames.shape[1:])
        except ValueError as error:
            raise InputError(
                f'{path}, line {number + 1}: expected UTF-8 text with five points as "x, y, z;".'
            ) from error
    return frames
