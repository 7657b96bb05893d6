"""Score HandInferencer and MediaPipe on the same pictures, each given the picture alone.

It reads rhd/ and validation/{real_world,hagrid,no_hands} under $MMHANDLIFT_DATA.
"""

import argparse
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mediapipe_peer import find_hands

from mmhandlift import HandInferencer
from mmhandlift.crop import Crop
from mmhandlift.datasets.base import data_path
from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.datasets.rhd import RHDDataset
from mmhandlift.evaluation.whole_picture import Match, match, summarise
from mmhandlift.media.pictures import read_picture, write_picture
from mmhandlift.visualization import draw_hands

Sample = dict[str, Any]
Found = dict[str, list[dict[str, Any]]]
VALIDATION = data_path('$MMHANDLIFT_DATA/validation')


def lightness(sample: Sample) -> float:
    """The median CIE lightness at a hand's joints, which mixes skin tone with lighting."""
    lab = cv2.cvtColor(read_picture(sample['img_path']), cv2.COLOR_BGR2LAB)
    columns, rows = sample['keypoints'][0].clip(0, np.array(lab.shape[1::-1]) - 1).astype(int).T
    return float(np.median(lab[rows, columns, 0]))


def load_sets() -> dict[str, list[Sample]]:
    hagrid = list(CocoHandDataset(VALIDATION / 'hagrid' / 'labels.json'))
    return {
        'real_world': list(CocoHandDataset(VALIDATION / 'real_world' / 'labels.json')),
        'rhd': [*RHDDataset(split='train'), *RHDDataset(split='test')],
        'hagrid': hagrid,
        'hagrid, darkest fifth': sorted(hagrid, key=lightness)[: len(hagrid) // 5],
    }


def draw_worst(path: Path, samples: list[Sample], matches: list[Match], found: Found) -> None:
    """The 24 worst hands, with the true joints as white dots."""
    tiles = []
    for sample, _ in sorted(zip(samples, matches, strict=True), key=lambda p: p[1].correct)[:24]:
        box = Crop.around_box(sample['bbox'][0])
        crop = Crop(box.x, box.y, 1.3 * box.size)
        tile = crop.cut(read_picture(sample['img_path']), 480)
        for point in crop.to_crop(sample['keypoints'][0], 480).astype(int):
            cv2.circle(tile, point.tolist(), 4, (255, 255, 255), -1)
        hands = [
            dict(keypoints=crop.to_crop(np.array(h['keypoints']), 480), keypoint_scores=np.ones(21))
            for h in found[sample['img_path']]
        ]
        tiles.append(cv2.resize(draw_hands(tile, hands)[:, :480], (240, 240)))
    write_picture(path, np.vstack([np.hstack(tiles[i : i + 6]) for i in range(0, 24, 6)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--mediapipe-python', help='a Python that has mediapipe==0.10.14')
    parser.add_argument('--worst', type=Path, metavar='DIR', help='draw our worst hands there')
    for name in ('model', 'weights', 'finder', 'finder_weights', 'runtime'):
        parser.add_argument(f'--{name.replace("_", "-")}', help='as for HandInferencer')
    options = vars(parser.parse_args())
    peer, worst = options.pop('mediapipe_python'), options.pop('worst')

    sets = load_sets()
    empty = [str(path) for path in sorted((VALIDATION / 'no_hands').glob('*.[jp][pn]g'))]
    paths = sorted({sample['img_path'] for each in sets.values() for sample in each}) + empty
    answers = {'mmhandlift': [r['predictions'][0] for r in HandInferencer(**options)(paths)]}
    if peer:
        answers['MediaPipe'] = find_hands(peer, paths)
    systems = {name: dict(zip(paths, hands, strict=True)) for name, hands in answers.items()}

    print('| Set | System | Found | PCK | 3D, mm | Side right |\n|---|---|---|---|---|---|')
    for title, samples in sets.items():
        for name, found in systems.items():
            matches = [match(sample, found[sample['img_path']]) for sample in samples]
            cells = '{found:.3f} | {pck:.3f} | {error_3d_mm:.1f} | {side_right:.3f}'
            row = cells.format(**summarise(matches)).replace('nan', '')
            print(f'| {title} ({len(samples)}) | {name} | {row} |')
            if worst and name == 'mmhandlift':
                draw_worst(worst / f'{title}.png', samples, matches, found)
    for name, found in systems.items():
        wrong = sum(bool(found[path]) for path in empty)
        print(f'{name} finds a hand in {wrong} of the {len(empty)} pictures that have none.')


if __name__ == '__main__':
    main()
