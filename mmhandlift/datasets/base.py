"""What every hand dataset shares: the sample's fields, and finding files on disk.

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

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.dataset import BaseDataset
from mmpose.datasets.datasets.utils import parse_pose_metainfo

from mmhandlift import skeleton
from mmhandlift.crop import joint_boxes
from mmhandlift.errors import InputError
from mmhandlift.skeleton import INDEX_MCP, LITTLE_MCP, PALM, SIDES, shows_palm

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


def find_download(data_root: Path, marker: str, title: str, source: str) -> Path:
    """Find the folder that holds `marker`: `data_root` itself, or the download's own top folder."""
    folders = [data_root, *sorted(data_root.glob('*/'))]
    for folder in folders:
        if not folder.name.startswith('__MACOSX') and (folder / marker).exists():
            return folder
    cause = f'has no {marker} in it' if data_root.is_dir() else 'does not exist'
    raise InputError(
        f'{title} is missing: {data_root.absolute()} {cause}. Download it from {source} and unpack '
        'it there, or point MMHANDLIFT_DATA at the folder above it.'
    )


def require_labels(path: Path) -> None:
    """Fail if a label file is missing."""
    if not path.is_file():
        raise InputError(f'A label file is missing: {path}.')


def read_json(path: Path) -> Any:
    """The contents of a label file in any of JSON's encodings. Call it inside `naming_faults`."""
    require_labels(path)
    return json.loads(path.read_bytes())


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    """Turn what goes wrong while a label file is parsed into an `InputError` that names it."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f'{path} cannot be read as labels: it lacks {error}.') from error
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f'{path} cannot be read as labels: {error}.') from error


def require_pictures(paths: Iterable[str]) -> None:
    """Fail now, not hours into a run, if a picture is missing. It lists each folder once."""
    wanted = defaultdict(list)
    for path in paths:
        folder, name = os.path.split(path)
        wanted[folder].append(name)
    for folder, names in wanted.items():
        present = set(os.listdir(folder or '.')) if os.path.isdir(folder or '.') else set()
        if missing := [name for name in names if name not in present]:
            others = f', and {len(missing) - 1} more beside it' if len(missing) > 1 else ''
            raise InputError(f'A labelled picture is missing: {Path(folder, missing[0])}{others}.')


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


@dataclass
class Labels:
    """A dataset's labels, with a row for each of its N hands.

    Attributes:
        pictures: The path of every picture, with or without a hand.
        picture: (N,) indices into `pictures`.
        picture_boxes: For each picture, (M, 4) boxes, where they do not follow from the rows.
        other_boxes: The picture's index and the box of each hand that has no labelled joint.
    """

    pictures: list[str]
    picture: np.ndarray
    keypoints_px: np.ndarray
    visible: np.ndarray
    joints_cam_mm: np.ndarray
    side: np.ndarray
    intrinsics: np.ndarray
    picture_boxes: Sequence[np.ndarray] | None = None
    other_boxes: Sequence[tuple[int, Sequence[float]]] = ()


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


class FileDataset(HandDataset):
    """A dataset on disk. Subclasses give `load_labels`.

    Args:
        facing: ``'palm'`` or ``'back'`` keeps only the hands that are known to show it.
        min_joints: A hand with fewer labelled joints in view gets no sample of its own.
    """

    def __init__(self, facing: str | None = None, min_joints: int = 1, **kwargs: Any) -> None:
        if facing not in (None, 'palm', 'back'):
            raise InputError(f"facing is 'palm' or 'back', not {facing!r}.")
        self.facing, self.min_joints = facing, min_joints
        super().__init__(**kwargs)

    def load_labels(self) -> Labels:
        raise NotImplementedError

    def count(self) -> int:
        labels = self.labels = self.load_labels()
        if self.pictures:
            require_pictures(labels.pictures)
        # No crop can go round a hand with no joint in view.
        self._rows = np.flatnonzero(labels.visible.any(axis=1))
        self._whole = labels.visible.all(axis=1)
        self._boxes = labels.picture_boxes or self._boxes_from_joints()
        if self.facing:
            if self.per_picture:
                raise InputError("facing chooses hands, so it needs data_mode='topdown'.")
            known = labels.visible[:, [PALM, INDEX_MCP, LITTLE_MCP]].all(axis=1)
            known &= labels.side != UNKNOWN
            palms = shows_palm(labels.keypoints_px, labels.side == SIDES.index('right'))
            self._rows = np.flatnonzero(known & (palms == (self.facing == 'palm')))
        self._rows = self._rows[labels.visible[self._rows].sum(axis=1) >= self.min_joints]
        return len(labels.pictures) if self.per_picture else len(self._rows)

    @property
    def rows(self) -> np.ndarray:
        """The row in `labels` of each top-down sample."""
        return self._rows[self.data_list]

    def has_3d(self) -> bool:
        usable = np.isfinite(self.labels.joints_cam_mm).all(axis=(1, 2))
        return not self.per_picture and (usable & (self.labels.side != UNKNOWN))[self.rows].any()

    def _boxes_from_joints(self) -> list[np.ndarray]:
        labels = self.labels
        rows = self._rows[np.argsort(labels.picture[self._rows], kind='stable')]
        starts = np.searchsorted(labels.picture[rows], np.arange(1, len(labels.pictures)))
        boxes = np.split(joint_boxes(labels.keypoints_px[rows], labels.visible[rows]), starts)
        for picture, box in labels.other_boxes:
            boxes[picture] = np.vstack([boxes[picture], box])
        return boxes

    def read(self, index: int, with_picture: bool) -> dict[str, Any]:
        labels = self.labels
        picture, hand = index, {}
        if not self.per_picture:
            row = self._rows[index]
            picture = labels.picture[row]
            hand = hand_sample(
                labels.keypoints_px[row],
                labels.visible[row],
                labels.joints_cam_mm[row],
                labels.side[row],
                labels.intrinsics[row],
            )
        boxes = self._boxes[picture].astype(np.float32)
        if self.per_picture:
            rows = np.flatnonzero((labels.picture == picture) & self._whole)
            keypoints = labels.keypoints_px[rows].astype(np.float32)
            whole = joint_boxes(keypoints, labels.visible[rows])
            others = ~(boxes[:, None] == whole).all(axis=2).any(axis=1)
            hand = dict(picture_keypoints=keypoints, ignored_boxes=boxes[others])
        return dict(hand, img_path=labels.pictures[picture], picture_boxes=boxes)
