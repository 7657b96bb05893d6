"""Crops from the hand detector, for test sets whose labels cannot give one."""

from dataclasses import replace
from functools import cache

from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from mmhandlift.datasets.transforms import Sample
from mmhandlift.inference.detector import NetworkDetector
from mmhandlift.inference.network import ModelFiles
from mmhandlift.inference.runtimes import open_network


@cache
def _detector(files: ModelFiles) -> NetworkDetector:
    """Each process opens its own, which cannot be pickled. One thread is safe to fork."""
    return NetworkDetector(open_network(files, threads=1))


@TRANSFORMS.register_module()
class FindHand(BaseTransform):
    """Has `CropHand` cut round the detector's best hand, as the paper does for Dexter+Object.

    Args:
        config: A detector's exported graph or its config. The default is the bundled graph.
        weights: The config's weights.

    Attributes:
        upright: Whether the crop keeps the detector's angle. `fit_pipelines` makes it the model's.
    """

    upright = False

    def __init__(self, config: str | None = None, weights: str | None = None) -> None:
        self.files = ModelFiles.of('finder', config, weights)
        _detector(self.files)  # so that a bad file is refused at the start

    def transform(self, results: Sample) -> Sample:
        [[best, *_]] = _detector(self.files)([results['img']], 0)
        results['crop'] = best.crop if self.upright else replace(best.crop, angle=0.0)
        return results
