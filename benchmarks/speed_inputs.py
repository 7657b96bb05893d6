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


def framed(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """A picture scaled to fit a frame, with its edges drawn out to fill it."""
    scale = min(width / image.shape[1], height / image.shape[0])
    scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    rows, columns = height - scaled.shape[0], width - scaled.shape[1]
    borders = rows // 2, (rows + 1) // 2, columns // 2, (columns + 1) // 2
    return cv2.copyMakeBorder(scaled, *borders, cv2.BORDER_REPLICATE)


def photos(count: int, name: str = 'real_world') -> list[np.ndarray]:
    """Photographs spread over a set. Those of real_world are square, and of one hand."""
    paths = sorted((VALIDATION / name / 'images').iterdir())
    return [read_picture(path) for path in paths[:: len(paths) // count][:count]]


def clip_frames(count: int, name: str = 'hand.mp4') -> list[np.ndarray]:
    """A clip's frames, played forwards and backwards for as long as is asked."""
    with open_video(VALIDATION / name) as clip:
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
