"""From bytes to the numbers that a backbone reads."""

from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from mmpose.registry import MODELS
from torch import Tensor

_IMAGENET_MEAN_RGB = (123.675, 116.28, 103.53)
_IMAGENET_STD_RGB = (58.395, 57.12, 57.375)
# Keeps the noise of a blank crop from being raised to full contrast.
_NOISE_LEVELS = 8.0


@MODELS.register_module()
class CropPreprocessor(BaseDataPreprocessor):
    """Stacks equal-sized BGR crops and normalises them as for ImageNet.

    Labels stay on the CPU until the model has gathered each kind into one tensor, which saves a
    GPU hundreds of tiny copies a batch.

    Args:
        equalise: Give every crop the same mean and spread instead, so that a dark hand or a dim
            room reaches the network with as much contrast as a bright one.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, equalise: bool = False) -> None:
        super().__init__()
        self.equalise = equalise
        for name, values in dict(mean=_IMAGENET_MEAN_RGB, std=_IMAGENET_STD_RGB).items():
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        crops = data['inputs'] if torch.is_tensor(data['inputs']) else torch.stack(data['inputs'])
        crops = crops.to(self.device, non_blocking=True)
        return dict(inputs=self.normalise(crops), data_samples=data['data_samples'])

    def normalise(self, crops: Tensor) -> Tensor:
        """Turn (N, 3, H, W) BGR bytes into normalised RGB, laid out channels last for speed."""
        rgb = crops.float()[:, [2, 1, 0]]
        if self.equalise:
            centred = rgb - rgb.mean(dim=(1, 2, 3), keepdim=True)
            variance = centred.square().mean(dim=(1, 2, 3), keepdim=True)
            normalised = centred * (variance + _NOISE_LEVELS**2).rsqrt()
        else:
            normalised = (rgb - self.mean) / self.std
        return normalised.contiguous(memory_format=torch.channels_last)
