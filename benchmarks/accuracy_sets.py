"""The validation sets of accuracy.py, and the altered copies of real_world."""

import json
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from mmhandlift.datasets.base import data_path
from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.datasets.rhd import RHDDataset
from mmhandlift.geometry import in_picture
from mmhandlift.media.pictures import read_picture
from mmhandlift.skeleton import FINGERS, to_layout

VALIDATION = data_path('$MMHANDLIFT_DATA/validation')
_KNUCKLES = [joints[0] for name, joints in FINGERS.items() if name != 'thumb']


def labelled(name):
    """A set's hands as dataset samples. ti1k's take their size from the labelled box."""
    if name == 'rhd':
        return [*RHDDataset(split='train'), *RHDDataset(split='test')]
    samples = list(CocoHandDataset(VALIDATION / name / 'labels.json'))
    if name == 'ti1k':
        true = boxes(name)
        for sample in samples:
            [box] = true[sample['img_path']]
            sample['size_px'] = (box[2:] - box[:2]).max()
    return samples


def boxes(name):
    """Each picture's (N, 4) labelled boxes."""
    coco = json.loads((VALIDATION / name / 'labels.json').read_bytes())
    found = {}
    for image in coco['images']:
        rows = [hand['bbox'] for hand in coco['annotations'] if hand['image_id'] == image['id']]
        corner, size = np.split(np.reshape(rows, (-1, 4)), 2, axis=1)
        found[str(VALIDATION / name / image['file_name'])] = np.hstack([corner, corner + size])
    return found


def without_hands():
    folders = (VALIDATION / name for name in ('no_hands', 'no_hands_wide'))
    pictures = (path for folder in folders for path in sorted(folder.iterdir()))
    return [str(path) for path in pictures if path.suffix in ('.jpg', '.png', '.webp')]


def lightness(sample):
    """The median CIE lightness at a hand's joints, which mixes skin tone with lighting."""
    lab = cv2.cvtColor(read_picture(sample['img_path']), cv2.COLOR_BGR2LAB)
    columns, rows = sample['keypoints'][0].clip(0, np.array(lab.shape[1::-1]) - 1).astype(int).T
    return float(np.median(lab[rows, columns, 0]))


def _extent(points):
    return np.ptp(to_layout(points, 'coco'), axis=0)


def _blurred(image, points, rng):
    length = round(0.15 * _extent(points).max()) | 1
    return cv2.blur(image, (length, 1) if rng.random() < 0.5 else (1, length)), points


@cache
def _tile(path):
    return cv2.resize(read_picture(path), (480, 360), interpolation=cv2.INTER_AREA)


def _small(image, points, rng):
    """The whole photograph, shrunk and set in a collage of pictures without hands."""
    tiles = rng.choice(without_hands(), (3, 4), replace=False)
    frame = np.vstack([np.hstack(list(map(_tile, row))) for row in tiles])
    scale = 100 / _extent(points)[1]
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    x, y = rng.integers(np.subtract((1920, 1080), small.shape[1::-1]))
    frame[y : y + small.shape[0], x : x + small.shape[1]] = small
    return frame, (points + 0.5) * scale - 0.5 + (x, y)


def _cut_off(image, points, rng):
    return image[: int(points[_KNUCKLES, 1].max()) + 2], points


ALTERATIONS = {
    'grey': lambda image, points, rng: (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), points),
    'dimmed to 15 %': lambda image, points, rng: (cv2.convertScaleAbs(image, alpha=0.15), points),
    'smeared by 15 % of the hand': _blurred,
    'red and blue swapped': lambda image, points, rng: (image[..., ::-1], points),
    '100 px high in a cluttered 1080p frame': _small,
    'cut off below the knuckles': _cut_off,
}


def altered(samples, name, folder: Path):
    """Write an altered copy of each sample's picture. Joints that it cuts off are not scored."""
    copies = []
    for index, sample in enumerate(samples):
        path = folder / f'{list(ALTERATIONS).index(name)}_{index}.bmp'
        points, rng = sample['keypoints'][0], np.random.default_rng(index)
        image, moved = ALTERATIONS[name](read_picture(sample['img_path']), points, rng)
        cv2.imwrite(str(path), image)
        visible = sample['keypoints_visible'] * in_picture(moved, *image.shape[1::-1])
        changes = dict(keypoints=moved[None], keypoints_visible=visible, img_path=str(path))
        copies.append(dict(sample, size_px=_extent(moved).max(), **changes))
    return copies
