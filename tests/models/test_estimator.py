import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmpose.registry import DATASETS, MODELS
from torch.utils.flop_counter import FlopCounterMode

from mmhandlift.datasets.mix import Draw
from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.errors import InputError
from mmhandlift.files import config_path
from mmhandlift.models.hrnet import HandHRNet
from mmhandlift.models.loading import load_network
from mmhandlift.skeleton import MEAN_BONE_MM

pytestmark = pytest.mark.usefixtures('mmpose_scope')


@pytest.fixture
def model(tiny_pose):
    return load_network(*tiny_pose)


@pytest.fixture
def batch(model, tiny_pose, fake_data, monkeypatch):
    def make(loader, items):
        dataset = DATASETS.build(Config.fromfile(tiny_pose[0])[loader].dataset)
        fit_pipelines(dataset, model)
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


def multiply_adds(backbone):
    with FlopCounterMode(display=False) as counter:
        backbone.to('meta')(torch.zeros(1, 3, 256, 256, device='meta'))
    return counter.get_total_flops() / 2


def test_fusion_costs_what_the_paper_says():
    fused, unfused = (multiply_adds(HandHRNet(fusion=fusion)) for fusion in ('all', 'last'))
    assert round(100 * (fused / unfused - 1), 1) == 5.1


def test_module_counts_are_one_option():
    backbone = HandHRNet(modules=(2, 4, 1), widths=(4,) * 4)
    assert [len(backbone.stage2), len(backbone.stage3), len(backbone.stage4)] == [2, 4, 1]
    with pytest.raises(InputError, match='modules needs 3 counts'):
        HandHRNet(modules=(1, 3))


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


def test_a_model_and_crops_that_disagree_on_the_virtual_camera_are_an_error(model, batch):
    data = batch('test_dataloader', [0])
    model.virtual_camera = True
    with pytest.raises(InputError, match='agree on virtual_camera'):
        model.test_step(data)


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
        joints = model.lift(estimate.keypoints[index, None], torch.tensor([float(told)]))
        np.testing.assert_allclose(
            predicted.keypoints_3d, MEAN_BONE_MM * joints.detach(), atol=1e-3
        )
        assert predicted.hand_side[0] == (estimate.right[index] > 0.5)
    assert {int(sample.gt_instances.hand_side[0]) for sample in samples} == {0, 1}
    assert estimate.presence.tolist() == [1, 1]
