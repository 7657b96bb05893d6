"""The bundled hand detector, which gives each hand's upright crop.

A hand is marked at the middle of its palm, or of whatever part of it is in view, so that hands
which touch stay apart. N is the batch, M the hands of a picture, and C the cells of the map.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from mmcv.cnn import ConvModule
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from mmpose.models.pose_estimators.base import BasePoseEstimator
from mmpose.registry import MODELS
from mmpose.structures import PoseDataSample
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from mmhandlift.errors import InputError
from mmhandlift.models.losses import weighted_mean
from mmhandlift.models.preprocessor import CropPreprocessor
from mmhandlift.models.weights import refuse_misfits

_STRIDE = 8
# A mark's Gaussian is a share of the crop wide, within limits in cells: narrower would fall
# between cells, and wider would let large hands swamp the loss.
_SIGMA_SHARE, _SIGMA_CELLS = 1 / 14, (0.7, 1.5)
# What an untrained head says: that hands are rare, and that a crop has this side.
_PRIOR_LOGIT, _USUAL_SIZE_PX = -4.0, 72.0
# Keeps the noise of a black picture from being raised to full contrast.
_DARKEST_WHITE = 24.0
# How many guesses a prediction for scoring holds.
_SCORED = 16


class Regions(NamedTuple):
    """Each cell's guess.

    Attributes:
        rois: (N, C, 4) x, y and side of a crop in pixels, and its angle in radians.
        scores: (N, C), which are 0 wherever a neighbouring cell's is higher.
    """

    rois: Tensor
    scores: Tensor


@MODELS.register_module()
class BrighteningPreprocessor(CropPreprocessor):
    """Gives RGB from 0 to 1, with a dim picture scaled up until its brightest value is 1."""

    def normalise(self, crops: Tensor) -> Tensor:
        rgb = crops.float()[:, [2, 1, 0]]
        brightest = rgb.amax(dim=(1, 2, 3), keepdim=True).clamp(min=_DARKEST_WHITE)
        return (rgb / brightest).contiguous(memory_format=torch.channels_last)


@MODELS.register_module()
class RegionHead(BaseModule):
    """From maps of strides 8 and 16 to a logit, an offset, a size and a direction for each cell."""

    def __init__(self, in_channels: Sequence[int], channels: int = 64) -> None:
        super().__init__()
        norm = dict(type='BN')
        self.fine, self.coarse = (
            ConvModule(width, channels, 1, norm_cfg=norm, act_cfg=None) for width in in_channels
        )
        self.out = nn.Sequential(
            nn.ReLU(), ConvModule(channels, 32, 3, padding=1, norm_cfg=norm), nn.Conv2d(32, 6, 1)
        )

    def forward(self, feats: Sequence[Tensor]) -> Tensor:
        fine, coarse = feats
        return self.out(
            self.fine(fine) + functional.interpolate(self.coarse(coarse), scale_factor=2.0)
        )


@MODELS.register_module()
class HandDetector(BasePoseEstimator):
    """Finds any number of hands, none included, each with its angle.

    Args:
        input_size: Pictures are scaled to the area of a square of this side for prediction.
        **kwargs: A `MediaPipePalmBackbone` and a `RegionHead`.
    """

    upright = True

    def __init__(self, input_size: int, **kwargs: Any) -> None:
        super().__init__(data_preprocessor=dict(type='BrighteningPreprocessor'), **kwargs)
        self.input_size = input_size
        self.to(memory_format=torch.channels_last)
        refuse_misfits(self)

    def set_trainable(self, trains: str) -> None:
        if trains != 'all':
            raise InputError(f"A detector's phases train 'all', not {trains!r}.")

    def _read(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """(N, 1, H, W) logits; each cell's centre, log size and direction; each cell's place."""
        maps = self.head(self.backbone(inputs)).float()
        rows, columns = (torch.arange(n, device=maps.device) for n in maps.shape[2:])
        cells = torch.stack(torch.meshgrid(columns, rows, indexing='xy'), dim=2).flatten(0, 1)
        cells_px = (cells + 0.5) * _STRIDE - 0.5
        offsets, log_sizes, directions = maps[:, 1:].flatten(2).transpose(1, 2).split([2, 1, 2], 2)
        log_sizes = log_sizes.clamp(-4, 4) + np.log(_USUAL_SIZE_PX)
        centres = cells_px + 0.2 * offsets * log_sizes.detach().exp()
        return maps[:, :1] + _PRIOR_LOGIT, centres, log_sizes, directions, cells_px

    def loss(self, inputs: Tensor, data_samples: Sequence[PoseDataSample]) -> dict[str, Tensor]:
        logits, centres, log_sizes, directions, cells_px = self._read(inputs)
        # Rows far outside stand in for the missing ones, so that M is equal and never 0.
        hands, ignored = (
            pad_sequence([*rows, rows[0].new_zeros(1, rows[0].shape[1])], True, -1e4)[:-1].to(
                inputs.device
            )
            for name in ('hands', 'ignored')
            for rows in [[torch.from_numpy(sample.get(name)) for sample in data_samples]]
        )
        marks, sizes = hands[..., 4:], hands[..., 2:3]
        sigmas = (_SIGMA_SHARE * sizes).clamp(*(_STRIDE * cells for cells in _SIGMA_CELLS))
        distances = (cells_px - marks[:, :, None]).square().sum(dim=3) / sigmas.square()
        # The nearest cell is always asked for a 1, so that a score is the chance of a hand.
        distances = distances - distances.amin(dim=2, keepdim=True).clamp(max=1.5)
        gaussians = torch.where(distances < 9, (-0.5 * distances.clamp(max=9)).exp(), 0)
        target, owner = gaussians.max(dim=1)
        inside = (ignored[:, :, None, :2] <= cells_px) & (cells_px <= ignored[:, :, None, 2:])
        counts = ~inside.all(dim=3).any(dim=1) | (target > 0)

        logits = logits.flatten(1)
        errors = functional.binary_cross_entropy_with_logits(logits, target, reduction='none')
        focus = (logits.sigmoid() - target).abs()  # the many easy cells count for little
        # Every hand has the same say in the crops, however many cells it covers.
        near = target > 0
        weights = (target / gaussians.sum(dim=2).clamp(min=1).gather(1, owner))[near]
        true = hands.gather(1, owner[..., None].expand(-1, -1, hands.shape[2]))[near]
        true_size, angle = true[:, 2:3], true[:, 3]
        pointing = torch.stack([angle.cos(), angle.sin()], dim=1)
        return dict(
            loss_marks=(focus * errors * counts).sum() / target.sum().clamp(min=len(target)),
            loss_centres=3
            * weighted_mean((centres[near] - true[:, :2]).abs() / true_size, weights),
            loss_sizes=0.7 * weighted_mean((log_sizes[near] - true_size.log()).abs(), weights),
            loss_angles=0.7 * weighted_mean((directions[near] - pointing).abs(), weights),
        )

    def find(self, images: Tensor) -> Regions:
        """Run on (N, H, W, 3) BGR bytes, with sides that 32 divides. This is the exported graph."""
        return self._regions(self.data_preprocessor.normalise(images.permute(0, 3, 1, 2)))

    def _regions(self, inputs: Tensor) -> Regions:
        logits, centres, log_sizes, directions, _ = self._read(inputs)
        peaks = logits >= functional.max_pool2d(logits, 3, stride=1, padding=1)
        # atan2, which ONNX lacks, by the tangent of the half angle.
        cos, sin = directions.split(1, dim=2)
        angles = 2 * torch.atan(sin / (directions.norm(dim=2, keepdim=True) + cos).clamp(min=1e-9))
        rois = torch.cat([centres, log_sizes.exp(), angles], dim=2)
        return Regions(rois, (logits.sigmoid() * peaks).flatten(1))

    def predict(
        self, inputs: Tensor, data_samples: Sequence[PoseDataSample]
    ) -> Sequence[PoseDataSample]:
        """Add the best ``rois`` and their ``bbox_scores`` to each sample, in its cut's pixels."""
        found = (tensor.detach().cpu().numpy() for tensor in self._regions(inputs))
        for sample, rois, scores in zip(data_samples, *found, strict=True):
            best = np.argsort(-scores)[:_SCORED]
            sample.pred_instances = InstanceData(rois=rois[best], bbox_scores=scores[best])
        return data_samples
