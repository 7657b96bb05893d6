"""Networks in PyTorch: the reference for every other runtime, and the one for GPUs."""

import numpy as np
import torch

from mmhandlift.deploy.network import CROP_FLAGS, METHODS, OUTPUTS, ModelFiles, Network
from mmhandlift.errors import InputError


class Graph(torch.nn.Module):
    """A network as one function, from uint8 pictures to the tensors named in `OUTPUTS`."""

    def __init__(self, files: ModelFiles, device: str = 'cpu') -> None:
        from mmhandlift.models.loading import load_network

        super().__init__()
        if files.weights is None:
            raise InputError(
                f'{files.model}: this needs a config and weights, not an exported graph'
            )
        self.kind = files.kind
        network = load_network(files.model, files.weights, device)
        self.network = network
        if not hasattr(network, METHODS[self.kind]):
            raise InputError(f'{files.model}: not the config of a {self.kind} network')
        self.input_size = int(network.input_size)
        self.flags = {name: bool(getattr(network, name, False)) for name in CROP_FLAGS}
        self.eval()

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = getattr(self.network, METHODS[self.kind])(images)
        return tuple(getattr(outputs, name) for name in OUTPUTS[self.kind])


def open_pytorch(files: ModelFiles, device: str) -> Network:
    """Run a network as it was trained, in 32 bits."""
    graph = Graph(files, device)

    @torch.inference_mode()
    def run(images: np.ndarray) -> list[np.ndarray]:
        return [output.cpu().numpy() for output in graph(torch.from_numpy(images).to(device))]

    return Network(run, graph.input_size, **graph.flags)
