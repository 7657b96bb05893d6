"""What the fast paths cost in accuracy, for the bundled model on real photographs.

It calibrates int8 on open/photos and scores validation/{real_world,hagrid}, under $MMHANDLIFT_DATA.
"""

import tempfile
import time

import numpy as np
from speed_inputs import VALIDATION

from mmhandlift import HandInferencer, cli
from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.evaluation.whole_picture import match, summarise


def main() -> None:
    sets = {
        n: list(CocoHandDataset(VALIDATION / n / 'labels.json')) for n in ('real_world', 'hagrid')
    }
    with tempfile.TemporaryDirectory() as folder:
        pictures, graph = VALIDATION.parent / 'open' / 'photos' / '**', f'{folder}/int8.onnx'
        cli.main(['export', '--out', graph, '--int8', str(pictures)])
        systems = {
            'PyTorch': HandInferencer(runtime='torch'),
            'default': HandInferencer(),
            'int8': HandInferencer(graph),
        }
    print('| Set | Runtime | PCK | From PyTorch, px | From PyTorch, mm | ms a picture |')
    print('|---|---|---|---|---|---|')
    for title, samples in sets.items():
        paths, found = [sample['img_path'] for sample in samples], {}
        for name, inferencer in systems.items():
            next(inferencer(paths[0]))
            start = time.perf_counter()
            found[name] = [result['predictions'][0] for result in inferencer(paths)]
            each_ms = 1000 * (time.perf_counter() - start) / len(paths)
            pck = summarise(list(map(match, samples, found[name])))['pck']
            pairs = zip(found[name], found['PyTorch'], strict=True)
            alone = [(a[0], b[0]) for a, b in pairs if len(a) == len(b) == 1]
            px, mm = (
                np.linalg.norm([np.subtract(a[key], b[key]) for a, b in alone], axis=-1).mean()
                for key in ('keypoints', 'keypoints_3d')
            )
            print(f'| {title} | {name} | {pck:.3f} | {px:.3f} | {mm:.3f} | {each_ms:.1f} |')


if __name__ == '__main__':
    main()
