"""A trained network from its config and weights."""

import pickle
from pathlib import Path

import torch
from mmengine import Config, DefaultScope
from mmengine.model import revert_sync_batchnorm
from mmengine.runner import CheckpointLoader
from mmpose.registry import MODELS
from safetensors import SafetensorError
from torch import nn

import mmhandlift.plugin  # noqa: F401  (registers the models)
from mmhandlift.errors import InputError


def load_network(
    config: str | Path, weights: str | Path, device: str | torch.device = 'cpu'
) -> nn.Module:
    """Build a config's pose estimator or hand finder, with `weights`, ready to predict.

    The weights are a checkpoint or safetensors. Nothing in that file is run.
    """
    for path in (config, weights):
        if not Path(path).is_file():
            raise InputError(f'{path} does not exist.')
    try:
        checkpoint = CheckpointLoader.load_checkpoint(
            str(Path(weights).absolute()), map_location='cpu', logger='silent'
        )
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, OSError) as error:
        raise InputError(
            f'{weights} is damaged, or holds more than tensors and plain values.'
        ) from error
    with DefaultScope.overwrite_default_scope('mmpose'):
        network = MODELS.build(Config.fromfile(config).model)
    try:
        network.load_state_dict(checkpoint.get('state_dict', checkpoint))
    except InputError as error:
        raise InputError(f'{weights} with {config}: {error}') from error
    return revert_sync_batchnorm(network).to(device).eval()
