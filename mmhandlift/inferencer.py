"""The public way from pictures and video to hands."""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.inference.detector import ROI, Detector, MMDetDetector, NetworkDetector
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.network import ModelFiles
from mmhandlift.inference.runtimes import open_network
from mmhandlift.media.sources import list_sources
from mmhandlift.options import Options
from mmhandlift.pipeline import Pipeline
from mmhandlift.results import Result


class HandInferencer:
    """Finds hands and their 21 joints in 2D and 3D, called as MMPose's inferencers are.

    Example:
        >>> for result in HandInferencer()('photo.jpg'):
        ...     hands = result['predictions'][0]

    Args:
        model: A pose config, or a graph from ``mmhandlift export``. By default the bundled one.
        weights: The config's checkpoint, as .pth or .safetensors.
        finder: A finder config or graph, in place of the bundled one.
        finder_weights: That config's checkpoint.
        det_model: The path of an MMDetection config, in place of any finder.
        det_weights: Its checkpoint.
        det_cat_ids: Its classes that are hands.
        device: 'cpu', or a PyTorch device such as 'cuda'.
        runtime: 'onnxruntime' or 'torch'. By default the fastest for the device.

    Raises:
        InputError: A file is missing, or the weights do not fit their config.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        weights: str | Path | None = None,
        *,
        finder: str | Path | None = None,
        finder_weights: str | Path | None = None,
        det_model: str | Path | None = None,
        det_weights: str | Path | None = None,
        det_cat_ids: int | Sequence[int] = 0,
        device: str = 'cpu',
        runtime: str | None = None,
    ) -> None:
        if bool(det_model) != bool(det_weights):
            raise InputError(f'{det_model or det_weights}: det_model and det_weights go together')
        if det_model and (finder or finder_weights):
            raise InputError('give det_model or finder, not both')
        self._where = (str(device), runtime)
        self._pose = open_network(ModelFiles.of('pose', model, weights), *self._where)
        self._finder: Detector | None = None
        if det_model and det_weights:
            category_ids = np.ravel(det_cat_ids).tolist()
            self._finder = MMDetDetector(det_model, det_weights, category_ids, str(device))
        elif finder or finder_weights:
            self._finder = self._open_finder(finder, finder_weights)

    def __call__(self, inputs: Any, **options: Any) -> Generator[Result]:
        """Give one result for each picture or frame, in order, as they are asked for.

        Args:
            inputs: A picture, video, folder, glob pattern, BGR array or 'webcam', or a list.
            **options: See `mmhandlift.options.Options`.

        Returns:
            Dicts with `predictions`, whose one item is the list of hands, `visualization` and
            `source`; for video also `frame_id` and `time` in seconds.

        Raises:
            InputError: An input or an option is wrong.
            TypeError: A keyword is unknown.
        """
        checked = Options(**options)
        sources = list_sources(inputs, checked.fps)
        limits = checked.bbox_thr, checked.max_hands, checked.max_looks
        search = TopDownEstimator(self._pose, self._find, *limits, checked.camera)
        return Pipeline(search, sources, checked).results()

    def _find(self, images: Sequence[np.ndarray], min_score: float) -> list[list[ROI]]:
        # The bundled finder is opened when first needed, which is never for one who gives boxes.
        self._finder = self._finder or self._open_finder(None, None)
        return self._finder(images, min_score)

    def _open_finder(self, model: str | Path | None, weights: str | Path | None) -> Detector:
        return NetworkDetector(open_network(ModelFiles.of('finder', model, weights), *self._where))
