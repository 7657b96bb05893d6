import copy

import pytest
import torch
from torch import nn

from mmhandlift.engine.muon import MuonAdamW, orthogonalise


@pytest.mark.parametrize(('bfloat16', 'tolerance'), [(False, 1e-4), (True, 0.1)])
def test_singular_vectors_stay_and_singular_values_come_near_one(monkeypatch, bfloat16, tolerance):
    monkeypatch.setattr('torch.cpu._is_avx512_bf16_supported', lambda: bfloat16)
    torch.manual_seed(0)
    u, _, vt = torch.linalg.svd(torch.randn(40, 8), full_matrices=False)
    values = u.T @ orthogonalise(u * torch.logspace(-2, 0, 8) @ vt) @ vt.T
    assert ((values.diagonal() - 1).abs() < 0.35).all()
    torch.testing.assert_close(values, values.diagonal().diag(), atol=tolerance, rtol=0)


def step(network, optimiser):
    optimiser.zero_grad()
    network(torch.linspace(-1, 1, 800).reshape(1, 32, 5, 5).sin()).square().mean().backward()
    optimiser.step()


@pytest.mark.parametrize('fused', [None, True])
def test_matrices_move_orthogonally_the_rest_as_in_adamw_and_a_run_resumes(monkeypatch, fused):
    monkeypatch.setattr('torch.cpu._is_avx512_bf16_supported', lambda: False)
    torch.manual_seed(0)
    ours = nn.Conv2d(32, 32, 3).to(memory_format=torch.channels_last)
    theirs, before = copy.deepcopy(ours), ours.weight.detach().clone()
    optimiser = MuonAdamW(ours.parameters(), lr=0.01, weight_decay=0, fused=fused)
    step(ours, optimiser)
    step(theirs, torch.optim.AdamW(theirs.parameters(), lr=0.01, weight_decay=0))
    torch.testing.assert_close(ours.bias, theirs.bias)
    expected = 0.01 * 0.2 * 288**0.5 * orthogonalise(theirs.weight.grad.flatten(1))
    torch.testing.assert_close((before - ours.weight).flatten(1), expected, atol=1e-5, rtol=0)

    resumed = copy.deepcopy(ours)
    second = MuonAdamW(resumed.parameters(), fused=fused)
    second.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    step(ours, optimiser)
    step(resumed, second)
    torch.testing.assert_close(resumed.state_dict(), ours.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize('fused', [None, True])
def test_a_step_that_overflows_in_mixed_precision_is_skipped(fused):
    layer, scaler = nn.Linear(32, 32), torch.amp.GradScaler('cpu')
    before = copy.deepcopy(layer.state_dict())
    scaler.scale(layer(torch.full((32,), 1e38)).sum()).backward()
    scaler.step(MuonAdamW(layer.parameters(), fused=fused))
    torch.testing.assert_close(layer.state_dict(), before, rtol=0, atol=0)
