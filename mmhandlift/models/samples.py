"""Between a batch of MMPose's data samples and tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from mmengine.structures import InstanceData
from mmpose.structures import PoseDataSample
from torch import Tensor

from mmhandlift.skeleton import MEAN_BONE_MM


def gather_labels(samples: Sequence[PoseDataSample], device: torch.device) -> dict[str, Tensor]:
    """Each kind of label in a batch, as one tensor."""
    rows = [sample.gt_instance_labels for sample in samples]
    return {key: torch.cat([row[key] for row in rows]).to(device) for key, _ in rows[0].items()}


def instances_3d(sample: PoseDataSample, joints: np.ndarray) -> InstanceData:
    """(21, 3) joints in a sample's crop, as millimetres along its camera's axes."""
    return InstanceData(keypoints_3d=MEAN_BONE_MM * joints[None] @ sample.crop.axes)


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()
