"""The inputs and the measured command that the speed and video benchmarks share."""

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmhandlift.media.pictures import read_picture
from mmhandlift.media.video import VideoWriter, open_video

VALIDATION = Path(os.environ.get('MMHANDLIFT_DATA') or 'data') / 'validation'
# The system's own count for a child starts from its parent's size, so the child reports its own.
_WITH_PEAK = """
import sys
from mmhandlift.cli import main
try:
    sys.exit(main(sys.argv[1:]))
finally:
    print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])
"""


def framed(square: np.ndarray, width: int, height: int) -> np.ndarray:
    """A square picture at a frame's height, with its edges drawn out to the frame's width."""
    left, right = (width - height) // 2, (width - height + 1) // 2
    scaled = cv2.resize(square, (height, height), interpolation=cv2.INTER_CUBIC)
    return cv2.copyMakeBorder(scaled, 0, 0, left, right, cv2.BORDER_REPLICATE)


def photos(count: int) -> list[np.ndarray]:
    """Square photographs of one hand, spread over the set."""
    paths = sorted((VALIDATION / 'real_world' / 'images').iterdir())
    return [read_picture(path) for path in paths[:: len(paths) // count][:count]]


def clip_frames(count: int) -> list[np.ndarray]:
    """Square frames of one moving hand, played forwards and backwards for as long as is asked."""
    with open_video(VALIDATION / 'hand.mp4') as clip:
        images = [image for _, image in clip.frames]
    return list(itertools.islice(itertools.cycle(images + images[-2:0:-1]), count))


def write_clip(path: Path, images: Iterable[np.ndarray]) -> Path:
    with VideoWriter.open(path, 30) as writer:
        for index, image in enumerate(images):
            writer.write(index / 30, image)
    return path


def run_command(*words: Any, **env: str) -> tuple[float, float]:
    """Run `mmhandlift` in a new process. Returns its seconds and its peak megabytes (on Linux)."""
    start = time.perf_counter()
    command = [sys.executable, '-c', _WITH_PEAK, *map(str, words)]
    done = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | env, check=True)
    return time.perf_counter() - start, int(done.stdout.split()[-1]) * 1024 / 1e6
