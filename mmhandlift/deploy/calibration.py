"""What the networks really see of a user's pictures, for quantisation to be calibrated on."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.inference.detector import NetworkDetector
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.network import Kind, ModelFiles, Network
from mmhandlift.inference.runtimes import open_network
from mmhandlift.media.sources import list_sources

#: Ranges have settled by this many pictures. From more, an even spread is taken.
MAX_PICTURES = 128


def calibration_inputs(network: Network, kind: Kind, inputs: Any) -> list[np.ndarray]:
    """Predict on pictures and return every input that `network` got on the way.

    For a pose network those are the crops of the hands that the bundled finder proposes.
    """
    seen: list[np.ndarray] = []

    def run(images: np.ndarray) -> Any:
        seen.extend(images)
        return network.run(images)

    watched = replace(network, run=run)
    detector = NetworkDetector(
        watched if kind == 'finder' else open_network(ModelFiles.of('finder', None, None))
    )
    estimator = TopDownEstimator(watched, detector)
    pictures = [source for source in list_sources(inputs) if source.kind == 'picture']
    for source in pictures[:: max(math.ceil(len(pictures) / MAX_PICTURES), 1)]:
        if kind == 'finder':
            detector([source.read()], 1)
        else:
            estimator.find([source.read()])
    if not seen:
        raise InputError(f'{inputs}: no picture of a hand to calibrate on was found')
    return seen
