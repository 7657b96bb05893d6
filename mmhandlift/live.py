"""Arrays in, reported hands out: for separate pictures, and for frames one at a time."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.hand import Hand
from mmhandlift.inference.tracker import Tracker
from mmhandlift.media.pictures import as_picture
from mmhandlift.options import Options
from mmhandlift.results import Report, Reporter, Result

# A coarse clock gives two frames the same time. They are taken to be this far apart.
_MIN_STEP_S = 1e-4


class HandTracker:
    """Follows the hands of one stream of frames. `HandInferencer.tracker` makes one."""

    def __init__(
        self, estimator: TopDownEstimator, options: Options, boxes: np.ndarray | None
    ) -> None:
        self._tracker, self._options, self._boxes = Tracker(estimator), options, boxes
        self._reporters: dict[int, Reporter] = {}
        self._size: tuple[int, int] | None = None
        self._given_s = self._time_s = -math.inf
        self._lock = threading.Lock()

    def update(self, frame: Any, time: float | None = None) -> list[Result]:
        """The hands of the next frame, in the order of their `track_id`.

        Args:
            frame: An array, a PIL image or the bytes of a picture file. It is not kept.
            time: When it was taken, in seconds on any one clock. By default, now.

        Raises:
            InputError: The frame or its time is wrong. The tracker is left as it was.
        """
        image = as_picture(frame, 'frame', self._options['color'])
        check_boxes(self._boxes, image, 'frame')
        with self._lock:
            time = perf_counter() if time is None else time
            if not (isinstance(time, Real) and math.isfinite(time)):
                raise InputError(f'time is {time!r}; give a number of seconds')
            if time < self._given_s:
                raise InputError(
                    f'time is {time}, and the frame before had {self._given_s}. '
                    'Give frames in order, and make a new tracker for a new stream'
                )
            reports = self.reports(image, float(time))
        return [report.as_dict(self._options['joint_order']) for report in reports]

    def reports(self, image: np.ndarray, time_s: float) -> list[Report]:
        """`update` for a BGR picture and a time that are known to be good."""
        self._given_s, self._time_s = time_s, max(time_s, self._time_s + _MIN_STEP_S)
        size = image.shape[1], image.shape[0]
        if self._size and size != self._size:
            self._rescale(*np.divide(size, self._size))
        self._size, estimator = size, self._tracker.estimator
        if self._boxes is None:
            hands = self._tracker.step(image, self._time_s)
        else:
            [hands] = _in_boxes(estimator, [image], [self._boxes])
            hands = self._tracker.take(hands, self._time_s)
        self._reporters = {
            identity: self._reporters.get(identity) or _reporter(estimator, self._options)
            for identity in self._tracker.identities
        }
        return [self._reporters[h.track_id or 0].report(h, size, self._time_s) for h in hands]

    def _rescale(self, x: float, y: float) -> None:
        """Carry on in frames that show the same view in another number of pixels."""
        self._tracker.rescale(camera_matrix(x, y, (x - 1) / 2, (y - 1) / 2))
        if self._options['intrinsics'] is not None:
            self._reporters.clear()  # which hold the old camera


def report_pictures(
    estimator: TopDownEstimator,
    options: Options,
    images: Sequence[np.ndarray],
    boxes: Sequence[np.ndarray],
) -> list[list[Report]]:
    """The hands of separate pictures: in each one's `boxes` or, with none, wherever they are."""
    found = _in_boxes(estimator, images, boxes) if boxes else estimator.find(images)
    return [
        [
            _reporter(estimator, options).report(hand, (image.shape[1], image.shape[0]), None)
            for hand in hands
        ]
        for image, hands in zip(images, found, strict=True)
    ]


def check_boxes(boxes: np.ndarray | None, image: np.ndarray, name: str) -> None:
    """Refuse a box that misses the picture altogether."""
    height, width = image.shape[:2]
    for x1, y1, x2, y2, _ in [] if boxes is None else boxes.tolist():
        if x2 <= 0 or y2 <= 0 or x1 >= width or y1 >= height:
            box = [x1, y1, x2, y2]
            raise InputError(f'{name}: the box {box} is outside its {width}x{height} pixels')


def _in_boxes(
    estimator: TopDownEstimator, images: Sequence[np.ndarray], boxes: Sequence[np.ndarray]
) -> list[list[Hand]]:
    found = estimator.given(images, [each[:, :4] for each in boxes])
    return [
        [replace(hand, detector_score=box[4]) for hand, box in zip(hands, each, strict=True)]
        for hands, each in zip(found, boxes, strict=True)
    ]


def _reporter(estimator: TopDownEstimator, options: Options) -> Reporter:
    return Reporter(
        bone_length=options['bone_length'],
        intrinsics=estimator.intrinsics,
        mirrored=options['mirrored'],
        angles=options['angles'],
        smooth=options['smooth'],
    )
