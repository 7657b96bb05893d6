"""Recall and false hands at each `bbox_thr`, on the held-out split that tools/label.py writes.

The default is the lowest threshold at which at most one picture without hands in 100 gives one.
Each such picture is seen in four ways, since there are few of them.
"""

import argparse
from pathlib import Path

import numpy as np

from mmhandlift import HandInferencer
from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.evaluation.whole_picture import match
from mmhandlift.media.pictures import read_picture

THRESHOLDS = np.arange(0.15, 0.71, 0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--held-out', type=Path, default=Path('work_dirs/labels/held_out'))
    folder = parser.parse_args().held_out
    inferencer = HandInferencer(bbox_thr=THRESHOLDS[0])

    samples = list(CocoHandDataset(folder / 'unlabelled.json'))
    paths = sorted({sample['img_path'] for sample in samples})
    found = {path: r['predictions'][0] for path, r in zip(paths, inferencer(paths), strict=True)}
    true = []
    for sample in samples:
        hands = found[sample['img_path']]
        nearest = match(sample, hands).nearest
        true.append(0 if nearest is None else hands[nearest]['bbox_score'])
    false = []
    for path in sorted((folder / 'no_hands').rglob('*.jpg')):
        image = read_picture(path)
        height, width = image.shape[:2]
        middle = image[height // 6 : -height // 6, width // 6 : -width // 6]
        for result in inferencer([image, image[:, ::-1], middle, middle[:, ::-1]]):
            false.append(max((hand['bbox_score'] for hand in result['predictions'][0]), default=0))

    print(
        f'| bbox_thr | Found, of {len(true)} | With a false hand, of {len(false)} |\n|---|---|---|'
    )
    for least in THRESHOLDS:
        print(f'| {least:.2f} | {np.mean(true >= least):.3f} | {np.sum(false >= least)} |')


if __name__ == '__main__':
    main()
