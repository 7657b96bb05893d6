"""Score HandInferencer and MediaPipe on the same pictures, each given the picture alone.

It reads rhd/ and validation/ under $MMHANDLIFT_DATA, and prints the tables of the model card.
"""

import argparse
import math
import tempfile
from pathlib import Path

import accuracy_sets as sets
import cv2
import numpy as np
from mediapipe_peer import find_hands
from scipy.optimize import linear_sum_assignment

from mmhandlift import HandInferencer
from mmhandlift.crop import Crop
from mmhandlift.evaluation.whole_picture import match, summarise
from mmhandlift.media.pictures import read_picture, write_picture
from mmhandlift.skeleton import BONES, FINGERS, to_layout

LABELLED = ('real_world', 'rhd', 'hagrid', 'ti1k')
PARTS = (*LABELLED, 'altered', 'egohands', 'no_hands', 'pinches')
# The frames of pinches.mp4 in which the thumb meets each of these fingers.
PINCHES = {'ring': slice(412, 426), 'little': slice(455, 475)}


def draw(path, cases):
    """Up to 24 (picture, crop, true joints, hands), with the true joints as white dots."""
    sheet = np.zeros((4, 6, 240, 240, 3), np.uint8)
    for index, (picture, crop, true, hands) in enumerate(cases[:24]):
        image = read_picture(picture)
        crop = crop or Crop(image.shape[1] / 2, image.shape[0] / 2, max(image.shape))
        tile = crop.cut(image, 240)
        for hand in hands:
            points = crop.to_crop(np.array(hand['keypoints']), 240).astype(np.int32)
            cv2.polylines(tile, points[np.array(BONES)], False, (0, 255, 0))
        for point in crop.to_crop(np.reshape(true, (-1, 2)), 240).astype(int):
            cv2.circle(tile, point.tolist(), 2, (255, 255, 255), -1)
        sheet[divmod(index, 6)] = tile
    write_picture(path, sheet.swapaxes(1, 2).reshape(4 * 240, 6 * 240, 3))


def around(points, margin=1.4):
    crop = Crop.around_box([*points.min(axis=0), *points.max(axis=0)])
    return Crop(crop.x, crop.y, margin * crop.size)


