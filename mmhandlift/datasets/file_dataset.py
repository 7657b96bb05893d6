"""Datasets on disk, whose samples come from one table of labels."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mmhandlift.crop import joint_boxes
from mmhandlift.datasets.base import UNKNOWN, HandDataset, hand_sample
from mmhandlift.errors import InputError
from mmhandlift.skeleton import INDEX_MCP, LITTLE_MCP, PALM, SIDES, shows_palm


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
            _require_pictures(labels.pictures)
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


def _require_pictures(paths: Iterable[str]) -> None:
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
