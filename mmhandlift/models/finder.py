"""The hand finder, in the role of the paper's segmentation network.

A mask cannot part two hands that touch, so this marks each hand's centre instead, and has the cells
round it say where its box is. N is the batch, M the hands of a picture, and C the cells of the map.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmengine.structures import InstanceData
from mmpose.models.pose_estimators.base import BasePoseEstimator
from mmpose.registry import MODELS
from mmpose.structures import PoseDataSample
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_convert, generalized_box_iou_loss

from mmhandlift.errors import InputError
from mmhandlift.models.losses import weighted_mean
from mmhandlift.models.weights import refuse_misfits

# A centre's Gaussian is a share of the hand wide, within limits in cells: narrower would fall
# between cells, and wider would let large hands swamp the loss.
_SIGMA_SHARE, _SIGMA_CELLS = 1 / 7, (0.7, 1.6)
# What an untrained head says: that hands are rare, and of this size.
_PRIOR_LOGIT, _TYPICAL_HAND_CELLS = -4.0, 6.0


class Found(NamedTuple):
    """The best `max_hands` guesses in each picture, surest first: boxes in pixels, and scores."""

    boxes: Tensor
    scores: Tensor


@MODELS.register_module()
class HandFinder(BasePoseEstimator):
    """Finds the boxes of any number of hands, none included.

    Args:
        channels: The channels of the last feature map.
        stride: That map's stride.
        input_size: What a picture's longer side is scaled to for prediction.
        max_hands: How many guesses it gives.
        **kwargs: ``backbone`` and ``neck``.
    """

    def __init__(
        self, channels: int, stride: int, input_size: int, max_hands: int = 8, **kwargs: Any
    ) -> None:
        kwargs.setdefault('data_preprocessor', dict(type='CropPreprocessor'))
        head = dict(
            type='HeatmapHead', in_channels=channels, out_channels=5, deconv_out_channels=()
        )
        super().__init__(head=head, **kwargs)
        self.stride, self.input_size, self.max_hands = stride, input_size, max_hands
        self.to(memory_format=torch.channels_last)
        refuse_misfits(self)

    def set_trainable(self, trains: str) -> None:
        if trains != 'all':
            raise InputError(f"A finder's phases train 'all', not {trains!r}.")

    def _read(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(N, 1, H, W) logits of a centre, each cell's (N, C, 4) box, and the (C, 2) cells."""
        maps = self.head(self.extract_feat(inputs)).float()
        rows, columns = (torch.arange(n, device=maps.device) for n in maps.shape[2:])
        cells = torch.stack(torch.meshgrid(columns, rows, indexing='xy'), dim=2).flatten(0, 1)
        offsets, log_sizes = maps[:, 1:].flatten(2).transpose(1, 2).split(2, dim=2)
        centres, half = cells + offsets, _TYPICAL_HAND_CELLS / 2 * log_sizes.clamp(max=4).exp()
        boxes = torch.cat([centres - half, centres + half], dim=2)
        return maps[:, :1] + _PRIOR_LOGIT, boxes * self.stride, cells

    def loss(self, inputs: Tensor, data_samples: Sequence[PoseDataSample]) -> dict[str, Tensor]:
        logits, boxes, cells = self._read(inputs)
        # A hand far outside stands in for the missing ones, so that M is equal and never 0.
        rows = [sample.gt_instance_labels.bboxes for sample in data_samples]
        hands = pad_sequence([*rows, torch.zeros(1, 4)], batch_first=True, padding_value=-1e4)[:-1]
        hands = hands.to(inputs.device)
        centres, sizes = (box_convert(hands, 'xyxy', 'cxcywh') / self.stride).split(2, dim=2)
        sigmas = (_SIGMA_SHARE * sizes.amax(dim=2, keepdim=True)).clamp(*_SIGMA_CELLS)
        distances = (cells - centres[:, :, None]).square().sum(dim=3) / sigmas.square()
        gaussians = torch.where(distances < 9, (-0.5 * distances.clamp(max=9)).exp(), 0)
        target, owner = gaussians.max(dim=1)

        logits = logits.flatten(1)
        errors = functional.binary_cross_entropy_with_logits(logits, target, reduction='none')
        focus = (logits.sigmoid() - target).abs()  # the many easy cells count for little
        # Every hand has the same say in the boxes, however many cells it covers.
        weights = target / gaussians.sum(dim=2).clamp(min=1).gather(1, owner)
        near = target > 0
        owned = hands.gather(1, owner[..., None].expand(-1, -1, 4))
        misfit = generalized_box_iou_loss(boxes[near], owned[near])
        return dict(
            loss_centres=(focus * errors).sum() / target.sum().clamp(min=len(target)),
            loss_boxes=weighted_mean(misfit, weights[near]),
        )

    def find(self, images: Tensor) -> Found:
        """Run on (N, H, W, 3) BGR bytes, with sides that 32 divides. This is the exported graph."""
        return self._best(self.data_preprocessor.normalise(images.permute(0, 3, 1, 2)))

    def _best(self, inputs: Tensor) -> Found:
        logits, boxes, _ = self._read(inputs)
        peaks = logits >= functional.max_pool2d(logits, 3, stride=1, padding=1)
        scores, cells = (logits.sigmoid() * peaks).flatten(1).topk(self.max_hands)
        return Found(boxes.gather(1, cells[..., None].expand(-1, -1, 4)), scores)

    def predict(
        self, inputs: Tensor, data_samples: Sequence[PoseDataSample]
    ) -> Sequence[PoseDataSample]:
        """Add ``bboxes`` and ``bbox_scores`` to each sample, in its picture's pixels."""
        found = (tensor.detach().cpu().numpy() for tensor in self._best(inputs))
        for sample, boxes, scores in zip(data_samples, *found, strict=True):
            corners = sample.crop.to_picture(boxes.reshape(-1, 2), inputs.shape[-1])
            sample.pred_instances = InstanceData(bboxes=corners.reshape(-1, 4), bbox_scores=scores)
        return data_samples
