"""Time HandInferencer beside MediaPipe and stock MMPose, in turns and on the same arrays.

It reads validation/ under $MMHANDLIFT_DATA. The paper's network has random
weights, which cost the same time as trained ones.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from speed_inputs import clip_frames, framed, photos

from mmhandlift import HandInferencer
from mmhandlift.deploy.cache import cached_graph
from mmhandlift.deploy.quantise import quantise
from mmhandlift.files import config_path
from mmhandlift.inference.network import ModelFiles

RUNTIMES = ('onnxruntime', 'openvino') if find_spec('openvino') else ('onnxruntime',)
#: Runs once over all pictures, and gives the seconds taken and the hands found.
Contender = Callable[[], tuple[float, int]]


def timed(results: Callable[[], Iterable[dict[str, Any]]]) -> Contender:
    def run() -> tuple[float, int]:
        start = time.perf_counter()
        hands = sum(len(result['predictions'][0]) for result in results())
        return time.perf_counter() - start, hands

    return run


def one_by_one(inferencer: Any, images: list[np.ndarray], **options: Any) -> Contender:
    next(inferencer(images[0], **options))
    return timed(lambda: (next(inferencer(image, **options)) for image in images))


def mediapipe(python: str, path: Path, **options: Any) -> Contender:
    command = [python, Path(__file__).with_name('speed_mediapipe.py'), path, json.dumps(options)]
    return lambda: json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))


def race(title: str, contenders: dict[str, Contender], count: int, rounds: int) -> None:
    """Print each one's median over the rounds, and how many times as fast as the first it is."""
    runs = np.array([[run() for run in contenders.values()] for _ in range(rounds)])
    medians = np.median(runs, axis=0) / count
    for name, (seconds, hands) in zip(contenders, medians, strict=True):
        cells = f'{1000 * seconds:.1f} | {medians[0, 0] / seconds:.2f} | {hands:.2f}'
        print(f'| {title} | {name} | {cells} |', flush=True)


def tracked(inferencer: Any, frames: list[np.ndarray], **options: Any) -> tuple[list[float], int]:
    """The seconds of each `tracker.update`, and the hands found in all."""
    tracker, seconds, hands = inferencer.tracker(**options), [], 0
    for index, frame in enumerate(frames):
        start = time.perf_counter()
        hands += len(tracker.update(frame, time=index / 30))
        seconds.append(time.perf_counter() - start)
    return seconds, hands


def live(inferencer: Any, frames: list[np.ndarray], **options: Any) -> Contender:
    def run() -> tuple[float, int]:
        seconds, hands = tracked(inferencer, frames, **options)
        return sum(seconds), hands

    return run


def against_mediapipe(python: str, folder: Path, rounds: int) -> None:
    ours = {runtime: HandInferencer(runtime=runtime) for runtime in RUNTIMES}
    for name in ('real_world', 'hagrid'):
        stills = [framed(image, 640, 480) for image in photos(60, name)]
        np.save(folder / 'stills.npy', stills)
        contenders = {'MediaPipe, two hands allowed': mediapipe(python, folder / 'stills.npy')}
        contenders |= {
            f'{r}, a call for each': one_by_one(each, stills) for r, each in ours.items()
        }
        contenders['onnxruntime, one list'] = timed(partial(ours['onnxruntime'], stills))
        race(f'Pictures of {name}', contenders, len(stills), rounds)
    for title, clip, most in (
        ('Video, one hand in view', 'hand.mp4', None),
        ('The same with `max_hands=1`', 'hand.mp4', 1),
        ('Video, two hands in view, `max_hands=2`', 'clips/two_hands.mp4', 2),
    ):
        frames = [framed(image, 640, 480) for image in clip_frames(130, clip)]
        np.save(folder / 'frames.npy', frames)
        peer = mediapipe(python, folder / 'frames.npy', stills=False, max_hands=most or 2)
        contenders = {f'MediaPipe, {most or 2} allowed': peer}
        contenders |= {r: live(each, frames, max_hands=most) for r, each in ours.items()}
        race(title, contenders, len(frames), rounds)


def latency() -> None:
    print('\n| `tracker.update` | Median, ms | 99th percentile, ms |\n|---|---|---|')
    inferencer = HandInferencer()
    for title, clip in (('One hand', 'hand.mp4'), ('Two hands', 'clips/two_hands.mp4')):
        for size in ((640, 480), (1920, 1080)):
            frames = [framed(image, *size) for image in clip_frames(80, clip)]
            seconds, _ = tracked(inferencer, (frames + frames[::-1]) * 3)
            cells = '{:.1f} | {:.1f}'.format(*1000 * np.percentile(seconds, (50, 99)))
            print(f'| {title}, {size[0]}x{size[1]} | {cells} |', flush=True)


def against_mmpose(folder: Path, rounds: int, device: str) -> None:
    import torch
    from mmpose.apis import MMPoseInferencer, init_model
    from speed_stock import stock_config

    config, weights = str(config_path('hrnet_rhd_stb')), str(folder / 'random.pth')
    torch.manual_seed(0)
    state = init_model(config, device='cpu').state_dict()
    torch.save({'state_dict': state}, weights)
    stock_config().dump(folder / 'stock.py')
    own = ('backbone.', 'head.')
    torch.save({'state_dict': {k: state[k] for k in state if k.startswith(own)}}, folder / '2d.pth')
    stock = MMPoseInferencer(
        str(folder / 'stock.py'), str(folder / '2d.pth'), device=device, det_model='whole_image'
    )
    images = photos(8)
    ours = {'default': HandInferencer(config, weights, device=device)}
    if device == 'cpu':
        graph = cached_graph(ModelFiles.of('pose', config, weights))
        (folder / 'int8.onnx').write_bytes(quantise(graph, images[:2]))
        ours |= {r: HandInferencer(config, weights, runtime=r) for r in RUNTIMES[1:]}
        ours |= {f'{r}, int8': HandInferencer(folder / 'int8.onnx', runtime=r) for r in RUNTIMES}
    contenders = {'MMPoseInferencer, 2D only': one_by_one(stock, images)}
    box = (0, 0, *images[0].shape[1::-1])
    contenders |= {name: one_by_one(each, images, bboxes=box) for name, each in ours.items()}
    race("Paper's network", contenders, len(images), rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--mediapipe-python', help='a Python that has mediapipe==0.10.14')
    parser.add_argument('--no-mmpose', action='store_true', help="skip the paper's network")
    parser.add_argument('--device', default='cpu', help="for the paper's network")
    parser.add_argument('--rounds', type=int, default=3)
    args = parser.parse_args()
    print('| Job | System | ms a picture | Speed-up | Hands a picture |\n|---|---|---|---|---|')
    with tempfile.TemporaryDirectory() as folder:
        if args.mediapipe_python:
            against_mediapipe(args.mediapipe_python, Path(folder), args.rounds)
        if not args.no_mmpose:
            against_mmpose(Path(folder), args.rounds, args.device)
    latency()


if __name__ == '__main__':
    main()
