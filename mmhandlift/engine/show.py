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
from mmhandlift.sinks.replacing import replacing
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
        overwrite: Replace a file in `out_dir` that we did not write, or that has changed since.
    """

    def __init__(
        self,
        enable: bool = False,
        interval: int = 50,
        out_dir: str | None = None,
        show: bool = False,
        wait_time: float = 0.0,
        overwrite: bool = False,
    ) -> None:
        if interval < 1:
            raise InputError(f'interval is {interval}; give 1 or more.')
        self.enable, self.interval, self.out_dir = enable, interval, out_dir
        self.show, self.wait_time, self.overwrite = show, wait_time, overwrite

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
            if 'keypoints' not in sample.pred_instances:
                raise InputError('There is nothing to draw: this config predicts no 2D joints.')
            if sample.position % self.interval:
                continue
            picture = LoadPicture()(dataset.get_data_info(sample.position))['img']
            drawn = draw_hands(picture, [_as_result(sample)])
            name = f'{sample.dataset_name}_{sample.id:06d}'
            if self.out_dir:
                with replacing(Path(self.out_dir, f'{name}.jpg'), self.overwrite) as path:
                    write_picture(path, drawn)
            else:
                step = runner.iter if mode == 'val' else 0
                runner.visualizer.add_image(name, np.ascontiguousarray(drawn[..., ::-1]), step)
            if self.show:
                runner.visualizer.show(drawn[..., ::-1], name, self.wait_time)


def _as_result(sample: PoseDataSample) -> dict[str, Any]:
    predicted = sample.pred_instances
    # A model with no side head lifts a hand as the side of its label, or else as a left one.
    [side] = predicted.get('hand_side', sample.gt_instances.hand_side)
    return dict(
        keypoints=predicted.keypoints[0],
        keypoint_scores=predicted.keypoint_scores[0],
        keypoints_3d=predicted.keypoints_3d[0],
        hand_side=SIDES[max(side, 0)],
        bbox=predicted.bboxes[0],
        bbox_score=predicted.bbox_scores[0],
    )
