"""The Rendered Handpose Dataset (Zimmermann and Brox, 2017), as downloaded."""

import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmpose.registry import DATASETS

from mmhandlift.datasets.base import data_path
from mmhandlift.datasets.coco import read_coco
from mmhandlift.datasets.file_dataset import FileDataset, Labels
from mmhandlift.datasets.label_files import find_download, read_mat
from mmhandlift.errors import InputError
from mmhandlift.files import cache_dir, store_in_cache
from mmhandlift.geometry import in_picture
from mmhandlift.skeleton import (
    NUM_JOINTS,
    PALM,
    from_layout,
    visibility_from_layout,
)

_SOURCE = (
    'https://lmb.informatik.uni-freiburg.de/resources/datasets/RenderedHandposeDataset.en.html'
)
_SPLITS = {'train': 'training', 'test': 'evaluation'}
_SIZE_PX = 320
#: The mask values of the left hand's parts, and of the right's.
_MASK_RANGES = ((2, 17), (18, 33))
_FIELD_SHAPES = {'xyz': (2 * NUM_JOINTS, 3), 'uv_vis': (2 * NUM_JOINTS, 3), 'K': (3, 3)}


@DATASETS.register_module()
class RHDDataset(FileDataset):
    """RHD, from its own pickle or ``.mat``, or from MMPose's COCO-style JSON.

    Args:
        data_root: The download, with or without its ``RHD_published_v2`` folder.
        split: ``'train'`` or ``'test'``.
        hands: ``'dominant'`` takes the hand with more mask pixels (the right on a tie), as the
            paper does. ``'both'`` takes every hand that shows.
        ann_file: MMPose's JSON, relative to `data_root`. It is its own split. RHD's own pickle or
            ``.mat`` may be named too, where there are no masks: the hand with more joints in view
            then stands for the dominant one.
    """

    NAME = 'rhd'

    def __init__(
        self,
        data_root: str = '$MMHANDLIFT_DATA/rhd',
        split: str = 'train',
        hands: str = 'dominant',
        ann_file: str | None = None,
        **kwargs: Any,
    ) -> None:
        if split not in _SPLITS:
            raise InputError(f"RHD's split is 'train' or 'test', not {split!r}.")
        if hands not in ('dominant', 'both'):
            raise InputError(f"hands is 'dominant' or 'both', not {hands!r}.")
        if ann_file and hands != 'dominant':
            raise InputError(f'{ann_file} has no masks, so hands={hands!r} cannot apply.')
        self.root, self.split, self.hands, self.file = data_path(data_root), split, hands, ann_file
        super().__init__(**kwargs)

    def load_labels(self) -> Labels:
        if self.file:
            root = find_download(self.root, self.file, "RHD's label file", _SOURCE)
            path = root / self.file
            labels = (
                read_coco(path, root, 'rhd') if path.suffix == '.json' else _without_masks(path)
            )
        else:
            labels = self._read_download()
        labels.visible[:, PALM] &= in_picture(labels.keypoints_px[:, PALM], _SIZE_PX, _SIZE_PX)
        return labels

    def _read_download(self) -> Labels:
        name = _SPLITS[self.split]
        folder = find_download(self.root, name, 'RHD', _SOURCE) / name
        found = _read_split(folder)

        pixels = found['mask_pixels']
        hands = np.nonzero(pixels) if self.hands == 'both' else _larger(pixels)
        boxes = [b[n > 0] for b, n in zip(found['mask_boxes'], pixels, strict=True)]
        return replace(_labels(folder, found, *hands), picture_boxes=boxes)


def _without_masks(path: Path) -> Labels:
    found = read_annotations(path)
    in_view = found['uv_vis'][..., 2].reshape(-1, 2, NUM_JOINTS).sum(axis=2)
    return _labels(path.parent, found, *_larger(in_view))


