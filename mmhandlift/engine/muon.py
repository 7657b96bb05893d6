"""Muon (Jordan et al., 2024), for a whole network and on any CPU.

PyTorch's takes no convolutions, and both it and timm's always use bfloat16, which many CPUs lack.
"""

from collections.abc import Iterable
from typing import Any

import torch
from mmpose.registry import OPTIMIZERS
from torch import Tensor

_MOMENTUM = 0.95
# A polynomial that drives singular values towards 1, and how often it is applied.
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
# The size of AdamW's usual update, so that one rate serves both.
_UPDATE_RMS = 0.2
# Narrower weights, such as depthwise filters, do not mix channels as a matrix does.
_LEAST_SIDE = 32


@OPTIMIZERS.register_module(name='MuonAdamW')
class MuonAdamW(torch.optim.AdamW):
    """Moves each weight matrix along its orthogonalised momentum, and the rest as AdamW does.

    Args:
        full_rate_rms: A matrix whose root mean square is under this moves more slowly in
            proportion. It suits networks without batch norm, whose layers differ tenfold in scale.
        **kwargs: As for AdamW.
    """

    def __init__(self, params: Iterable[Any], full_rate_rms: float = 0.0, **kwargs: Any) -> None:
        kwargs.setdefault('foreach', not kwargs.get('fused'))
        super().__init__(params, **kwargs)
        self.full_rate_rms = full_rate_rms
        # Fused AdamW skips a step that overflowed by itself. The matrices need the scaler to do it.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in filter(_is_matrix, group['params']):
                if weight.grad is None:
                    continue
                state = self.state[weight]
                if not state:  # AdamW expects a step in every state that it loads
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                momentum = state['momentum'].lerp_(weight.grad, 1 - _MOMENTUM)
                update = orthogonalise(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                rate = group['lr'] * _UPDATE_RMS * max(update.shape) ** 0.5
                if self.full_rate_rms:
                    rate *= min(
                        max(float(weight.square().mean()) ** 0.5 / self.full_rate_rms, 0.1), 1
                    )
                weight.mul_(1 - group['lr'] * group['weight_decay'])
                weight.sub_(update.reshape(weight.shape), alpha=rate)
                weight.grad = None  # which is how AdamW knows to pass it over
        super().step()


def orthogonalise(matrix: Tensor) -> Tensor:
    """A matrix with the same singular vectors, and singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    if matrix.is_cpu and torch.cpu._is_avx512_bf16_supported():
        matrix = matrix.bfloat16()
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, factor, matrix, beta=linear)
    return matrix.float()


def _is_matrix(weight: Tensor) -> bool:
    return weight.dim() in (2, 4) and min(weight.shape[:2]) >= _LEAST_SIDE
