import numpy as np
import pytest
import torch
from fakes import random_hand

from mmhandlift.codecs import ViewpointInvariantPose
from mmhandlift.geometry import from_canonical
from mmhandlift.models.peaks import recrop
from mmhandlift.models.pose_prior import PosePriorHead
from mmhandlift.models.views import Views


@pytest.fixture
def labels():
    rng = np.random.default_rng(0)
    joints, side = np.stack([random_hand(rng, (90, -40, 450)) for _ in range(4)]), np.arange(4) % 2
    encoded = ViewpointInvariantPose().encode(joints_crop_mm=joints, crop_side=side)
    encoded.update(keypoints=(joints[..., :2] / joints[..., 2:]).astype('f4'), hand_side=side)
    torch.manual_seed(0)
    return {name: torch.from_numpy(value) for name, value in encoded.items()}


def test_the_lifter_does_not_see_how_the_hand_was_cropped():
    torch.manual_seed(0)
    lifter, keypoints, side = PosePriorHead(), torch.rand(2, 21, 2), torch.tensor([0.0, 1])
    torch.testing.assert_close(
        lifter.lift(200 * keypoints + 17, side),
        lifter.lift(keypoints, side),
        atol=1e-4,
        rtol=0,
    )


@pytest.mark.parametrize('rotation', ['axis_angle', '6d'])
def test_the_lifter_is_finite_on_collapsed_joints_and_no_rotation(rotation):
    lifter = PosePriorHead((), (8,), (), (8,), rotation=rotation, joint_loss_weight=1)
    for weight in lifter.view.out.parameters():
        torch.nn.init.zeros_(weight)
    labels = dict(
        hand_side=torch.ones(1),
        lifting_weights=torch.ones(1),
        canonical=torch.zeros(1, 21, 3),
        rotation=torch.eye(3)[None],
    )
    sum(lifter.losses(torch.zeros(1, 21, 2), labels).values()).backward()
    assert all(weight.grad.isfinite().all() for weight in lifter.parameters())


def test_a_lifter_that_reads_coordinates_ignores_mixed_precision(labels):
    lifter = PosePriorHead((), (8, 8), (), (8, 8), residual=True, image_channels=4)
    inputs = labels['keypoints'], labels['hand_side'].float(), torch.rand(4, 4).bfloat16()
    with torch.autocast('cpu', torch.bfloat16):
        mixed = lifter.lift(*inputs)
    assert torch.equal(mixed, lifter.lift(*inputs))


def test_an_unturned_view_is_the_labels_own_projection(labels):
    hands = Views(2, turn_deg=0, noise=0).added_to(dict(labels, is_right=labels['hand_side'] * 1.0))
    torch.testing.assert_close(hands['keypoints'][8:], recrop(labels['keypoints']))


def test_a_turned_view_keeps_the_shape_and_its_2d_and_3d_agree(labels):
    hands = Views(1, turn_deg=40, noise=0).added_to(
        dict(labels, is_right=labels['hand_side'] * 1.0)
    )
    joints = from_canonical(hands['canonical'], hands['rotation'], hands['is_right'])
    torch.testing.assert_close(joints[4:].norm(dim=2), joints[:4].norm(dim=2))
    assert (joints[4:] - joints[:4]).norm(dim=2).mean() > 0.5
    placed = joints[4:] + labels['palm'][:, None]
    torch.testing.assert_close(hands['keypoints'][4:], recrop(placed[..., :2] / placed[..., 2:]))


@pytest.mark.parametrize('direct', [False, True])
def test_either_form_learns_both_sides(labels, direct):
    lifter = PosePriorHead((), (32, 32), (), (32, 32), direct=direct, residual=True, rotation='6d')
    optimiser = torch.optim.Adam(lifter.parameters(), 1e-2)
    for _ in range(200):
        optimiser.zero_grad()
        sum(lifter.losses(labels['keypoints'], labels).values()).backward()
        optimiser.step()
    is_right = labels['hand_side'].float()
    true = from_canonical(labels['canonical'], labels['rotation'], is_right)
    assert (lifter.lift(labels['keypoints'], is_right) - true).norm(dim=2).mean() < 0.15
