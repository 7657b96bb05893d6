"""Time the renderer on one core, by CPU time, once its kernels and its textures are ready."""

import argparse
import time
from collections.abc import Callable

import cv2

from mmhandlift.cli.synth import add_folder_arguments, renderer_from_arguments
from mmhandlift.crop import Framing
from mmhandlift.synth import patterns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--count', type=int, default=500, help='calls of each kind')
    add_folder_arguments(parser)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    renderer = renderer_from_arguments(args)
    framing = Framing(upright=True, shift=0.05, zoom=0.1, turn_deg=15)
    for index in range(patterns.NUM_BACKGROUNDS):
        patterns.made_up_background(index)
    for seed in range(600):
        renderer.render_crop((1, seed), 32)
    calls: dict[str, Callable[[int], object]] = {
        'crops, 128 px': lambda seed: renderer.render_crop(seed, 128, framing),
        'crops, 256 px': lambda seed: renderer.render_crop(seed, 256, framing),
        'empty crops, 128 px': lambda seed: renderer.render_crop(seed, 128, empty=True),
        'scenes, 256 x 192': lambda seed: renderer.render_scene(seed, (256, 192)),
        'labels alone': renderer.sample_labels,
    }
    for name, call in calls.items():
        start = time.process_time()
        for seed in range(args.count):
            call(seed)
        seconds = (time.process_time() - start) / args.count
        print(f'{name:22}{1 / seconds:7.0f} a second{1000 * seconds:7.2f} ms')


if __name__ == '__main__':
    main()
