"""Losses for batches in which only some samples carry a given label."""

from mmpose.registry import MODELS
from torch import Tensor, nn


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Average `values` over the leading axes that `weights` spans. No weight at all gives 0."""
    values = values[..., None].flatten(weights.dim()).mean(dim=-1)
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)


@MODELS.register_module()
class HeatmapCrossEntropyLoss(nn.Module):
    """Treats each heatmap as a softmax over its cells, which learns far sooner than squared error.

    It is the divergence from the target Gaussian, so a perfect map scores 0.
    """

    def forward(self, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """Compare (N, J, H, W) maps, with (N, J) weights."""
        targets = targets.flatten(2)
        targets = targets / targets.sum(dim=2, keepdim=True).clamp(min=1e-12)
        log_probabilities = logits.float().flatten(2).log_softmax(dim=2)
        divergence = nn.functional.kl_div(log_probabilities, targets, reduction='none')
        return weighted_mean(divergence.sum(dim=2), weights)
