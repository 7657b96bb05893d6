"""ImageNet backbones from timm, and a neck that brings their maps back to high resolution."""

from collections.abc import Mapping, Sequence
from typing import Any

import timm
import torch
from mmcv.cnn import ConvModule
from mmengine.model import BaseModule
from mmpose.registry import MODELS
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """A timm model's feature maps, finest first.

    Args:
        name: The model's name in timm.
        out_indices: Which maps to give; 1 has stride 4, and each next one twice that.
        pretrained: Start training from its ImageNet weights. Only the start of a training run
            downloads them, never prediction.
        frozen: The names of its modules that keep their weights and statistics.
    """

    def __init__(
        self,
        name: str,
        out_indices: Sequence[int],
        pretrained: bool = False,
        frozen: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.frozen = frozen
        self.name, self.out_indices, self.pretrained = name, tuple(out_indices), pretrained
        self.body = self._create(pretrained=False)

    def _create(self, pretrained: bool) -> nn.Module:
        return timm.create_model(
            self.name, pretrained=pretrained, features_only=True, out_indices=self.out_indices
        )

    def init_weights(self) -> None:
        if self.pretrained:
            self.body.load_state_dict(self._create(pretrained=True).state_dict())

    def train(self, mode: bool = True) -> TimmBackbone:
        super().train(mode)
        for name in self.frozen:
            self.body.get_submodule(name).eval().requires_grad_(False)
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.body(images))


class _Attention(nn.Module):
    """Lets every cell of a square map see all others, so that joints agree on one hand."""

    def __init__(self, channels: int, blocks: int, side: int) -> None:
        super().__init__()
        self.places = nn.Parameter(0.1 * torch.randn(1, side * side, channels))
        settings: dict[str, Any] = dict(mlp_ratio=2, init_values=0.3, act_layer=nn.ReLU)
        self.blocks = nn.Sequential(*(Block(channels, 4, **settings) for _ in range(blocks)))

    def forward(self, features: Tensor) -> Tensor:
        cells = features.permute(0, 2, 3, 1)
        mixed = self.blocks(cells.flatten(1, 2) + self.places)
        return mixed.reshape(-1, *cells.shape[1:]).permute(0, 3, 1, 2)


@MODELS.register_module()
class TopDownNeck(BaseModule):
    """Adds each coarse map into the next finer one, with separable convolutions to keep it light.

    It gives the coarsest map as it came, the next one merged, and the finest.

    Args:
        in_channels: The backbone's channels, finest map first.
        channels: The neck's width at each of those maps.
        attention: The number of attention ``blocks`` on the second coarsest map, and its ``side``,
            which is then fixed.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: Sequence[int],
        attention: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__()
        self.attention = _Attention(channels[-2], **attention) if attention else nn.Identity()
        norm = dict(type='BN')
        self.laterals = nn.ModuleList(
            ConvModule(a, b, 1, norm_cfg=norm) for a, b in zip(in_channels, channels, strict=True)
        )
        # Each narrows to the next level's width while it is still small.
        self.mixers = nn.ModuleList(
            nn.Sequential(
                ConvModule(a, a, 3, padding=1, groups=a, norm_cfg=norm, act_cfg=None),
                ConvModule(a, b, 1, norm_cfg=norm),
            )
            for a, b in zip(channels, [channels[0], *channels], strict=False)
        )

    def forward(self, feats: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        context = self.attention(self._merge(self.laterals[-1](feats[-1]), feats, len(feats) - 2))
        merged = context
        for level in reversed(range(len(feats) - 2)):
            merged = self._merge(merged, feats, level)
        return feats[-1], context, self.mixers[0](merged)

    def _merge(self, coarser: Tensor, feats: Sequence[Tensor], level: int) -> Tensor:
        finer = functional.interpolate(self.mixers[level + 1](coarser), scale_factor=2.0)
        return finer + self.laterals[level](feats[level])
