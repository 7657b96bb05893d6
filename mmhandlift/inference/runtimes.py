"""The choice of a runtime."""

from mmhandlift.errors import InputError
from mmhandlift.extras import has_train_extra, require_train_extra
from mmhandlift.inference import onnx_runtime, openvino_runtime
from mmhandlift.inference.network import ModelFiles, Network

RUNTIMES = ('onnxruntime', 'openvino', 'torch')


def open_network(
    files: ModelFiles, device: str = 'cpu', runtime: str | None = None, threads: int | None = None
) -> Network:
    """Make a network ready to run on that device, or raise.

    The default runtime is ONNX Runtime, or PyTorch for a device that only PyTorch can use here.
    """
    if runtime is None:
        reachable = device == 'cpu' or (device.startswith('cuda') and onnx_runtime.has_cuda())
        runtime = 'onnxruntime' if reachable or not has_train_extra() else 'torch'
    if runtime not in RUNTIMES:
        raise InputError(f'runtime is {runtime!r}; give one of {RUNTIMES}')
    if runtime == 'torch':
        require_train_extra("runtime='torch'")
        from mmhandlift.deploy.pytorch import open_pytorch

        return open_pytorch(files, device)
    open_graph = (openvino_runtime if runtime == 'openvino' else onnx_runtime).open_graph
    if files.model and not files.weights:
        return open_graph(files.model.read_bytes(), files.kind, files.name, device, threads)
    require_train_extra(f'{files.weights}, unlike an exported graph,')
    from mmhandlift.deploy.cache import cached_graph

    return open_graph(cached_graph(files), files.kind, files.name, device, threads)
