"""Crops from the hand finder, for test sets whose labels cannot give one."""

import torch
from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from mmhandlift.crop import Crop
from mmhandlift.datasets.scenes import CropScene
from mmhandlift.datasets.transforms import Sample
from mmhandlift.files import config_path, weights_path
from mmhandlift.models.loading import load_network


@TRANSFORMS.register_module()
class FindHand(BaseTransform):
    """Has `CropHand` cut round the finder's best box, as the paper does for Dexter+Object.

    Args:
        config: A finder's config. The default is the bundled one.
        weights: Its weights.
    """

    def __init__(self, config: str | None = None, weights: str | None = None) -> None:
        self.finder = load_network(
            config or config_path('bundled_finder'), weights or weights_path('bundled_finder')
        )
        self.fit = CropScene(self.finder.input_size)

    def transform(self, results: Sample) -> Sample:
        scene = self.fit(dict(results))
        with torch.no_grad():
            best = self.finder.find(torch.from_numpy(scene['img'])[None]).boxes[0, 0].numpy()
        corners = scene['crop'].to_picture(best.reshape(2, 2), self.fit.size)
        results['crop'] = Crop.around_box(corners.ravel())
        return results
