"""What every hand dataset shares: the sample's fields, and the folder of the data.

A sample follows MMPose's habit of a leading instance axis, which is 1 for one hand:

=====================  ===========  =============================================================
``img_path``, ``img``               The picture's file, or the picture itself
``keypoints``          (1, 21, 2)   Pixels, in STB order
``keypoints_visible``  (1, 21)      1 where the joint is labelled and in view
``joints_cam_mm``      (1, 21, 3)   Camera coordinates; NaN where there is no label
``hand_side``          (1,)         0 left, 1 right, or `UNKNOWN`
``intrinsics``         (3, 3)       NaN where the camera is not known
``bbox``               (1, 4)       x1, y1, x2, y2 round the visible joints
``picture_boxes``      (M, 4)       The same for every hand that is known to be in the picture
=====================  ===========  =============================================================

With ``data_mode='bottomup'`` a sample is a whole picture instead. Beside ``picture_boxes`` it has
``picture_keypoints`` (K, 21, 2) for the hands that are labelled in full, and ``ignored_boxes``
(L, 4) for areas that are neither such a hand nor background.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.dataset import BaseDataset
from mmpose.datasets.datasets.utils import parse_pose_metainfo

from mmhandlift import skeleton
from mmhandlift.crop import joint_boxes
from mmhandlift.errors import InputError

UNKNOWN = -1
_READ_BY_MMPOSES_TRANSFORMS = ('flip_indices', 'dataset_keypoint_weights')


def _describe_skeleton() -> dict[str, Any]:
    names = skeleton.JOINT_NAMES
    colours = [list(skeleton.FINGER_COLOURS_RGB.get(n.split('_')[0], (255,) * 3)) for n in names]
    return dict(
        dataset_name='hands',
        keypoint_info={i: dict(name=n, id=i, color=colours[i]) for i, n in enumerate(names)},
        skeleton_info={
            i: dict(link=(names[parent], names[child]), id=i, color=colours[child])
            for i, (parent, child) in enumerate(skeleton.BONES)
        },
        joint_weights=[1.0] * len(names),
        sigmas=[],
    )


#: The skeleton in the form that MMPose's visualizers and inferencers read.
METAINFO = _describe_skeleton()


def data_path(path: str | Path) -> Path:
    """Expand ``~`` and ``$MMHANDLIFT_DATA``, whose default is ``data``."""
    root = os.environ.get('MMHANDLIFT_DATA') or 'data'
    return Path(str(path).replace('$MMHANDLIFT_DATA', root)).expanduser()


def hand_sample(
    keypoints_px: np.ndarray,
    visible: np.ndarray,
    joints_cam_mm: np.ndarray,
    side: int,
    intrinsics: np.ndarray,
) -> dict[str, Any]:
    """One hand's labels, as the fields of a sample."""
    return dict(
        keypoints=keypoints_px[None].astype(np.float32),
        keypoints_visible=visible[None].astype(np.float32),
        joints_cam_mm=joints_cam_mm[None].astype(np.float32),
        hand_side=np.array([side], dtype=np.int64),
        intrinsics=intrinsics.astype(np.float32),
        bbox=joint_boxes(keypoints_px[None], visible[None]).astype(np.float32),
        bbox_score=np.ones(1, dtype=np.float32),
    )


class HandDataset(BaseDataset):
    """A dataset whose samples are made on demand. Subclasses give `count` and `read`.

    Args:
        data_mode: ``'topdown'`` for a sample per hand, ``'bottomup'`` for one per picture.
        pictures: False to use the labels alone, so that no picture has to exist.
        **kwargs: MMEngine's ``pipeline``, ``indices``, ``test_mode`` and ``lazy_init``.
    """

    METAINFO: ClassVar[dict[str, Any]] = METAINFO
    NAME: ClassVar[str]
    #: How many times an epoch uses each sample that it draws.
    repeats = 1
    #: Whether a mix leaves it out when it has no sample, where it would otherwise stop.
    may_be_empty = False

    def __init__(self, data_mode: str = 'topdown', pictures: bool = True, **kwargs: Any) -> None:
        if data_mode not in ('topdown', 'bottomup'):
            raise InputError(f"data_mode is 'topdown' or 'bottomup', not {data_mode!r}.")
        self.per_picture = data_mode == 'bottomup'
        self.pictures = pictures
        super().__init__(serialize_data=False, data_prefix={}, **kwargs)

    @classmethod
    def _load_metainfo(cls, metainfo: dict[str, Any] | None = None) -> dict[str, Any]:
        return parse_pose_metainfo(metainfo or cls.METAINFO)

    def count(self) -> int:
        """Get ready to `read`, and return the number of samples."""
        raise NotImplementedError

    def read(self, index: int, with_picture: bool) -> dict[str, Any]:
        """Make a sample. Without `with_picture`, its pixels need not be made."""
        raise NotImplementedError

    def has_3d(self) -> bool:
        """Whether any sample has all that a lifter learns from: every 3D joint, and its side."""
        return False

    def load_data_list(self) -> Sequence[int]:
        return range(self.count())

    def get_data_info(self, idx: int, with_picture: bool = True) -> dict[str, Any]:
        self.full_init()
        index = self.data_list[idx]
        sample = self.read(index, with_picture and self.pictures)
        for_mmpose = {key: self._metainfo[key] for key in _READ_BY_MMPOSES_TRANSFORMS}
        return dict(sample, id=index, dataset_name=self.NAME, **for_mmpose)
