"""FreiHAND (Zimmermann et al., 2019), as downloaded.

This reader follows the dataset's own code. It has not met the real files.
"""

from typing import Any

import numpy as np
from mmpose.registry import DATASETS

from mmhandlift.datasets.base import data_path
from mmhandlift.datasets.file_dataset import FileDataset, Labels
from mmhandlift.datasets.label_files import find_download, naming_faults, read_json
from mmhandlift.errors import InputError
from mmhandlift.geometry import in_picture, project
from mmhandlift.skeleton import NUM_JOINTS, SIDES, from_layout, visibility_from_layout

_SOURCE = 'https://lmb.informatik.uni-freiburg.de/resources/datasets/FreihandDataset.en.html'
_SPLITS = {'train': 'training', 'test': 'evaluation'}
_SIZE_PX = 224


@DATASETS.register_module()
class FreiHANDDataset(FileDataset):
    """FreiHAND: right hands, with 3D labels that are projected for 2D.

    Args:
        data_root: The folder in which the training and the evaluation archive are unpacked.
        split: ``'train'`` or ``'test'``.
        versions: How many of the four versions of each training picture to use. The first has a
            green screen, and the others have photographs behind the hand.
    """

    NAME = 'freihand'

    def __init__(
        self,
        data_root: str = '$MMHANDLIFT_DATA/freihand',
        split: str = 'train',
        versions: int = 4,
        **kwargs: Any,
    ) -> None:
        if split not in _SPLITS:
            raise InputError(f"FreiHAND's split is 'train' or 'test', not {split!r}.")
        if versions not in (1, 2, 3, 4):
            raise InputError(f'FreiHAND has 1 to 4 versions of a picture, not {versions!r}.')
        self.root, self.name = data_path(data_root), _SPLITS[split]
        self.versions = versions if split == 'train' else 1
        super().__init__(**kwargs)

    def load_labels(self) -> Labels:
        root = find_download(self.root, f'{self.name}_xyz.json', 'FreiHAND', _SOURCE)
        with naming_faults(path := root / f'{self.name}_xyz.json'):
            joints_m = np.array(read_json(path), float)
            joints_m = joints_m.reshape(len(joints_m), NUM_JOINTS, 3)
        with naming_faults(path := root / f'{self.name}_K.json'):
            intrinsics = np.array(read_json(path), float).reshape(len(joints_m), 3, 3)
        keypoints_px = project(joints_m, intrinsics)
        visible = in_picture(keypoints_px, _SIZE_PX, _SIZE_PX)
        pose = np.tile(np.arange(len(joints_m)), self.versions)
        return Labels(
            pictures=[f'{root}/{self.name}/rgb/{number:08d}.jpg' for number in range(len(pose))],
            picture=np.arange(len(pose)),
            keypoints_px=from_layout(keypoints_px, 'coco')[pose],
            visible=visibility_from_layout(visible, 'coco')[pose],
            joints_cam_mm=1000 * from_layout(joints_m, 'coco')[pose],
            side=np.full(len(pose), SIDES.index('right')),
            intrinsics=intrinsics[pose],
        )
