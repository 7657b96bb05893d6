"""Crops from the hand finder, for test sets whose labels cannot give one."""

from dataclasses import replace

from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from mmhandlift.datasets.transforms import Sample
from mmhandlift.deploy.pytorch import open_pytorch
from mmhandlift.inference.detector import NetworkDetector
from mmhandlift.inference.network import ModelFiles


@TRANSFORMS.register_module()
class FindHand(BaseTransform):
    """Has `CropHand` cut round the finder's best box, as the paper does for Dexter+Object.

    Args:
        config: A finder's config. The default is the bundled one.
        weights: Its weights.
    """

    def __init__(self, config: str | None = None, weights: str | None = None) -> None:
        self.finder = NetworkDetector(open_pytorch(ModelFiles.of('finder', config, weights), 'cpu'))

    def transform(self, results: Sample) -> Sample:
        [[best, *_]] = self.finder([results['img']], 0)
        results['crop'] = replace(best.crop, angle=0.0)
        return results
