"""Networks in PyTorch, which is the reference for every other runtime."""

from pathlib import Path

import numpy as np
import torch

from mmhandlift.errors import InputError
from mmhandlift.files import config_path, graph_path, weights_path
from mmhandlift.inference.network import CROP_FLAGS, ModelFiles, Network
from mmhandlift.models.loading import load_network
from mmhandlift.models.weights import read_checkpoint

# The method of a PyTorch network that each kind runs.
_METHODS = {'pose': 'estimate', 'finder': 'find'}


def config_and_weights(files: ModelFiles) -> tuple[Path, Path]:
    """Weights that come alone are those of the bundled config or of the one from ImageNet."""
    if files.model == graph_path(files.kind):
        return config_path(f'bundled_{files.kind}'), weights_path(f'bundled_{files.kind}')
    if files.weights is None:
        raise InputError(f'{files.model}: this needs a config and weights, not an exported graph')
    if files.model:
        return files.model, files.weights
    names = read_checkpoint(str(files.weights))['state_dict']
    start = 'imagenet' if any(name.startswith('backbone.body.') for name in names) else 'bundled'
    return config_path(f'{start}_{files.kind}'), files.weights


class Graph(torch.nn.Module):
    """A network as one function, from uint8 pictures to a named tuple of tensors."""

    def __init__(self, files: ModelFiles, device: str = 'cpu') -> None:
        super().__init__()
        self.kind = files.kind
        network = load_network(*config_and_weights(files), device)
        self.network = network
        if not hasattr(network, _METHODS[self.kind]):
            raise InputError(f'{files.name}: not the config of a {self.kind} network')
        self.input_size = int(network.input_size)
        self.flags = {name: bool(getattr(network, name, False)) for name in CROP_FLAGS}
        self.eval()

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return getattr(self.network, _METHODS[self.kind])(images)


def open_pytorch(files: ModelFiles, device: str) -> Network:
    """Run a network as it was trained, in 32 bits."""
    graph = Graph(files, device)

    @torch.inference_mode()
    def run(images: np.ndarray) -> list[np.ndarray]:
        return [output.cpu().numpy() for output in graph(torch.from_numpy(images).to(device))]

    return Network(run, graph.input_size, **graph.flags)
