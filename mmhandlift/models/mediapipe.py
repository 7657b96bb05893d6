"""The two networks of MediaPipe Hands as backbones, to start from as one starts from ImageNet.

They have biases and no batch norm. Each registers its layers in the order in which Google's files
run them, which is how `mmhandlift.teaching.import_mediapipe` finds their weights.
"""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional

# For the maps of strides 4 to 32, each block's inner width, output width and kernel.
_LANDMARK_STAGES = (
    ((64, 24, 3), (144, 24, 3)),
    ((144, 40, 5), (240, 40, 5)),
    ((240, 80, 3), (480, 80, 3), (480, 80, 3), (480, 112, 5), (672, 112, 5), (672, 112, 5)),
    ((672, 192, 5), (1152, 192, 5), (1152, 192, 5), (1152, 192, 5)),
)


class _FixedDepthwise(torch.autograd.Function):
    """Takes a fixed depthwise filter's gradient as one more convolution, which is far faster."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, layer: _Conv) -> Tensor:
        ctx.layer, ctx.shape = layer, features.shape
        return layer.convolve(features)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        layer = ctx.layer
        if layer.stride[0] == 2:
            count, channels, height, width = ctx.shape
            spread = gradient.new_zeros(count, height, width, channels).permute(0, 3, 1, 2)
            spread[..., 1::2, 1::2] = gradient
            gradient = spread
        flipped = layer.weight.flip(2, 3).to(gradient.dtype)
        return functional.conv2d(gradient, flipped, padding='same', groups=layer.groups), None


class _Conv(nn.Conv2d):
    """A convolution that pads as TensorFlow does: at stride 2, one more after than before."""

    def __init__(self, a: int, b: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> None:
        super().__init__(a, b, kernel, stride, kernel // 2 if stride == 1 else 0, groups=groups)

    def forward(self, features: Tensor) -> Tensor:
        if self.groups > 1 and features.requires_grad and not self.weight.requires_grad:
            return _FixedDepthwise.apply(features, self)
        return self.convolve(features)

    def convolve(self, features: Tensor) -> Tensor:
        if self.stride[0] == 1:
            return super().forward(features)
        after = self.kernel_size[0] // 2
        if self.training:  # the same result without a padded copy, which an export would fold away
            wider = functional.conv2d(
                features, self.weight, self.bias, 2, after + 1, 1, self.groups
            )
            return wider[..., 1:, 1:].contiguous(memory_format=torch.channels_last)
        return super().forward(functional.pad(features, (after - 1, after) * 2))


class _InvertedResidual(nn.Sequential):
    def __init__(self, a: int, inner: int, b: int, kernel: int, stride: int) -> None:
        depthwise = _Conv(inner, inner, kernel, stride, inner)
        super().__init__(
            _Conv(a, inner), nn.ReLU6(True), depthwise, nn.ReLU6(True), _Conv(inner, b)
        )
        self.adds_input = a == b

    def forward(self, features: Tensor) -> Tensor:
        changed = super().forward(features)
        return features + changed if self.adds_input else changed


def _freeze(backbone: nn.Module, names: Sequence[str]) -> None:
    """Freeze these modules and all depthwise filters, whose gradients are very slow on a CPU."""
    for module in backbone.modules():
        if isinstance(module, nn.Conv2d) and module.groups > 1:
            module.requires_grad_(False)
    for name in names:
        backbone.get_submodule(name).requires_grad_(False)


@MODELS.register_module()
class MediaPipeLandmarkBackbone(BaseModule):
    """The full hand landmark network, which reads an upright hand as RGB from 0 to 1.

    It gives maps of 40, 112 and 1152 channels at strides 8, 16 and 32, and then its own (N, 128)
    answers: the logits of a right hand and of any hand, 21 x 3 joints in the pixels of a 224 px
    crop, and 21 x 3 joints in metres. Joints are in COCO's order.

    Args:
        frozen: The names of its modules that keep their weights.
    """

    def __init__(self, frozen: Sequence[str] = (), init_cfg: dict | None = None) -> None:
        super().__init__(init_cfg)
        self.frozen = frozen
        self.stem = nn.Sequential(
            _Conv(3, 24, 3, 2),
            nn.ReLU6(True),
            _Conv(24, 24, 3, 1, 24),
            nn.ReLU6(True),
            _Conv(24, 16),
        )
        self.stages, width = nn.ModuleList(), 16
        for blocks in _LANDMARK_STAGES:
            stage = nn.Sequential()
            for inner, out, kernel in blocks:
                stage.append(_InvertedResidual(width, inner, out, kernel, 1 if stage else 2))
                width = out
            self.stages.append(stage)
        self.last = nn.Sequential(
            _Conv(width, 1152), nn.ReLU6(True), _Conv(1152, 1152, 3, 1, 1152), nn.ReLU6(True)
        )
        self.answers = nn.ModuleList(nn.Linear(1152, count) for count in (1, 1, 63, 63))

    def train(self, mode: bool = True) -> MediaPipeLandmarkBackbone:
        _freeze(self, self.frozen)
        return super().train(mode)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        last = self.last(maps[-1])
        with torch.autocast(images.device.type, enabled=False):
            pooled = last.mean(dim=(2, 3), dtype=torch.float32)
            answers = torch.cat([layer(pooled) for layer in self.answers], dim=1)
        return maps[2], maps[3], last, answers


class _PReLU(nn.Module):
    """A PReLU with fixed slopes."""

    slopes: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer('slopes', torch.zeros(channels))

    def forward(self, features: Tensor) -> Tensor:
        slopes = self.slopes.to(features.dtype)
        if not features.requires_grad:
            return functional.prelu(features, slopes)
        # PyTorch's own has a very slow gradient.
        slopes = slopes[:, None, None]
        return torch.addcmul(features * slopes, features.relu(), 1 - slopes)


class _BlazeBlock(nn.Module):
    def __init__(self, a: int, b: int, stride: int = 1) -> None:
        super().__init__()
        self.depthwise, self.pointwise = _Conv(a, a, 5, stride, a), _Conv(a, b)
        self.activation = _PReLU(b)
        self.stride, self.added_channels = stride, b - a

    def forward(self, features: Tensor) -> Tensor:
        changed = self.pointwise(self.depthwise(features))
        if self.stride == 2:
            features = functional.max_pool2d(features, 2)
        if self.added_channels:
            features = functional.pad(features, (0, 0, 0, 0, 0, self.added_channels))
        return self.activation(features + changed)


def _blaze_blocks(channels: int, count: int) -> list[nn.Module]:
    return [_BlazeBlock(channels, channels) for _ in range(count)]


class _Merge(nn.Module):
    """Enlarges a coarse map, and adds it to the next finer one."""

    def __init__(self, a: int, b: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList([_Conv(a, b), _PReLU(b)])
        self.blocks = nn.Sequential(*_blaze_blocks(b, 2))

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        # MediaPipe enlarges first, which gives the same map for four times the work.
        narrow, activation = self.lateral
        enlarged = functional.interpolate(narrow(coarse), scale_factor=2.0, mode='bilinear')
        return self.blocks(fine + activation(enlarged))


@MODELS.register_module()
class MediaPipePalmBackbone(BaseModule):
    """The full palm detector, which reads RGB from 0 to 1.

    It gives maps of 128 and 256 channels at strides 8 and 16.

    Args:
        frozen: The names of its modules that keep their weights.
    """

    def __init__(self, frozen: Sequence[str] = (), init_cfg: dict | None = None) -> None:
        super().__init__(init_cfg)
        self.frozen = frozen
        self.stem = nn.Sequential(
            _Conv(3, 32, 5, 2),
            _PReLU(32),
            *_blaze_blocks(32, 4),
            _BlazeBlock(32, 64, 2),
            *_blaze_blocks(64, 4),
            _BlazeBlock(64, 128, 2),
        )
        self.stride8 = nn.Sequential(*_blaze_blocks(128, 4))
        self.stride16 = nn.Sequential(_BlazeBlock(128, 256, 2), *_blaze_blocks(256, 4))
        self.stride32 = nn.Sequential(_BlazeBlock(256, 256, 2), *_blaze_blocks(256, 4))
        self.merge16, self.merge8 = _Merge(256, 256), _Merge(256, 128)

    def train(self, mode: bool = True) -> MediaPipePalmBackbone:
        _freeze(self, self.frozen)
        return super().train(mode)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.stride8(self.stem(images))
        middle = self.stride16(fine)
        middle = self.merge16(self.stride32(middle), middle)
        return self.merge8(middle, fine), middle


class PalmDetector(nn.Module):
    """The whole palm detector: its backbone, and each anchor's logit and 18 offsets."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = MediaPipePalmBackbone()
        self.coarse = nn.ModuleList(nn.Conv2d(256, 6 * count, 1) for count in (1, 18))
        self.fine = nn.ModuleList(nn.Conv2d(128, 2 * count, 1) for count in (1, 18))

    def in_running_order(self) -> list[nn.Module]:
        *down, merge8 = self.backbone.children()
        return [*down, self.coarse, merge8, self.fine]
