"""A camera as a clip."""

import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.media.video import USUAL_FPS, Clip


@contextmanager
def open_webcam(index: int) -> Iterator[Clip]:
    """Open a camera. Each frame is the newest one, stamped when it arrived, and is given once.

    A thread keeps reading, since the driver would otherwise queue old frames for a slow reader.
    """
    camera = cv2.VideoCapture(index)
    newest: deque[tuple[float, np.ndarray]] = deque(maxlen=1)
    changed, stopped = threading.Condition(), threading.Event()

    def capture() -> None:
        try:
            while not stopped.is_set():
                arrived, image = camera.read()
                if not arrived:
                    break
                with changed:
                    newest.append((time.perf_counter(), image))
                    changed.notify()
        finally:
            with changed:
                stopped.set()
                changed.notify()

    def frames() -> Generator[tuple[float, np.ndarray]]:
        start_s, count = None, 0
        while True:
            with changed:
                changed.wait_for(lambda: newest or stopped.is_set())
                if not newest:
                    raise InputError(f'webcam:{index}: the camera stopped after {count} frames')
                now_s, image = newest.pop()
            start_s, count = now_s if start_s is None else start_s, count + 1
            yield now_s - start_s, image

    reader = threading.Thread(target=capture, daemon=True)
    try:
        if not camera.isOpened():
            raise InputError(f'webcam:{index}: no such camera, or no permission to use it')
        fps = camera.get(cv2.CAP_PROP_FPS)
        reader.start()
        yield Clip(frames(), fps if fps > 0 else USUAL_FPS, live=True)
    finally:
        stopped.set()
        if reader.is_alive():
            reader.join()
        camera.release()
