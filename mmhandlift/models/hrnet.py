"""MMPose's HRNet, described by what the paper varies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmpose.models import HRNet
from mmpose.registry import MODELS
from torch import Tensor, nn

from mmhandlift.errors import InputError


class _Unfused(nn.Module):
    """The branches of an HRNet module, side by side."""

    def __init__(self, branches: nn.ModuleList) -> None:
        super().__init__()
        self.branches = branches

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        return [branch(each) for branch, each in zip(self.branches, maps, strict=True)]


@MODELS.register_module()
class HandHRNet(HRNet):
    """The defaults are the paper's.

    Args:
        modules: How many modules stages 2, 3 and 4 have.
        widths: The channels of the four branches, finest first.
        blocks: The basic blocks in each branch of a module.
        bottlenecks: How many stage 1 has.
        bottleneck_width: Their width.
        fusion: ``'all'`` ends every module with a fusion unit, and ``'last'`` only the very last.
        **kwargs: As for MMPose's ``HRNet``.
    """

    def __init__(
        self,
        modules: Sequence[int] = (1, 3, 3),
        widths: Sequence[int] = (32, 64, 128, 256),
        blocks: int = 4,
        bottlenecks: int = 4,
        bottleneck_width: int = 64,
        fusion: str = 'all',
        **kwargs: Any,
    ) -> None:
        if np.shape(modules) != (3,) or min(modules) < 1 or np.shape(widths) != (4,):
            raise InputError(f'modules needs 3 counts from 1 up and widths 4: {modules}, {widths}.')
        if fusion not in ('all', 'last'):
            raise InputError(f"fusion is 'all' or 'last', not {fusion!r}.")
        stages = [(1, 'BOTTLENECK', bottlenecks, [bottleneck_width])]
        stages += [(count, 'BASIC', blocks, list(widths[:n])) for n, count in enumerate(modules, 2)]
        extra = {
            f'stage{len(channels)}': dict(
                num_modules=count,
                num_branches=len(channels),
                block=block,
                num_blocks=[depth] * len(channels),
                num_channels=channels,
            )
            for count, block, depth, channels in stages
        }
        # From scratch, PyTorch's own start learns sooner than MMPose's.
        super().__init__(extra, **{'init_cfg': None, 'zero_init_residual': True, **kwargs})
        if fusion == 'last':
            for stage in (self.stage2, self.stage3, self.stage4):
                for index in range(len(stage) - (stage is self.stage4)):
                    stage[index] = _Unfused(stage[index].branches)
