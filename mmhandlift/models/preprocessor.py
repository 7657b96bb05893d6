"""From bytes to the numbers that a backbone reads."""

from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from mmpose.registry import MODELS
from torch import Tensor

_IMAGENET_MEAN_RGB = (123.675, 116.28, 103.53)
_IMAGENET_STD_RGB = (58.395, 57.12, 57.375)


@MODELS.register_module()
class CropPreprocessor(BaseDataPreprocessor):
    """Stacks equal-sized BGR crops and normalises them as for ImageNet.

    Labels stay on the CPU until the model has gathered each kind into one tensor, which saves a
    GPU hundreds of tiny copies a batch.
    """

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, values in dict(mean=_IMAGENET_MEAN_RGB, std=_IMAGENET_STD_RGB).items():
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        crops = torch.stack(data['inputs']).to(self.device, non_blocking=True)
        return dict(inputs=self.normalise(crops), data_samples=data['data_samples'])

    def normalise(self, crops: Tensor) -> Tensor:
        """Turn (N, 3, H, W) BGR bytes into normalised RGB, laid out channels last for speed."""
        normalised = (crops.float()[:, [2, 1, 0]] - self.mean) / self.std
        return normalised.contiguous(memory_format=torch.channels_last)
