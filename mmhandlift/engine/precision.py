"""Mixed precision, on a CPU too."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.optim import OptimWrapper
from mmpose.registry import OPTIM_WRAPPERS

from mmhandlift.errors import InputError

_WRAPPERS = {'cpu': 'CpuAmpOptimWrapper', 'mps': None}
_GPU_WRAPPER = 'AmpOptimWrapper'
_GPU_OPTIONS = ('loss_scale', 'dtype', 'use_fsdp')


def set_precision(optim_wrapper: dict[str, Any], mixed: bool | None = None) -> None:
    """Set an optimiser wrapper's config to mixed precision, by default where that is known to pay.

    That is on a CPU which computes in bfloat16 itself. Any other is far slower at it.
    """
    device = get_device()
    suitable = _WRAPPERS.get(device, _GPU_WRAPPER)
    # A run's saved config names the wrapper that suited the machine it began on.
    kind = optim_wrapper.get('type')
    if kind == _WRAPPERS['cpu'] or (kind == _GPU_WRAPPER and (kind != suitable or mixed is False)):
        for key in ('type', *_GPU_OPTIONS):
            optim_wrapper.pop(key, None)
    if mixed is None and device == 'cpu' and 'type' not in optim_wrapper:
        mixed = torch.cpu._is_avx512_bf16_supported()
    if mixed:
        if not suitable:
            raise InputError("MMEngine has no mixed precision on Apple's GPU, so leave out --amp.")
        optim_wrapper['type'] = suitable


@OPTIM_WRAPPERS.register_module()
class CpuAmpOptimWrapper(OptimWrapper):
    """Runs the forward pass in bfloat16, which needs no loss scaling. MMEngine's wants a GPU."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast('cpu', torch.bfloat16):
            yield
