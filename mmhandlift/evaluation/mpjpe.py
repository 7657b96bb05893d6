"""Our predictions and labels, under the names that MMPose's ``MPJPE`` reads."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from mmhandlift.skeleton import PALM


def for_mpjpe(samples: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Joints in millimetres from the palm, for the hands that have 3D labels.

    The samples of MMPose's own datasets pass through as they are.
    """
    for sample in samples:
        joints_cam_mm = sample['gt_instances'].get('joints_cam_mm')
        if joints_cam_mm is None:
            yield sample
        elif np.isfinite(joints_cam_mm).all():
            yield dict(
                pred_instances=dict(keypoints=sample['pred_instances']['keypoints_3d']),
                gt_instances=dict(
                    lifting_target=joints_cam_mm - joints_cam_mm[:, PALM, None],
                    lifting_target_visible=np.ones(joints_cam_mm.shape[:2]),
                ),
                # It also reports a figure for each "action", the word after the underscore.
                target_img_path=[f'hand_{sample["dataset_name"].replace("_", "-")}.jpg'],
            )
