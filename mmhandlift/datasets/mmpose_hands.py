"""MMPose's own hand datasets, in our joint order."""

from typing import Any

import numpy as np
from mmpose.registry import DATASETS

from mmhandlift.datasets.base import data_path
from mmhandlift.datasets.file_dataset import FileDataset, Labels
from mmhandlift.datasets.joint_names import ABSENT, match_joints
from mmhandlift.errors import InputError
from mmhandlift.skeleton import NUM_JOINTS, from_layout, visibility_from_layout


@DATASETS.register_module()
class MMPoseHandDataset(FileDataset):
    """The 2D labels of OneHand10K, FreiHAND, COCO-WholeBody hands, Panoptic and InterHand.

    Joints are matched by name, so a dataset's own order does not matter.

    Args:
        dataset: The config of one of MMPose's hand datasets, with no pipeline.
    """

    NAME = 'mmpose'

    def __init__(self, dataset: dict[str, Any], **kwargs: Any) -> None:
        self.source = dict(dataset)
        if dataset.get('data_root'):
            self.source['data_root'] = str(data_path(dataset['data_root']))
        super().__init__(**kwargs)

    def load_labels(self) -> Labels:
        source = DATASETS.build(self.source)
        hands = match_joints(list(source.metainfo['keypoint_name2id']))
        columns = {h.side: h.order for h in hands if ABSENT not in h.order and not h.from_palm}
        if not columns:
            raise InputError(f"{self.source['type']} does not name a hand's {NUM_JOINTS} joints.")

        pictures: dict[str, int] = {}
        rows = []
        for sample in map(source.get_data_info, range(len(source))):
            picture = pictures.setdefault(sample['img_path'], len(pictures))
            keypoints, visible = sample['keypoints'][0, :, :2], sample['keypoints_visible'][0] > 0
            rows += [(picture, side, keypoints[c], visible[c]) for side, c in columns.items()]
        if not rows:
            raise InputError(f'{source.ann_file} has no labelled hand.')
        picture_index, side, keypoints, visible = map(np.array, zip(*rows, strict=True))
        return Labels(
            pictures=list(pictures),
            picture=picture_index,
            keypoints_px=from_layout(keypoints, 'coco'),
            visible=visibility_from_layout(visible, 'coco'),
            joints_cam_mm=np.broadcast_to(np.nan, (len(rows), NUM_JOINTS, 3)),
            side=side,
            intrinsics=np.broadcast_to(np.nan, (len(rows), 3, 3)),
        )
