import numpy as np
import pytest
import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.optim import OptimWrapper
from mmpose.registry import MODELS
from torch import nn
from torchvision.ops import box_iou


@MODELS.register_module()
class ToyBackbone(nn.Sequential):
    def __init__(self):
        widths = [(3, 2), (16, 2), (16, 2), (16, 1)]
        super().__init__(
            *(
                nn.Sequential(nn.Conv2d(width, 16, 3, stride, 1), nn.BatchNorm2d(16), nn.ReLU())
                for width, stride in widths
            )
        )

    def forward(self, images):
        return (super().forward(images),)


@pytest.mark.usefixtures('mmpose_scope')
def test_it_learns_to_part_two_hands_that_touch_and_to_find_none():
    pipeline = Compose(
        [dict(type='LoadPicture'), dict(type='CropScene', size=64), dict(type='PackSceneInputs')]
    )
    hands = np.array([[10, 20, 50, 70], [50, 40, 110, 90]], np.float32)
    pictures = np.zeros((2, 96, 128, 3), np.uint8)
    for channel, (x1, y1, x2, y2) in enumerate(hands.astype(int)):
        pictures[0, y1:y2, x1:x2, channel] = 255
    batch = pseudo_collate(
        [
            pipeline(dict(img=p, picture_boxes=b))
            for p, b in zip(pictures, (hands, hands[:0]), strict=True)
        ]
    )
    torch.manual_seed(0)
    finder = MODELS.build(
        dict(
            type='HandFinder',
            backbone=dict(type='ToyBackbone'),
            channels=16,
            stride=8,
            input_size=64,
        )
    )
    optimiser = OptimWrapper(torch.optim.Adam(finder.parameters(), 0.02))
    for _ in range(150):
        finder.train_step(batch, optimiser)

    two, none = (sample.pred_instances for sample in finder.eval().test_step(batch))
    sure = torch.tensor(two.bboxes[two.bbox_scores > 0.25])
    assert len(sure) == 2
    assert box_iou(sure, torch.tensor(hands)).amax(dim=0).min() > 0.8
    assert none.bbox_scores.max() < 0.1
