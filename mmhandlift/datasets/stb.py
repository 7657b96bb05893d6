"""The Stereo Hand Pose Tracking Benchmark (Zhang et al., 2017), as downloaded."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mmpose.registry import DATASETS
from scipy.spatial.transform import Rotation

from mmhandlift.datasets.base import data_path
from mmhandlift.datasets.file_dataset import FileDataset, Labels
from mmhandlift.datasets.label_files import find_download, read_mat
from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix, in_picture, project
from mmhandlift.skeleton import NUM_JOINTS, SIDES

_SOURCE = 'https://github.com/zhjwustc/icip17_stereo_hand_pose_dataset'
_SIZE_PX = (640, 480)
SPLITS = {
    split: tuple(f'B{scene}{motion}' for scene in scenes for motion in ('Counting', 'Random'))
    for split, scenes in (('train', range(2, 7)), ('test', [1]))
}


@dataclass(frozen=True)
class _Camera:
    """A colour camera, and its place in the frame that its label file uses."""

    labels: str
    intrinsics: np.ndarray
    position_mm: tuple[float, float, float] = (0, 0, 0)
    rotation_vector: tuple[float, float, float] = (0, 0, 0)

    def from_labels(self, joints_mm: np.ndarray) -> np.ndarray:
        rotation = Rotation.from_rotvec(self.rotation_vector).as_matrix()
        return (joints_mm - self.position_mm) @ rotation


_STEREO = camera_matrix(822.79041, 822.79041, 318.47345, 250.31296)
#: By the prefix of their pictures. BB labels are in the left camera, SK's in the depth camera.
CAMERAS = {
    'SK_color': _Camera(
        'SK',
        camera_matrix(607.92271, 607.88192, 314.78337, 236.42484),
        position_mm=(-24.0381, -0.4563, -1.2326),
        rotation_vector=(0.00531, -0.01196, 0.00301),
    ),
    'BB_left': _Camera('BB', _STEREO),
    'BB_right': _Camera('BB', _STEREO, position_mm=(120.054, 0, 0)),
}


@DATASETS.register_module()
class STBDataset(FileDataset):
    """STB: one left hand, with 3D labels that are projected for 2D.

    Args:
        data_root: The folder with ``labels/``, and the sequences in ``images/`` or beside it.
        split: ``'train'`` is B2 to B6, and ``'test'`` is B1.
        cameras: Any of ``'SK_color'``, ``'BB_left'`` and ``'BB_right'``.
        sequences: Names such as ``'B2Counting'``, in place of the split's.
    """

    NAME = 'stb'

    def __init__(
        self,
        data_root: str = '$MMHANDLIFT_DATA/stb',
        split: str = 'train',
        cameras: str | Sequence[str] = 'SK_color',
        sequences: str | Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        if split not in SPLITS:
            raise InputError(f"STB's split is 'train' or 'test', not {split!r}.")
        self.root = data_path(data_root)
        self.cameras = [cameras] if isinstance(cameras, str) else cameras
        self.sequences = [sequences] if isinstance(sequences, str) else sequences or SPLITS[split]
        if not self.cameras or set(self.cameras) - set(CAMERAS):
            raise InputError(f"STB's cameras are {', '.join(CAMERAS)}; got {cameras!r}.")
        super().__init__(**kwargs)

    def load_labels(self) -> Labels:
        root = find_download(self.root, 'labels', 'STB', _SOURCE)
        images = root / 'images' if (root / 'images').is_dir() else root
        pictures, joints, matrices = [], [], []
        for sequence in self.sequences:
            for name in self.cameras:
                camera = CAMERAS[name]
                poses = _read_poses(root / 'labels' / f'{sequence}_{camera.labels}.mat')
                pictures += [f'{images}/{sequence}/{name}_{n}.png' for n in range(len(poses))]
                joints.append(camera.from_labels(poses))
                matrices += [camera.intrinsics] * len(poses)
        joints_cam_mm, intrinsics = np.concatenate(joints), np.array(matrices)
        keypoints_px = project(joints_cam_mm, intrinsics)
        return Labels(
            pictures=pictures,
            picture=np.arange(len(pictures)),
            keypoints_px=keypoints_px,
            visible=in_picture(keypoints_px, *_SIZE_PX),
            joints_cam_mm=joints_cam_mm,
            side=np.full(len(pictures), SIDES.index('left')),
            intrinsics=intrinsics,
        )


def _read_poses(path: Path) -> np.ndarray:
    # MATLAB drops the last axis of a file with one frame.
    poses = np.atleast_3d(read_mat(path).get('handPara', np.empty(0)))
    if poses.shape[:2] != (3, NUM_JOINTS):
        raise InputError(f'{path} needs a handPara of shape (3, {NUM_JOINTS}, frames).')
    return poses.transpose(2, 1, 0)
