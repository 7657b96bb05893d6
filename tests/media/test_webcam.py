import queue
import threading

import numpy as np
import pytest

from mmhandlift.errors import InputError
from mmhandlift.media.sources import list_sources


class Camera:
    """Gives the frames that the test has queued, as a driver does."""

    def __init__(self):
        self.values, self.reads, self.released = queue.Queue(), threading.Semaphore(0), False

    def isOpened(self):
        return True

    def get(self, _):
        return 0

    def read(self):
        self.reads.release()
        value = self.values.get(timeout=10)
        return value is not None, np.full((4, 4, 3), value or 0, np.uint8)

    def release(self):
        self.released = True

    def film(self, *values):
        """Return once the frames have been taken, which the next read shows."""
        for value in values:
            self.values.put(value)
            assert self.reads.acquire(timeout=10)


def test_a_slow_reader_gets_the_newest_frame_and_each_only_once(monkeypatch):
    camera = Camera()
    monkeypatch.setattr('cv2.VideoCapture', lambda index: camera)
    with list_sources('webcam:1')[0].open() as clip:
        assert camera.reads.acquire(timeout=10)
        camera.film(1, 2, 3)
        first_s, first = next(clip.frames)
        camera.film(4, 5)
        second_s, second = next(clip.frames)
        camera.values.put(None)
        with pytest.raises(InputError, match='webcam:1: the camera stopped after 2 frames'):
            next(clip.frames)
    assert (first.max(), second.max()) == (3, 5)
    assert 0 == first_s < second_s
    assert (clip.live, clip.fps, camera.released) == (True, 30, True)
