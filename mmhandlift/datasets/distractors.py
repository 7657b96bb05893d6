"""Crops that a detector took for hands and that hold none, from which presence is learnt."""

import math
from typing import Any

from mmpose.registry import DATASETS

from mmhandlift.crop import Crop
from mmhandlift.datasets.base import HandDataset, data_path
from mmhandlift.datasets.label_files import read_json
from mmhandlift.datasets.transforms import Sample, no_hand, sample_rng


@DATASETS.register_module()
class DistractorDataset(HandDataset):
    """The ``distractors`` that ``tools/label.py`` lists for each image: x, y, side and angle."""

    NAME = 'distractors'

    def __init__(self, ann_file: str, **kwargs: Any) -> None:
        self.json = data_path(ann_file)
        super().__init__(**kwargs)

    def count(self) -> int:
        self._crops = [
            (str(self.json.parent / image['file_name']), crop)
            for image in read_json(self.json)['images']
            for crop in image['distractors']
        ]
        return len(self._crops)

    def read(self, index: int, with_picture: bool) -> Sample:
        path, (x, y, side, angle) = self._crops[index]
        rng = sample_rng()
        dx, dy, zoom, turn = rng.normal(0, (0.08 * side, 0.08 * side, 0.2, 0.5))
        crop = Crop(x + dx, y + dy, side * math.exp(zoom), angle + turn, bool(rng.integers(2)))
        return dict(no_hand(), img_path=path, crop=crop)
