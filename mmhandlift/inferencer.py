"""The public way from pictures and video to hands."""

import threading
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.inference.detector import Detector, MMDetDetector, NetworkDetector
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.network import Kind, ModelFiles, Network
from mmhandlift.inference.runtimes import open_network
from mmhandlift.live import HandTracker
from mmhandlift.media.sources import list_sources
from mmhandlift.options import Options, TrackerOptions, boxes_for, checked, spelled_out
from mmhandlift.pipeline import Pipeline
from mmhandlift.results import Result


class HandInferencer:
    """Finds hands and their 21 joints in 2D and 3D, called as MMPose's inferencers are.

    Threads may share one, and it can be pickled for other processes.

    Example:
        >>> for result in HandInferencer()('photo.jpg'):
        ...     hands = result['predictions'][0]

    Args:
        model: A pose config, a graph from ``mmhandlift export`` or a `Network`. By default the
            bundled one.
        weights: The config's checkpoint, as .pth or .safetensors.
        finder: The same for the detector.
        finder_weights: That config's checkpoint.
        det_model: The path of an MMDetection config, in place of `finder`.
        det_weights: Its checkpoint.
        det_cat_ids: Its classes that are hands.
        device: 'cpu', 'cuda', 'cuda:N' or another PyTorch device.
        runtime: 'onnxruntime', 'openvino' or 'torch'.
        **options: Defaults for every call and tracker. See `mmhandlift.options.Options`.

    Raises:
        InputError: A file is missing, the weights do not fit their config, or an option is wrong.
    """

    @spelled_out
    def __init__(
        self,
        model: str | Path | Network | None = None,
        weights: str | Path | None = None,
        *,
        finder: str | Path | Network | None = None,
        finder_weights: str | Path | None = None,
        det_model: str | Path | None = None,
        det_weights: str | Path | None = None,
        det_cat_ids: int | Sequence[int] = 0,
        device: str = 'cpu',
        runtime: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        if bool(det_model) != bool(det_weights):
            raise InputError(f'{det_model or det_weights}: det_model and det_weights go together')
        if det_model and (finder or finder_weights):
            raise InputError('give det_model or finder, not both')
        self._options = checked(options, Options)
        self._device, self._runtime = str(device), runtime
        self._models = {'pose': (model, weights), 'finder': (finder, finder_weights)}
        self._mmdet: Callable[[], Detector] | None = None
        if det_model and det_weights:
            classes = np.ravel(det_cat_ids).tolist()
            self._mmdet = partial(MMDetDetector, det_model, det_weights, classes, self._device)
        self.__setstate__({})
        threads = 1 if self._options['workers'] else None
        self._network('pose', threads)
        # The bundled detector waits until it is needed, which is never for one who gives boxes.
        if det_model or finder or finder_weights:
            self._detector(threads)

    @spelled_out
    def __call__(self, inputs: Any, **options: Unpack[Options]) -> Generator[Result]:
        """Give one result for each picture or frame, in order, as they are asked for.

        Args:
            inputs: A picture, video, folder, glob pattern, array, PIL image, encoded bytes or
                'webcam', or a list of those.
            **options: See `mmhandlift.options.Options`.

        Returns:
            Dicts with `predictions`, whose one item is the list of hands, `visualization` and
            `source`; for video also `frame_id` and `time` in seconds.

        Raises:
            InputError: An input or an option is wrong.
            TypeError: A keyword is unknown.
        """
        chosen = checked(options, Options, self._options)
        on_skip = chosen['on_skip'] or (lambda path: None)
        sources = list_sources(inputs, chosen['fps'], chosen['color'], on_skip)
        return Pipeline(partial(self._estimator, chosen), sources, chosen).results()

    @spelled_out
    def tracker(self, **options: Unpack[TrackerOptions]) -> HandTracker:
        """A tracker for one stream of frames that come from a loop or a callback of your own.

        Example:
            >>> tracker = HandInferencer().tracker(max_hands=2)
            >>> hands = tracker.update(frame, time=seconds)
        """
        chosen = checked(options, TrackerOptions, self._options)
        [boxes] = boxes_for(chosen['bboxes'], 1)
        estimator = self._estimator(chosen, 1 if chosen['workers'] else None)
        return HandTracker(estimator, chosen, boxes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ('_open', '_lock')}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open: dict[object, Any] = {}
        self._lock = threading.Lock()

    def _estimator(self, options: Options, threads: int | None) -> TopDownEstimator:
        detector = self._detector(threads) if options['bboxes'] is None else _no_detector
        limits = options['bbox_thr'], options['max_hands'], options['max_looks']
        pose = self._network('pose', threads)
        return TopDownEstimator(pose, detector, *limits, options['intrinsics'])

    def _detector(self, threads: int | None) -> Detector:
        if open_mmdet := self._mmdet:
            return self._once('mmdet', lambda: _in_turn(open_mmdet()))
        return NetworkDetector(self._network('finder', threads))

    def _network(self, kind: Kind, threads: int | None) -> Network:
        model, weights = self._models[kind]
        if isinstance(model, Network):
            return model

        def opener() -> Network:
            files = ModelFiles.of(kind, model, weights)
            return open_network(files, self._device, self._runtime, threads)

        if self._device == 'cpu' and self._runtime != 'torch':
            return self._once((kind, threads), opener)
        # One pass already fills a GPU, and PyTorch's threads are those of the whole process.
        return self._once(kind, lambda: replace(each := opener(), run=_in_turn(each.run)))

    def _once[T](self, key: object, opener: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._open:
                self._open[key] = opener()
            return self._open[key]


def _no_detector(
    images: Sequence[np.ndarray], min_score: float, view: int | None = None
) -> list[list[Any]]:
    return [[] for _ in images]


def _in_turn[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Let one thread at a time into a function."""
    lock = threading.Lock()

    def locked(*args: P.args, **kwargs: P.kwargs) -> T:
        with lock:
            return function(*args, **kwargs)

    return locked
