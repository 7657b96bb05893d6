"""Graphs on OpenVINO, which computes in bfloat16 where the CPU can. Its telemetry is kept off."""

import sys
import threading
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.inference.network import Kind, Network, default_threads

# It is fastest when compiled for one shape, and a video or a folder has few of them.
_MOST_SHAPES = 16


def _load() -> ModuleType:
    """Importing it sends an event unless its telemetry package cannot be imported."""
    hidden = 'openvino_telemetry' not in sys.modules
    if hidden:
        sys.modules['openvino_telemetry'] = None  # type: ignore[assignment]
    try:
        import openvino
    except ModuleNotFoundError:
        raise InputError("runtime='openvino' needs `pip install openvino`") from None
    finally:
        if hidden:
            del sys.modules['openvino_telemetry']
    return openvino


def open_graph(
    graph: bytes, kind: Kind, name: str, device: str = 'cpu', threads: int | None = None
) -> Network:
    """Run an exported graph on the CPU. `name` is what messages call it."""
    if device != 'cpu':
        raise InputError(f"runtime 'openvino' is for the CPU, not for {device!r}")
    core = _load().Core()
    try:
        model = core.read_model(graph)
    except RuntimeError:
        raise InputError(f'{name}: damaged, or not an ONNX graph') from None
    facts = model.get_rt_info()['framework'] if model.has_rt_info('framework') else {}
    settings = {'INFERENCE_NUM_THREADS': threads or default_threads(), 'ENABLE_CPU_PINNING': False}

    @lru_cache(_MOST_SHAPES)
    def compiled(shape: tuple[int, ...]) -> tuple[Any, threading.local]:
        fixed = model.clone()
        fixed.reshape([1, *shape])
        return core.compile_model(fixed, 'CPU', settings), threading.local()

    def run(images: np.ndarray) -> list[np.ndarray]:
        network, own = compiled(images.shape[1:])
        if not hasattr(own, 'request'):
            own.request = network.create_infer_request()
        rows = [own.request.infer([image[None]]).to_tuple() for image in images]
        return list(map(np.concatenate, zip(*rows, strict=True)))

    return Network.described(
        run, {key: value.astype(str) for key, value in facts.items()}, kind, name
    )
