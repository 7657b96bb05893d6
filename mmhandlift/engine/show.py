"""Pictures of what a model predicts for a test set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpose.registry import HOOKS
from mmpose.structures import PoseDataSample

from mmhandlift.datasets.transforms import LoadPicture
from mmhandlift.errors import InputError
from mmhandlift.media.pictures import write_picture
from mmhandlift.skeleton import SIDES
from mmhandlift.visualization import draw_hands


@HOOKS.register_module()
class HandVisualizationHook(Hook):
    """Draws the 2D skeleton beside the 3D one, for rendered samples as well as files.

    It takes the settings of MMPose's ``PoseVisualizationHook``, so MMPose's test script drives it.

    Args:
        enable: Whether to draw at all.
        interval: Draw every so many samples.
        out_dir: Where test pictures go, as ``DATASET_INDEX.jpg``. Without it they go to the
            visualizer's backends, as validation pictures do.
        show: Also show each in a window.
        wait_time: Seconds to show it for; 0 waits for a key.
    """

    def __init__(
        self,
        enable: bool = False,
        interval: int = 50,
        out_dir: str | None = None,
        show: bool = False,
        wait_time: float = 0.0,
    ) -> None:
        if interval < 1:
            raise InputError(f'interval is {interval}; give 1 or more.')
        self.enable, self.interval, self.out_dir = enable, interval, out_dir
        self.show, self.wait_time = show, wait_time

    def _after_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Sequence[PoseDataSample] = (),
        mode: str = 'train',
    ) -> None:
        if not self.enable or mode == 'train':
            return
        dataset = getattr(runner, f'{mode}_dataloader').dataset
        for sample in outputs:
            if sample.position % self.interval:
                continue
            picture = LoadPicture()(dataset.get_data_info(sample.position))['img']
            drawn = draw_hands(picture, [_as_result(sample)])
            name = f'{sample.dataset_name}_{sample.id:06d}'
            if self.out_dir:
                write_picture(Path(self.out_dir, f'{name}.jpg'), drawn)
            else:
                step = runner.iter if mode == 'val' else 0
                runner.visualizer.add_image(name, np.ascontiguousarray(drawn[..., ::-1]), step)
            if self.show:
                runner.visualizer.show(drawn[..., ::-1], name, self.wait_time)


def _as_result(sample: PoseDataSample) -> dict[str, Any]:
    predicted = sample.pred_instances
    if 'keypoints' not in predicted:
        raise InputError('There is nothing to draw: this config predicts no 2D joints.')
    return dict(
        keypoints=predicted.keypoints[0],
        keypoint_scores=predicted.keypoint_scores[0],
        keypoints_3d=predicted.keypoints_3d[0],
        hand_side=SIDES[predicted.hand_side[0]],
        bbox=predicted.bboxes[0],
        bbox_score=predicted.bbox_scores[0],
    )
