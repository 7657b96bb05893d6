import numpy as np
import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner import load_checkpoint

from mmhandlift.errors import InputError
from mmhandlift.models.loading import load_network
from mmhandlift.models.weights import publish


@pytest.fixture
def tensors(tiny_pose):
    return torch.load(tiny_pose[1])['state_dict']


def test_published_weights_load_here_and_in_mmengine(tiny_pose, tensors, tmp_path):
    publish(tiny_pose[1], tmp_path / 'model.safetensors')
    model = load_network(tiny_pose[0], tmp_path / 'model.safetensors')
    torch.testing.assert_close(model.state_dict(), tensors, atol=1e-3, rtol=1e-3)
    model.head.final_layer.weight.data.zero_()
    load_checkpoint(model, str(tmp_path / 'model.safetensors'))
    assert model.head.final_layer.weight.any()


def test_publishing_never_replaces_a_checkpoint(tiny_pose):
    with pytest.raises(InputError, match=r'end in \.safetensors'):
        publish(tiny_pose[1], tiny_pose[1])


def test_publishing_never_replaces_its_input(tmp_path):
    with pytest.raises(InputError, match='would replace'):
        publish(tmp_path / 'a.safetensors', tmp_path / 'a.safetensors')


def test_a_stock_checkpoint_opens_and_runs_nothing(tiny_pose, tensors, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / 'ran'), 'w')

    extras = dict(log=HistoryBuffer([1.0], [1]), colours=np.zeros(3), payload=Payload())
    torch.save(dict(state_dict=tensors, meta=extras), tmp_path / 'stock.pth')
    torch.testing.assert_close(
        load_network(tiny_pose[0], tmp_path / 'stock.pth').state_dict(), tensors
    )
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('fault', ['missing', 'unexpected', 'of another shape'])
def test_weights_that_do_not_fit_are_an_error_by_any_route(tiny_pose, tensors, tmp_path, fault):
    bias = tensors.pop('head.final_layer.bias')
    if fault == 'unexpected':
        tensors |= {'head.final_layer.bias': bias, 'extra': bias}
    elif fault == 'of another shape':
        tensors['head.final_layer.bias'] = bias[:5]
    torch.save(tensors, tmp_path / 'bad.pth')
    with pytest.raises(InputError, match=rf'bad\.pth.*1 {fault}'):
        load_network(tiny_pose[0], tmp_path / 'bad.pth')
    with pytest.raises(InputError, match=f'1 {fault}'):
        load_checkpoint(load_network(*tiny_pose), str(tmp_path / 'bad.pth'))


@pytest.mark.parametrize('name', ['cut.pth', 'cut.safetensors'])
def test_a_damaged_file_is_named(tiny_pose, tmp_path, name):
    (tmp_path / name).write_bytes(tiny_pose[1].read_bytes()[:5000])
    with pytest.raises(InputError, match=f'{name}: damaged'):
        load_network(tiny_pose[0], tmp_path / name)
