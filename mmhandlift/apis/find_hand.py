"""Crops from the hand finder, for test sets whose labels cannot give one."""

from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from mmhandlift.apis.finders import NetworkFinder
from mmhandlift.crop import Crop
from mmhandlift.datasets.transforms import Sample
from mmhandlift.deploy.network import ModelFiles
from mmhandlift.deploy.pytorch import open_pytorch


@TRANSFORMS.register_module()
class FindHand(BaseTransform):
    """Has `CropHand` cut round the finder's best box, as the paper does for Dexter+Object.

    Args:
        config: A finder's config. The default is the bundled one.
        weights: Its weights.
    """

    def __init__(self, config: str | None = None, weights: str | None = None) -> None:
        self.finder = NetworkFinder(open_pytorch(ModelFiles.of('finder', config, weights), 'cpu'))

    def transform(self, results: Sample) -> Sample:
        [boxes] = self.finder([results['img']])
        results['crop'] = Crop.around_box(boxes[0, :4])
        return results
