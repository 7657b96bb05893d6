"""Mixed precision, on a CPU too."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.optim import OptimWrapper
from mmpose.registry import OPTIM_WRAPPERS


def set_precision(optim_wrapper: dict[str, Any], mixed: bool | None = None) -> None:
    """Set an optimiser wrapper's config to mixed precision, by default where that is known to pay.

    That is on a CPU which computes in bfloat16 itself. Any other is far slower at it.
    """
    on_cpu = get_device() == 'cpu'
    # A run's saved config names the wrapper that suited the machine it began on.
    kind = optim_wrapper.get('type')
    if kind == 'CpuAmpOptimWrapper' or (kind == 'AmpOptimWrapper' and mixed is False):
        del optim_wrapper['type']
    if mixed is None:
        mixed = on_cpu and torch.cpu._is_avx512_bf16_supported() and 'type' not in optim_wrapper
    if mixed:
        optim_wrapper['type'] = 'CpuAmpOptimWrapper' if on_cpu else 'AmpOptimWrapper'


@OPTIM_WRAPPERS.register_module()
class CpuAmpOptimWrapper(OptimWrapper):
    """Runs the forward pass in bfloat16, which needs no loss scaling. MMEngine's wants a GPU."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast('cpu', torch.bfloat16):
            yield
