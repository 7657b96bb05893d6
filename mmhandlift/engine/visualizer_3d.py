"""MMPose's 3D visualizer, for the samples that our models give."""

from typing import Any

import cv2
import numpy as np
from mmengine.structures import InstanceData
from mmpose.registry import VISUALIZERS
from mmpose.structures import PoseDataSample
from mmpose.visualization import Pose3dLocalVisualizer

from mmhandlift.skeleton import SIDES

# From a little to the camera's right, in a cube that is this many millimetres wide.
_VIEW = dict(axis_azimuth=-65, axis_limit=160)


@VISUALIZERS.register_module()
class Hand3dVisualizer(Pose3dLocalVisualizer):
    """Draws the 2D joints on the picture, and each hand's ``keypoints_3d`` beside it.

    Args:
        panels: How many hands are drawn in 3D. It is fixed, so that a video's frames keep one size.
        **kwargs: As for ``Pose3dLocalVisualizer``.
    """

    def __init__(self, name: str = 'visualizer', panels: int = 2, **kwargs: Any) -> None:
        super().__init__(name, **kwargs)
        self.panels = panels

    def add_datasample(
        self, name: str, image: np.ndarray, data_sample: PoseDataSample, **kwargs: Any
    ) -> np.ndarray:
        """Draw one sample's predictions on an RGB picture. It draws no labels and no heatmaps."""
        kwargs.pop('draw_heatmap', None)
        kwargs = _VIEW | kwargs | dict(draw_gt=False, convert_keypoint=False)
        return super().add_datasample(name, image, data_sample, data_sample, **kwargs)

    def _draw_3d_data_samples(
        self, image: np.ndarray, pose_samples: PoseDataSample, **kwargs: Any
    ) -> np.ndarray:
        """MMPose's own fails unless it is given exactly one instance. Its z axis points up."""
        edge = len(image)
        panels = np.full((self.panels, edge, edge, 3), 255, np.uint8)
        kwargs.update(scores_2d=None)
        hands = pose_samples.pred_instances
        for panel, index in zip(panels, range(len(hands)), strict=False):
            hand = hands[index]
            joints = InstanceData(keypoints=hand.keypoints_3d[..., [0, 2, 1]] * (1, 1, -1))
            sample = PoseDataSample(pred_instances=joints)
            drawn = super()._draw_3d_data_samples(panel, sample, **kwargs)
            panel[:] = cv2.resize(drawn, (edge, edge))  # its size is rounded through inches
            if 'hand_side' in hand:
                text, corner = f'{SIDES[hand.hand_side[0]]} hand', (edge // 20, edge - edge // 20)
                cv2.putText(panel, text, corner, cv2.FONT_HERSHEY_SIMPLEX, edge / 600, (0, 0, 0))
        return np.hstack(list(panels))
