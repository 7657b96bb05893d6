"""A trained network from its config and weights."""

from pathlib import Path
from typing import Any

import torch
from mmengine import DefaultScope
from mmengine.model import revert_sync_batchnorm
from mmpose.models.pose_estimators.base import BasePoseEstimator
from mmpose.registry import MODELS
from torch import nn

from mmhandlift.config import read_config
from mmhandlift.errors import InputError
from mmhandlift.models.stock_weights import with_new_parts
from mmhandlift.models.weights import check_fit, read_checkpoint


def load_network(
    config: str | Path, weights: str | Path, device: str | torch.device = 'cpu'
) -> Any:
    """Build a config's pose estimator or hand finder, with `weights`, ready to predict."""
    check_device(device)
    with DefaultScope.overwrite_default_scope('mmpose'):
        network = MODELS.build(read_config(config).model)
    load_weights(network, weights)
    return revert_sync_batchnorm(network).to(device).eval()


def check_device(device: str | torch.device) -> None:
    """Raise `InputError` unless PyTorch can use a device."""
    try:
        torch.empty(0, device=device)
    # A build without CUDA says so with an assertion.
    except (RuntimeError, AssertionError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f'device {device!r} cannot be used: {cause}') from None


def load_weights(network: nn.Module, path: str | Path, to_train: bool = False) -> dict[str, Any]:
    """Load a checkpoint or safetensors into any network, if they fit. Returns the checkpoint.

    Weights that are `to_train` from may be those of a 2D model alone.
    """
    checkpoint = read_checkpoint(str(path))
    tensors = (
        with_new_parts(network, checkpoint, str(path)) if to_train else checkpoint['state_dict']
    )
    if isinstance(network, BasePoseEstimator):  # MMPose's older releases used other names
        network._load_state_dict_pre_hook(tensors, '', {})
    check_fit(network, tensors, source=str(path))
    network.load_state_dict(tensors)
    return checkpoint
