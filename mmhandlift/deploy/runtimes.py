"""The choice of a runtime."""

from mmhandlift.deploy.cache import cached_graph
from mmhandlift.deploy.network import ModelFiles, Network
from mmhandlift.deploy.onnx_runtime import open_graph
from mmhandlift.errors import InputError

RUNTIMES = ('onnxruntime', 'torch')


def open_network(files: ModelFiles, device: str = 'cpu', runtime: str | None = None) -> Network:
    """Make a network ready to run: by default on ONNX Runtime for the CPU, else on PyTorch."""
    runtime = runtime or ('onnxruntime' if device == 'cpu' else 'torch')
    if runtime not in RUNTIMES:
        raise InputError(f'runtime is {runtime!r}; give one of {RUNTIMES}')
    if runtime == 'torch':
        from mmhandlift.deploy.pytorch import open_pytorch

        return open_pytorch(files, device)
    if device != 'cpu':
        raise InputError(f"runtime 'onnxruntime' is for the CPU; {device!r} needs 'torch'")
    graph = cached_graph(files) if files.weights else files.model.read_bytes()
    return open_graph(graph, files.kind, str(files.model))