def _larger(amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each picture, and the side that has more in its row of two. A tie goes to the right."""
    return np.arange(len(amounts)), (amounts[:, 1] >= amounts[:, 0]).astype(int)


def _labels(
    folder: Path, found: dict[str, np.ndarray], picture: np.ndarray, side: np.ndarray
) -> Labels:
    uv_vis, xyz = (
        found[field].reshape(-1, 2, NUM_JOINTS, 3)[picture, side] for field in ('uv_vis', 'xyz')
    )
    return Labels(
        pictures=[f'{folder}/color/{number:05d}.png' for number in found['numbers']],
        picture=picture,
        keypoints_px=from_layout(uv_vis[..., :2], 'rhd'),
        visible=visibility_from_layout(uv_vis[..., 2], 'rhd'),
        joints_cam_mm=from_layout(xyz, 'rhd') * 1000,
        side=side,
        intrinsics=found['K'][picture],
    )


def _read_split(folder: Path) -> dict[str, np.ndarray]:
    """Read the labels and measure every mask, or recall both from the cache."""
    candidates = [folder / f'anno_{folder.name}{suffix}' for suffix in ('.pickle', '.mat')]
    path = next((path for path in candidates if path.is_file()), None)
    if path is None:
        raise InputError(f"RHD's labels are missing: there is no {candidates[0]}, nor a .mat.")
    files = [path, *sorted((folder / 'mask').glob('*.png'))]
    stamps = [(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]
    key = hashlib.sha256(repr((str(folder.resolve()), stamps)).encode()).hexdigest()[:24]
    cached = cache_dir() / f'rhd-{key}.npz'
    if cached.is_file():
        with np.load(cached) as arrays:
            return dict(arrays)

    found = read_annotations(path)
    with ThreadPoolExecutor() as pool:
        masks = (folder / 'mask' / f'{number:05d}.png' for number in found['numbers'])
        measures = np.array(list(pool.map(_measure_mask, masks)))
    found.update(mask_pixels=measures[..., 0], mask_boxes=measures[..., 1:])
    store_in_cache(cached, lambda partial: np.savez(partial, allow_pickle=False, **found))
    return found


def read_annotations(path: Path) -> dict[str, np.ndarray]:
    """Read RHD's pickle or ``.mat`` into ``numbers``, ``xyz``, ``uv_vis`` and ``K`` arrays."""
    try:
        if path.suffix == '.mat':
            samples = {
                int(name.removeprefix('frame')): {field: s[0, 0][field] for field in _FIELD_SHAPES}
                for name, s in read_mat(path).items()
            }
        else:
            with path.open('rb') as file:
                samples = _ArrayUnpickler(file, encoding='latin1').load()
        numbers = sorted(samples)
        found = {
            field: np.array([samples[number][field] for number in numbers], dtype=np.float32)
            for field in _FIELD_SHAPES
        }
    except InputError:
        raise
    except (pickle.UnpicklingError, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not hold RHD's labels: {error!r}") from error
    for field, shape in _FIELD_SHAPES.items():
        if found[field].shape[1:] != shape:
            raise InputError(f'{path}: {field} has shape {found[field].shape[1:]}, not {shape}.')
    return dict(found, numbers=np.array(numbers))


def _measure_mask(path: Path) -> list[tuple[int, ...]]:
    """The pixel count and x1, y1, x2, y2 of the left hand and of the right."""
    data = np.fromfile(path, np.uint8) if path.is_file() else np.empty(0)
    mask = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) if data.size else None
    if mask is None:
        raise InputError(f'{path} is missing or damaged. RHD picks each hand by its mask.')
    measures: list[tuple[int, ...]] = []
    for low, high in _MASK_RANGES:
        hand = cv2.inRange(mask, np.array(low), np.array(high))
        x, y, width, height = cv2.boundingRect(hand)
        measures.append((cv2.countNonZero(hand), x, y, x + width - 1, y + height - 1))
    return measures


class _ArrayUnpickler(pickle.Unpickler):
    """Rebuilds NumPy arrays and nothing else, so that a pickle cannot run code."""

    _ALLOWED = frozenset(
        {
            ('numpy', 'dtype'),
            ('numpy', 'ndarray'),
            ('numpy.core.multiarray', '_reconstruct'),
            ('numpy.core.multiarray', 'scalar'),
            ('numpy.core.numeric', '_frombuffer'),
            ('_codecs', 'encode'),
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace('numpy._core', 'numpy.core')  # as NumPy 2 writes it
        if (module, name) not in self._ALLOWED:
            raise pickle.UnpicklingError(f'it asks for {module}.{name}, and only arrays are read')
        return super().find_class(module, name)
