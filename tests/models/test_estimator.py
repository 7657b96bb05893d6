import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmpose.registry import DATASETS, MODELS
from torch.utils.flop_counter import FlopCounterMode

from mmhandlift.datasets.mix import Draw
from mmhandlift.files import config_path
from mmhandlift.models.loading import load_network
from mmhandlift.models.pose_prior import PosePriorHead
from mmhandlift.skeleton import MEAN_BONE_MM

pytestmark = pytest.mark.usefixtures('mmpose_scope')


@pytest.fixture
def model(tiny_pose):
    return load_network(*tiny_pose)


@pytest.fixture
def batch(tiny_pose, fake_data, monkeypatch):
    def make(loader, items):
        dataset = DATASETS.build(Config.fromfile(tiny_pose[0])[loader].dataset)
        return pseudo_collate([dataset[item] for item in items])

    monkeypatch.setenv('MMHANDLIFT_DATA', str(fake_data))
    return make


def test_the_papers_sizes():
    model = MODELS.build(Config.fromfile(config_path('hrnet_rhd_stb')).model)
    parameters = sum(p.numel() for part in (model.backbone, model.head) for p in part.parameters())
    assert round(parameters / 1e6, 2) == 26.83
    with FlopCounterMode(display=False) as counter:
        model.lifter(torch.rand(1, 21, 2), torch.ones(1))
    assert round(counter.get_total_flops() / 2e9, 2) == 0.10


@pytest.mark.parametrize(
    ('trains', 'pictures'), [('2d', True), ('lifter', True), ('lifter', False), ('all', True)]
)
def test_a_step_reaches_every_trained_weight_and_nothing_frozen(model, batch, trains, pictures):
    data = model.data_preprocessor(
        batch('train_dataloader', [Draw(i, i, pictures) for i in (0, 7)])
    )
    model.set_trainable(trains)
    statistics = model.backbone.bn1.running_mean.clone()
    sum(model.train()(**data, mode='loss').values()).backward()
    for name, weight in model.named_parameters():
        trained = trains == 'all' or name.startswith('lifter') == (trains == 'lifter')
        assert (weight.grad is not None) == trained, name
    assert torch.equal(model.backbone.bn1.running_mean, statistics) == (trains == 'lifter')


def test_scoring_and_the_exported_graph_agree(model, batch):
    data = batch('test_dataloader', [0, 1])
    crops = torch.stack(data['inputs']).permute(0, 2, 3, 1)
    with torch.no_grad():
        estimate, samples = model.estimate(crops), model.test_step(data)
    for index, sample in enumerate(samples):
        predicted, told = sample.pred_instances, sample.gt_instances.hand_side[0]
        keypoints = sample.crop.to_crop(predicted.keypoints[0], 256)
        np.testing.assert_allclose(keypoints, estimate.keypoints[index], atol=1e-3)
        # The paper's config tells the lifter the true side, whatever the side head says.
        joints = model.lifter.predict(estimate.keypoints[index, None], torch.tensor([float(told)]))
        np.testing.assert_allclose(
            predicted.keypoints_3d, MEAN_BONE_MM * joints.detach(), atol=1e-3
        )
        assert predicted.hand_side[0] == (estimate.right[index] > 0.5)
    assert {int(sample.gt_instances.hand_side[0]) for sample in samples} == {0, 1}
    assert estimate.presence.tolist() == [1, 1]


def test_the_lifter_does_not_see_how_the_hand_was_cropped():
    torch.manual_seed(0)
    lifter, keypoints, side = PosePriorHead(), torch.rand(2, 21, 2), torch.tensor([0.0, 1])
    torch.testing.assert_close(
        lifter.predict(200 * keypoints + 17, side),
        lifter.predict(keypoints, side),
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
    sum(lifter.loss(torch.zeros(1, 21, 2), labels).values()).backward()
    assert all(weight.grad.isfinite().all() for weight in lifter.parameters())