def score_joints(title, samples, systems, worst):
    paths = [sample['img_path'] for sample in samples]
    for name, find in systems.items():
        found = dict(zip(paths, find(paths), strict=True))
        matches = [match(s, found[s['img_path']], s.get('size_px')) for s in samples]
        parts = {title: range(len(samples))}
        if title == 'hagrid':
            order = np.argsort(list(map(sets.lightness, samples)))
            parts['hagrid, darkest fifth'] = order[: len(order) // 5]
        for part, rows in parts.items():
            cells = '{found:.3f} | {pck:.3f} | {error_3d_mm:.1f} | {side_right:.3f}'
            row = cells.format(**summarise([matches[i] for i in rows])).replace('nan', '')
            extra = sum(len(found[paths[i]]) > paths.count(paths[i]) for i in rows)
            print(f'| {part} ({len(rows)}) | {name} | {row} | {extra} |', flush=True)
        if worst and name == 'mmhandlift':
            order = np.argsort([each.correct / each.joints for each in matches], kind='stable')
            true = [s['keypoints'][0][s['keypoints_visible'][0] > 0] for s in samples]
            crops = [around(each, 1.4 if len(each) > 2 else 6) for each in true]
            cases = [(paths[i], crops[i], true[i], found[paths[i]]) for i in order]
            draw(worst / f'{title.split()[0]}.png', cases)
            if title == 'hagrid':
                more = [(p, None, [], h) for p, h in found.items() if len(h) > paths.count(p)]
                draw(worst / 'hagrid_extra.png', more)


def score_boxes(systems, worst):
    """A hand is found if the box round a result's joints shares 0.3 of their union with its own."""
    true = sets.boxes('egohands')
    for name, find in systems.items():
        hits, results, wrong = 0, 0, []
        for (path, boxes), hands in zip(true.items(), find(list(true), 4), strict=True):
            points = to_layout(np.reshape([h['keypoints'] for h in hands], (-1, 21, 2)), 'coco')
            points = points.clip(0, read_picture(path).shape[1::-1])
            low, high = points.min(axis=1)[:, None], points.max(axis=1)[:, None]
            shared = (np.minimum(high, boxes[:, 2:]) - np.maximum(low, boxes[:, :2])).clip(0)
            shared = shared.prod(axis=2)
            areas = (high - low).prod(axis=2) + (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
            right = shared >= 0.3 * (areas - shared)
            count = right[linear_sum_assignment(right, maximize=True)].sum()
            hits, results = hits + count, results + len(hands)
            wrong += [(path, around(b.reshape(2, 2)), b, hands) for b in boxes[~right.any(axis=0)]]
        total = sum(map(len, true.values()))
        print(f'egohands, {name}: found {hits / total:.3f}, precision {hits / results:.3f}')
        if worst and name == 'mmhandlift':
            draw(worst / 'egohands.png', wrong[::2])


def score_empty(systems, worst):
    paths = sets.without_hands()
    for name, find in systems.items():
        wrong = [(p, None, [], h) for p, h in zip(paths, find(paths), strict=True) if h]
        print(f'no_hands, {name}: {len(wrong)} of {len(paths)} pictures give a hand')
        if worst and name == 'mmhandlift':
            draw(worst / 'no_hands.png', wrong)


def score_pinches(inferencer):
    frames = [r['predictions'][0] for r in inferencer(sets.VALIDATION / 'clips/pinches.mp4')]
    for finger, span in PINCHES.items():
        tips = [FINGERS[finger][-1], FINGERS['thumb'][-1]]
        gaps_mm = [
            math.dist(*np.take(hands[0]['keypoints_3d'], tips, axis=0)) if hands else math.inf
            for hands in frames[span]
        ]
        closed = f'{np.sum(np.less(gaps_mm, 30))} of {len(gaps_mm)} frames'
        print(f'The {finger} pinch is under 30 mm in {closed}; median {np.median(gaps_mm):.0f} mm')


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--mediapipe-python', help='a Python that has mediapipe==0.10.14')
    parser.add_argument('--worst', type=Path, metavar='DIR', help='draw our worst hands there')
    parser.add_argument('--sets', nargs='+', choices=PARTS, default=PARTS)
    parser.add_argument('--every', type=int, default=1, help='take every so many labelled hands')
    for name in ('model', 'weights', 'finder', 'finder_weights', 'runtime'):
        parser.add_argument(f'--{name.replace("_", "-")}', help='as for HandInferencer')
    options = vars(parser.parse_args())
    peer, worst, parts, every = map(options.pop, ('mediapipe_python', 'worst', 'sets', 'every'))
    ours = HandInferencer(**options)
    systems = {'mmhandlift': lambda paths, _=2: [r['predictions'][0] for r in ours(paths)]}
    if peer:
        systems['MediaPipe'] = lambda paths, most=2: find_hands(peer, paths, most)

    print('| Set | System | Found | PCK | 3D, mm | Side | More hands than labels |')
    print('|---' * 7 + '|')
    for name in (name for name in LABELLED if name in parts):
        score_joints(name, sets.labelled(name)[::every], systems, worst)
    for name in sets.ALTERATIONS if 'altered' in parts else ():
        with tempfile.TemporaryDirectory() as folder:
            samples = sets.altered(sets.labelled('real_world')[::every], name, Path(folder))
            score_joints(name, samples, systems, worst)
    if 'egohands' in parts:
        score_boxes(systems, worst)
    if 'no_hands' in parts:
        score_empty(systems, worst)
    if 'pinches' in parts:
        score_pinches(ours)


if __name__ == '__main__':
    main()
