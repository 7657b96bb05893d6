"""The joints and the loss of MMPose's 2D heads, as tensors. N is the batch, J the joints.

MMPose's codecs make the training targets. They decode in NumPy, one hand at a time, whereas the
lifter and an exported graph need the joints inside the network. Each codec has a reader here.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmpose.codecs import MSRAHeatmap, RegressionLabel, SimCCLabel, UDPHeatmap
from mmpose.structures import PoseDataSample
from torch import Tensor

from mmhandlift.codecs import WristFirst
from mmhandlift.errors import InputError
from mmhandlift.models.losses import HeatmapCrossEntropyLoss
from mmhandlift.models.peaks import draw_heatmaps, find_peaks
from mmhandlift.skeleton import NUM_JOINTS, WRIST_LAYOUTS, from_layout, to_layout

type Labels = dict[str, Tensor]


class Reader:
    """Reads what a head gives.

    Attributes:
        layout: The head's order of joints, if it is not ours.
        input_size: The edge of a crop.
        last_px: Where in the crop the head's last row and column are.
    """

    loss_name = 'loss_2d'

    def __init__(self, head: Any, codec: Any, layout: str | None) -> None:
        width, height = codec.input_size
        if width != height:
            raise InputError(f"A hand's crop is square, but the head's is {width} x {height}.")
        self.head, self.codec, self.layout = head, codec, layout
        self.input_size, self.last_px = int(width), width - 1.0

    def read(self, output: Any) -> tuple[Tensor, Tensor]:
        """(N, J, 2) joints in crop pixels and (N, J) scores, in our order, with no gradient."""
        keypoints, scores = (each.detach().float() for each in self._decode(output))
        if keypoints.shape[1] != NUM_JOINTS:
            raise InputError(f'The head gives {keypoints.shape[1]} joints, not {NUM_JOINTS}.')
        if not self.layout:
            return keypoints, scores
        to_ours = keypoints.new_tensor(from_layout(np.eye(NUM_JOINTS), self.layout))
        return to_ours @ keypoints, scores[:, list(WRIST_LAYOUTS[self.layout])]

    def heatmaps(self, output: Any) -> Tensor | None:
        """(N, J, H, W) maps with peaks of about 1, in the head's order, if it has any."""
        return None

    def loss(self, output: Any, labels: Labels, samples: Sequence[PoseDataSample]) -> Tensor:
        """The head's own loss."""
        raise NotImplementedError

    def _decode(self, output: Any) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def _check_size(self, given: Sequence[int], expected: Sequence[int]) -> None:
        if tuple(given) != tuple(expected):
            raise InputError(
                f'The head gives an output of size {tuple(given)}, but its decoder expects '
                f'{tuple(expected)}.'
            )


class HeatmapReader(Reader):
    """A head of several stages gives maps for each. All count in the loss, and the last is read."""

    loss_name = 'loss_heatmaps'

    def __init__(self, head: Any, codec: Any, layout: str | None) -> None:
        super().__init__(head, codec, layout)
        if getattr(codec, 'heatmap_type', 'gaussian') != 'gaussian':
            raise InputError("A UDPHeatmap needs heatmap_type='gaussian' here.")
        self.cells, height = codec.heatmap_size
        if self.cells != height:
            raise InputError(f'The heatmaps must be square, not {self.cells} x {height}.')
        self.cell_px = float(codec.scale_factor[0])
        self.last_px = self.cell_px * (self.cells - 1)
        self._logits = isinstance(head.loss_module, HeatmapCrossEntropyLoss)

    def heatmaps(self, output: Any) -> Tensor:
        maps = _stages(output)[-1].detach().float()
        return (maps - maps.amax(dim=(2, 3), keepdim=True)).exp() if self._logits else maps

    def draw(self, keypoints: Tensor) -> Tensor:
        """The `heatmaps` of a perfect head, for our (N, J, 2) joints in crop pixels."""
        if self.layout:
            keypoints = keypoints.new_tensor(to_layout(np.eye(NUM_JOINTS), self.layout)) @ keypoints
        unit = (2 * keypoints / self.cell_px + 1) / self.cells - 1
        return draw_heatmaps(unit, self.cells, self.codec.sigma)

    def loss(self, output: Any, labels: Labels, samples: Sequence[PoseDataSample]) -> Tensor:
        weights = labels['keypoint_weights']
        targets = torch.stack([sample.gt_fields.heatmaps for sample in samples]).to(weights.device)
        errors = [self.head.loss_module(maps.float(), targets, weights) for maps in _stages(output)]
        return torch.stack(errors).sum()

    def _decode(self, output: Any) -> tuple[Tensor, Tensor]:
        maps = _stages(output)[-1].detach()
        self._check_size(maps.shape[2:], self.codec.heatmap_size)
        cells, scores = find_peaks(maps, self.codec.sigma, self._logits)
        return cells * self.cell_px, scores


class SimCCReader(Reader):
    """RTMPose's head classifies each joint's column and its row."""

    def loss(self, output: Any, labels: Labels, samples: Sequence[PoseDataSample]) -> Tensor:
        targets = labels['keypoint_x_labels'], labels['keypoint_y_labels']
        given = [each.float() for each in output]
        return self.head.loss_module(given, targets, labels['keypoint_weights'])

    def _decode(self, output: Any) -> tuple[Tensor, Tensor]:
        ratio = self.codec.simcc_split_ratio
        self._check_size([each.shape[2] for each in output], [round(self.input_size * ratio)] * 2)
        peaks, bins = torch.stack(list(output), dim=2).max(dim=3)
        return bins / ratio, peaks.amin(dim=2).clamp(0, 1)


class RegressionReader(Reader):
    """The head gives x and y as shares of the crop. RLE's adds the logit of each one's spread."""

    def loss(self, output: Any, labels: Labels, samples: Sequence[PoseDataSample]) -> Tensor:
        given, weights = output.float().split(2, dim=2), labels['keypoint_weights'][..., None]
        return self.head.loss_module(*given, labels['keypoint_labels'], weights)

    def _decode(self, output: Any) -> tuple[Tensor, Tensor]:
        shares, *spread = output.float().split(2, dim=2)
        scores = 1 - spread[0].sigmoid().mean(dim=2) if spread else torch.ones_like(shares[..., 0])
        return shares * self.input_size, scores


_READERS: dict[type, type[Reader]] = {
    MSRAHeatmap: HeatmapReader,
    UDPHeatmap: HeatmapReader,
    SimCCLabel: SimCCReader,
    RegressionLabel: RegressionReader,
}


def reader_for(head: Any) -> Reader:
    """The reader for a head's ``decoder``. A codec that has none is refused, not guessed at."""
    codec, layout = head.decoder, None
    if isinstance(codec, WristFirst):
        codec, layout = codec.codec, codec.layout
    if type(codec) not in _READERS:
        names = ', '.join(each.__name__ for each in _READERS)
        raise InputError(f"The head's decoder is {type(codec).__name__}; give one of {names}.")
    return _READERS[type(codec)](head, codec, layout)


def _stages(output: Any) -> Sequence[Tensor]:
    return [output] if isinstance(output, Tensor) else output
