"""InterHand2.6M (Moon et al., 2020), as downloaded."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from mmpose.registry import DATASETS

from mmhandlift.crop import Crop
from mmhandlift.datasets.base import data_path
from mmhandlift.datasets.file_dataset import FileDataset, Labels
from mmhandlift.datasets.label_files import naming_faults, read_json
from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix, in_picture, project
from mmhandlift.skeleton import NUM_JOINTS, SIDES, from_layout, visibility_from_layout

Json = dict[str, Any]
_SOURCE = 'https://mks0601.github.io/InterHand2.6M/'
_HAND_TYPES = dict(all=(*SIDES, 'interacting'), single=SIDES, interacting=('interacting',))
# The label files of the 5 fps release, of the older one that MMPose reads, and loose ones.
_FOLDERS = ('annotations/*/', '*/annotations/*/', 'annotations/', '*/', '')
# Each hand is in RHD's order, but with its wrist last. The right hand comes first.
_COLUMNS = np.roll(np.arange(2 * NUM_JOINTS).reshape(2, NUM_JOINTS), 1, axis=1)[::-1]
# Converting this many pictures at a time keeps the memory near that of the result.
_CHUNK = 20_000


@DATASETS.register_module()
class InterHandDataset(FileDataset):
    """InterHand2.6M, with a sample for each labelled hand. Its 3D labels are projected for 2D.

    Args:
        data_root: The folder with ``annotations/`` and ``images/``.
        split: ``'train'``, ``'val'`` or ``'test'``. The last two are cropped round each hand's
            box, as in published scores, and not round a true knuckle.
        hands: ``'single'`` or ``'interacting'`` keeps only the pictures with one hand, or two.
    """

    NAME = 'interhand'

    def __init__(
        self,
        data_root: str = '$MMHANDLIFT_DATA/interhand',
        split: str = 'train',
        hands: str = 'all',
        **kwargs: Any,
    ) -> None:
        if split not in ('train', 'val', 'test'):
            raise InputError(f"InterHand2.6M's split is 'train', 'val' or 'test', not {split!r}.")
        if hands not in _HAND_TYPES:
            raise InputError(f"hands is 'all', 'single' or 'interacting', not {hands!r}.")
        self.root, self.split, self.hand_types = data_path(data_root), split, _HAND_TYPES[hands]
        super().__init__(**kwargs)

    def read(self, index: int, with_picture: bool) -> dict[str, Any]:
        sample = super().read(index, with_picture)
        if self.split != 'train' and not self.per_picture:
            sample['crop'] = Crop.around_box(sample['bbox'][0])
        return sample

    def load_labels(self) -> Labels:
        path = self._find_labels()
        cameras, poses = (
            _read(path.with_stem(path.stem.removesuffix('data') + kind))
            for kind in ('camera', 'joint_3d')
        )
        with naming_faults(path):
            coco = read_json(path)
            image_of = {image['id']: image for image in coco['images']}
            chosen = [a for a in coco['annotations'] if a['hand_type'] in self.hand_types]
            if not chosen:
                raise ValueError(f'it has no picture of the type {" or ".join(self.hand_types)}')
            parts = [
                _convert(chunk, [image_of[a['image_id']] for a in chunk], cameras, poses)
                for chunk in batched(chosen, _CHUNK, strict=False)
            ]
            names = [image_of[annotation['image_id']]['file_name'] for annotation in chosen]
        keypoints_px, visible, joints_cam_mm, intrinsics = map(
            np.concatenate, zip(*parts, strict=True)
        )
        picture, side = np.nonzero(visible.any(axis=2))
        tops = (self.root, *sorted(self.root.glob('*/')))
        folders = (top / 'images' / self.split for top in tops)
        folder = next((folder for folder in folders if folder.is_dir()), path.parent)
        return Labels(
            pictures=[f'{folder}/{name}' for name in names],
            picture=picture,
            keypoints_px=keypoints_px[picture, side],
            visible=visible[picture, side],
            joints_cam_mm=joints_cam_mm[picture, side],
            side=side,
            intrinsics=intrinsics[picture],
        )

    def _find_labels(self) -> Path:
        for folder in _FOLDERS:
            for path in sorted(self.root.glob(f'{folder}[!.]*_data.json')):
                if self.split in path.stem.split('_'):
                    return path
        raise InputError(
            f'InterHand2.6M is missing: {self.root.absolute()} has no annotations/{self.split}/'
            f'InterHand2.6M_{self.split}_data.json. Download it from {_SOURCE} and unpack it '
            'there, or point MMHANDLIFT_DATA at the folder above it.'
        )


def _read(path: Path) -> Json:
    with naming_faults(path):
        return read_json(path)


def _convert(
    annotations: Sequence[Json], images: Sequence[Json], cameras: Json, poses: Json
) -> tuple[np.ndarray, ...]:
    """For N pictures, (N, 2, 21, ...) 2D joints, flags and 3D joints, and (N, 3, 3) cameras."""
    position, rotation, focal, centre = (
        np.array([cameras[str(image['capture'])][key][str(image['camera'])] for image in images])
        for key in ('campos', 'camrot', 'focal', 'princpt')
    )
    world = np.array([poses[str(i['capture'])][str(i['frame_idx'])]['world_coord'] for i in images])
    valid = np.array([annotation['joint_valid'] for annotation in annotations]) > 0
    joints = (world.astype(float) - position[:, None]) @ rotation.swapaxes(1, 2)
    joints[~valid.reshape(len(images), 2 * NUM_JOINTS)] = np.nan
    joints = joints[:, _COLUMNS]
    intrinsics = np.array([camera_matrix(*each) for each in np.hstack([focal, centre])])
    keypoints_px = project(joints, intrinsics[:, None])
    sizes = np.array([(image['width'], image['height']) for image in images])
    visible = np.zeros(joints.shape[:3], bool)
    for size in np.unique(sizes, axis=0):
        same = (sizes == size).all(axis=1)
        visible[same] = in_picture(keypoints_px[same], *size)
    # RHD's rule would keep a palm of which one end has no label.
    keypoints_px = from_layout(keypoints_px, 'rhd')
    visible = visibility_from_layout(visible, 'rhd') & np.isfinite(keypoints_px[..., 0])
    joints = from_layout(joints, 'rhd')
    return np.nan_to_num(keypoints_px).astype('f4'), visible, joints.astype('f4'), intrinsics
