"""The networks that start from MediaPipe's, untrained."""

import numpy as np
import pytest
import torch
from mmpose.structures import PoseDataSample
from torch.nn import functional

from mmhandlift.models.detector import HandDetector
from mmhandlift.models.mediapipe import _Conv, _PReLU
from mmhandlift.models.regressor import JointCorrectionHead
from mmhandlift.skeleton import from_layout


@pytest.mark.parametrize('training', [False, True])
@pytest.mark.parametrize(('kernel', 'stride'), [(3, 1), (3, 2), (5, 1), (5, 2)])
def test_the_fast_depthwise_gradient_is_that_of_tensorflows_padding(kernel, stride, training):
    torch.manual_seed(0)
    layer = _Conv(4, 4, kernel, stride, 4).requires_grad_(False).train(training)
    maps = torch.randn(2, 4, 6, 8, requires_grad=True)
    before = (kernel - stride) // 2
    padded = functional.pad(maps, (before, kernel - stride - before) * 2)
    outputs = layer(maps), functional.conv2d(padded, layer.weight, layer.bias, stride, groups=4)
    torch.testing.assert_close(*outputs)
    weights = torch.randn_like(outputs[0])
    torch.testing.assert_close(*(torch.autograd.grad(out, maps, weights) for out in outputs))


def test_prelu_is_the_same_with_and_without_a_gradient():
    layer, maps = _PReLU(3), torch.linspace(-2, 2, 12).reshape(1, 3, 2, 2).flip(1)
    layer.slopes += torch.tensor([-0.5, 0.2, 3])
    torch.testing.assert_close(layer(maps), layer(maps.clone().requires_grad_()))


def test_an_untrained_head_repeats_the_backbones_answers():
    torch.manual_seed(0)
    answers = torch.rand(2, 128) * 224
    maps = [torch.randn(2, width, n, n) for width, n in ((40, 24), (112, 12), (1152, 6))]
    found = JointCorrectionHead().eval()([*maps, answers])
    theirs = from_layout(answers[:, 2:65].reshape(2, 21, 3).numpy(), 'coco')
    np.testing.assert_allclose((found.points.detach() + 1) * 112, theirs[..., :2], atol=1e-3)
    torch.testing.assert_close(found.logits, answers[:, :2])


@pytest.fixture
def detector(mmpose_scope):
    """A detector whose head gives whatever is in its `maps`."""
    head = dict(type='RegionHead', in_channels=(128, 256))
    model = HandDetector(64, backbone=dict(type='MediaPipePalmBackbone'), head=head)
    model.maps = torch.zeros(1, 6, 8, 8, requires_grad=True)
    model.backbone.forward, model.head.forward = (lambda _: None), (lambda _: model.maps)
    return model


def labelled(hands=(), ignored=()):
    labels = dict(
        hands=np.float32(hands).reshape(-1, 6), ignored=np.float32(ignored).reshape(-1, 4)
    )
    return [PoseDataSample(metainfo=labels)]


def test_a_detector_that_meets_its_loss_gives_back_the_crops_of_hands_that_touch(detector):
    hands = [(22, 30, 40, 3.0, 19.5, 27.5), (40, 33, 55, -0.8, 43.5, 27.5)]
    optimiser = torch.optim.Adam([detector.maps], 0.5)
    for _ in range(120):
        optimiser.zero_grad()
        sum(detector.loss(torch.zeros(1), labelled(hands)).values()).backward()
        optimiser.step()
        optimiser.param_groups[0]['lr'] *= 0.965
    [rois], [scores] = detector.find(torch.zeros(1, 64, 64, 3, dtype=torch.uint8))
    np.testing.assert_allclose(rois[scores > 0.5].detach(), np.array(hands)[:, :4], rtol=0.03)


def test_an_ignored_area_is_not_taught_as_background(detector):
    detector.loss(torch.zeros(1), labelled(ignored=[(0, 0, 30, 64)]))['loss_marks'].backward()
    pushed_down = detector.maps.grad[0, 0] > 0
    assert pushed_down[:, 4:].all()
    assert not pushed_down[:, :4].any()
