"""A trained network from its config and weights."""

from pathlib import Path
from typing import Any

import torch
from mmengine import DefaultScope
from mmengine.model import revert_sync_batchnorm
from mmpose.registry import MODELS
from torch import nn

from mmhandlift.config import read_config
from mmhandlift.models.weights import check_fit, read_checkpoint


def load_network(
    config: str | Path, weights: str | Path, device: str | torch.device = 'cpu'
) -> Any:
    """Build a config's pose estimator or hand finder, with `weights`, ready to predict."""
    with DefaultScope.overwrite_default_scope('mmpose'):
        network = MODELS.build(read_config(config).model)
    load_weights(network, weights)
    return revert_sync_batchnorm(network).to(device).eval()


def load_weights(network: nn.Module, path: str | Path) -> None:
    """Load a checkpoint or safetensors into any network, if they fit. Nothing in them is run."""
    tensors = read_checkpoint(str(path))['state_dict']
    check_fit(network, tensors, source=str(path))
    network.load_state_dict(tensors)
