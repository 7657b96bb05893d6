"""A user's labelled pictures, in whichever folder layout their labelling tool exported."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import print_log
from mmpose.registry import DATASETS

from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.datasets.file_dataset import Labels
from mmhandlift.datasets.joint_names import words
from mmhandlift.datasets.label_files import naming_faults, read_json
from mmhandlift.datasets.yolo import read_settings, read_yolo
from mmhandlift.errors import InputError

_YAML = ('.yaml', '.yml')
_PATTERNS = ('*.json', 'annotations/*.json', '*/_annotations.coco.json', '*.yaml', '*.yml')
_SPLIT_WORDS = dict(train='train', training='train', test='test')
_SPLIT_WORDS |= dict.fromkeys(('val', 'valid', 'validation'), 'val')
#: For each split that is asked for, the export's splits that can serve, best first.
_SERVED_BY = dict(train=['train'], val=['val', 'test'], test=['test', 'val', 'train'])
# One run of pictures in ten is held out. Runs keep most neighbouring frames of a clip together.
_RUNS, _HELD_OUT, _FEWEST_PICTURES = 50, 10, 5


@DATASETS.register_module()
class LabelledHandDataset(CocoHandDataset):
    """COCO keypoints or YOLO-pose, from a label file or from the folder of an export.

    Args:
        data_root: The folder, or its JSON or YAML file.
        split: ``'train'`` or ``'val'``, which share the pictures nine to one if the export has a
            single split. ``'test'`` takes its test split, or else its validation split, or else
            everything.
        **kwargs: As for `CocoHandDataset`.
    """

    NAME = 'yours'

    def __init__(self, data_root: str, split: str = 'train', **kwargs: Any) -> None:
        if split not in _SERVED_BY:
            raise InputError(f"split is 'train', 'val' or 'test', not {split!r}.")
        self.split = split
        super().__init__(data_root, **kwargs)

    def read_file(self) -> Labels:
        splits = find_splits(self.path)
        if len(splits) == 1:
            labels = self._read(*splits.popitem())
            return labels if self.split == 'test' else self._share(labels)
        if not (served := [name for name in _SERVED_BY[self.split] if name in splits]):
            raise InputError(f'{self.path} has no train split, only {" and ".join(splits)}.')
        return self._read(served[0], splits[served[0]])

    def _read(self, split: str, path: Path) -> Labels:
        self.path = path
        return read_yolo(path, split, self.layout) if path.suffix in _YAML else super().read_file()

    def _share(self, labels: Labels) -> Labels:
        """This split's part of the pictures."""
        names = sorted({labels.pictures[index] for index in labels.picture}, reverse=True)
        runs = np.arange(len(names)) * min(len(names), _RUNS) // max(len(names), 1)
        held_out = {name for name, run in zip(names, runs, strict=True) if run % _HELD_OUT == 0}
        if len(names) < _FEWEST_PICTURES:
            held_out, self.may_be_empty = set(), self.split == 'val'
        if self.split == 'val':
            count = f'{len(held_out)} of the {len(names)} labelled pictures'
            print_log(f'{self.path} has one split, so {count} are held out for scoring.', 'current')
        kept = np.array([(name in held_out) == (self.split == 'val') for name in labels.pictures])
        return _only(labels, kept.astype(bool))


def find_splits(path: Path) -> dict[str, Path]:
    """The label file of each split in an export. One whose name gives no split is for training."""
    if not path.exists():
        raise InputError(f'The labels are missing: {path.absolute()} does not exist.')
    files = [path] if path.is_file() else _label_files(path)
    splits: dict[str, Path] = {}
    for file in files:
        if file.suffix in _YAML:
            settings = read_settings(file)
            names = [name for name in _SERVED_BY if settings.get(name)]
            # Some exports list the training pictures for validation too.
            names = [n for n in names if n == 'train' or settings[n] != settings.get('train')]
        else:
            name = file.parent.name if file.name.startswith('_') else file.stem
            names = [_SPLIT_WORDS[w] for w in words(name) if w in _SPLIT_WORDS][-1:] or ['train']
        for name in names:
            if splits.setdefault(name, file) != file:
                raise InputError(
                    f'{splits[name]} and {file} could each be the {name} split. Name the one to '
                    'use in place of the folder.'
                )
    if not splits:
        raise InputError(
            f'{path.absolute()} has no labels: neither COCO keypoints in a JSON file, nor a YAML '
            'file that lists YOLO-pose pictures under train, val or test.'
        )
    return splits


def _label_files(folder: Path) -> list[Path]:
    """Those in the folder, or else in the top folder that an archive has put inside it."""
    for top in ('', '*/'):
        found = sorted({file for pattern in _PATTERNS for file in folder.glob(top + pattern)})
        if files := list(filter(_holds_labels, found)):
            return files
    return []


def _holds_labels(path: Path) -> bool:
    if path.name.startswith('.'):
        return False
    if path.suffix in _YAML:
        return 'kpt_shape' in read_settings(path)
    with naming_faults(path):
        contents = read_json(path)
    return isinstance(contents, dict) and 'annotations' in contents


def _only(labels: Labels, kept: np.ndarray) -> Labels:
    """The labels of the pictures that a mask keeps."""
    renumbered, rows = np.cumsum(kept) - 1, kept[labels.picture]
    per_hand = ('keypoints_px', 'visible', 'joints_cam_mm', 'side', 'intrinsics')
    return replace(
        labels,
        pictures=[labels.pictures[index] for index in np.flatnonzero(kept)],
        picture=renumbered[labels.picture[rows]],
        other_boxes=[(renumbered[index], box) for index, box in labels.other_boxes if kept[index]],
        **{name: getattr(labels, name)[rows] for name in per_hand},
    )
