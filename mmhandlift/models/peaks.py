"""From heatmaps to joints and back, inside the network. N is the batch, J the joints."""

import math

import torch
from torch import Tensor

from mmhandlift.crop import MARGIN
from mmhandlift.skeleton import MIDDLE_MCP

# Cells below this share of the peak count for nothing, so a flat floor cannot pull a joint.
_FLOOR = 0.05


def find_peaks(heatmaps: Tensor, sigma: float, logits: bool) -> tuple[Tensor, Tensor]:
    """Locate each map's peak to a fraction of a cell, as the centroid of the cells round it.

    Args:
        heatmaps: (N, J, H, W).
        sigma: The width, in cells, of the Gaussians that the maps were trained to draw.
        logits: Whether a map is a softmax's input rather than the Gaussian itself.

    Returns:
        (N, J, 2) x and y in cells, and (N, J) scores in [0, 1]: the peak's height or, for logits,
        the probability that lies near it.
    """
    heatmaps = heatmaps.float()
    height, width = heatmaps.shape[2:]
    xs, ys = (torch.arange(n, device=heatmaps.device).float() for n in (width, height))
    peak, cell = heatmaps.flatten(2).max(dim=2, keepdim=True)
    row = torch.floor((cell.float() + 0.5) / width)
    column = cell.float() - row * width
    radius = math.ceil(math.sqrt(-2 * math.log(_FLOOR)) * sigma) + 0.5
    near = ((ys - row).abs() < radius).float()[..., None]
    near = near * ((xs - column).abs() < radius).float()[..., None, :]

    if logits:
        relative = (heatmaps - peak[..., None]).exp()
        scores = (relative * near).sum(dim=(2, 3)) / relative.sum(dim=(2, 3))
    else:
        relative = 1 + (heatmaps - peak[..., None]) / peak[..., None].clamp(min=1e-6)
        scores = peak[..., 0].clamp(0, 1)
    weights = (relative - _FLOOR).relu() * near
    centroid = torch.stack([weights.sum(dim=2) @ xs, weights.sum(dim=3) @ ys], dim=2)
    return centroid / weights.sum(dim=(2, 3))[..., None], scores


def sample_at(features: Tensor, unit_keypoints: Tensor) -> Tensor:
    """Interpolate (N, C, H, W) maps to (N, J, C), at joints where -1 and 1 are the outer cells.

    `grid_sample` would do, but its gradient crashes the process on a joint that is NaN.
    """
    rows, columns = (
        1 - (torch.arange(n, device=features.device) - (at[..., None] + 1) * ((n - 1) / 2)).abs()
        for n, at in zip(features.shape[2:], unit_keypoints.unbind(dim=2)[::-1], strict=True)
    )
    weights = rows.relu()[..., None] * columns.relu()[..., None, :]
    return weights.flatten(2) @ features.flatten(2).transpose(1, 2)


def recrop(keypoints: Tensor) -> Tensor:
    """Put (N, J, 2) joints in the paper's crop of those same joints, which spans -1 to 1.

    What follows is then blind to how the picture happened to be cropped.
    """
    centred = keypoints - keypoints[:, MIDDLE_MCP, None]
    return centred / (MARGIN * centred.abs().amax(dim=(1, 2), keepdim=True)).clamp(min=1e-6)


def draw_heatmaps(unit_keypoints: Tensor, size: int, sigma: float) -> Tensor:
    """Draw (N, J, size, size) Gaussians, `sigma` cells wide, on joints that span -1 to 1."""
    cells = torch.arange(size, device=unit_keypoints.device) - (size - 1) / 2
    distances = (cells - unit_keypoints[..., None] * (size / 2)) / sigma
    # The clamp keeps the tails from becoming denormal numbers, which are very slow on a CPU.
    profiles = (-0.5 * distances.square()).clamp(min=-14).exp()
    return profiles[:, :, 1, :, None] * profiles[:, :, 0, None, :]
