"""Hard negatives: what a detector of ours takes for a hand in pictures that hold none."""

import json
import math
from pathlib import Path

import numpy as np

from mmhandlift.crop import Crop
from mmhandlift.errors import InputError
from mmhandlift.files import atomic_text
from mmhandlift.inference.detector import Detector
from mmhandlift.media.pictures import read_picture
from mmhandlift.teaching.labels import NO_HANDS

_VIEWS, _VIEW_PX, _MIN_SCORE = 3, 192, 0.12


def mine(labels_dir: Path, detector: Detector) -> int:
    """Add to the training split's distractors from a few zooms and turns of each picture.

    Returns:
        How many were added.
    """
    path = labels_dir / 'train' / f'{NO_HANDS}.json'
    if not path.is_file():
        raise InputError(f'{path}: no such file; label a folder named {NO_HANDS} first')
    coco, added = json.loads(path.read_bytes()), 0
    for image in coco['images']:
        picture = read_picture(path.parent / image['file_name'])
        # Each round starts from more distractors, and so draws other views.
        rng = np.random.default_rng([image['id'], len(image['distractors'])])
        for zoom in np.geomspace(1, 0.5, _VIEWS):
            x, y = (0.5 + (1 - zoom) * rng.uniform(-0.5, 0.5, 2)) * picture.shape[1::-1]
            view = Crop(x, y, zoom * max(picture.shape), rng.integers(4) * math.pi / 2)
            for roi in detector([view.cut(picture, _VIEW_PX)], _MIN_SCORE)[0]:
                centre = view.to_picture(np.array([roi.crop.x, roi.crop.y]), _VIEW_PX)
                row = *centre, roi.crop.size * view.size / _VIEW_PX, roi.crop.angle + view.angle
                image['distractors'].append(np.round(row, 2).tolist())
                added += 1
    with atomic_text(path) as file:
        json.dump(coco, file)
    return added
