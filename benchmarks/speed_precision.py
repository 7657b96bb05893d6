"""What the fast paths cost in accuracy, for the bundled model on real photographs.

It calibrates int8 on open/photos and scores validation/{real_world,hagrid}, under $MMHANDLIFT_DATA.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from speed_inputs import VALIDATION

from mmhandlift import HandInferencer, cli
from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.evaluation.whole_picture import match, summarise


@contextmanager
def simulated_bfloat16() -> Iterator[None]:
    """Round what convolutions multiply, as bfloat16 hardware does. Sums stay in floats."""

    def round_off(layer: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor | None:
        if not isinstance(layer, torch.nn.Conv2d):
            return None
        layer.weight.copy_(layer.weight.bfloat16())
        return inputs[0].bfloat16().float()

    with torch.nn.modules.module.register_module_forward_pre_hook(round_off):
        yield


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
            'bfloat16, simulated': HandInferencer(runtime='torch'),
        }
    print('| Set | Runtime | PCK | From PyTorch, px | From PyTorch, mm |')
    print('|---|---|---|---|---|')
    for title, samples in sets.items():
        paths, found = [sample['img_path'] for sample in samples], {}
        for name, inferencer in systems.items():
            with simulated_bfloat16() if 'bfloat16' in name else nullcontext():
                found[name] = [result['predictions'][0] for result in inferencer(paths)]
            pck = summarise(list(map(match, samples, found[name], strict=False)))['pck']
            pairs = zip(found[name], found['PyTorch'], strict=True)
            alone = [(a[0], b[0]) for a, b in pairs if len(a) == len(b) == 1]
            px, mm = (
                np.linalg.norm([np.subtract(a[key], b[key]) for a, b in alone], axis=-1).mean()
                for key in ('keypoints', 'keypoints_3d')
            )
            print(f'| {title} | {name} | {pck:.3f} | {px:.3f} | {mm:.3f} |')


if __name__ == '__main__':
    main()
