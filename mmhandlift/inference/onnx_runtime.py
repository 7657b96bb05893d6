"""Graphs on ONNX Runtime. It is loaded through this module, which turns off its telemetry."""

import os
import threading
from types import ModuleType
from typing import Any

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.inference.network import Kind, Network, default_threads

_ERRORS_ONLY = 3
_CUDA = 'CUDAExecutionProvider'
_LOADING = threading.Lock()


def load_runtime() -> ModuleType:
    """Import ONNX Runtime so that it sends nothing, and leave the environment as it was."""
    # Its library reads this once, as it loads.
    with _LOADING:
        before = os.environ.get('ORT_DISABLE_TELEMETRY')
        os.environ['ORT_DISABLE_TELEMETRY'] = '1'
        try:
            import onnxruntime
        finally:
            del os.environ['ORT_DISABLE_TELEMETRY']
            os.environ.update({} if before is None else {'ORT_DISABLE_TELEMETRY': before})
    onnxruntime.disable_telemetry_events()  # for a program that loaded it earlier
    return onnxruntime


def session_options(threads: int | None = None) -> Any:
    """Options for a session that keeps to the cores which this process may use."""
    options = load_runtime().SessionOptions()
    options.log_severity_level = _ERRORS_ONLY
    options.intra_op_num_threads = threads or default_threads()
    # Threads spin just long enough to catch the next layer. Longer would starve decoding and
    # writing, and collapse on a busy machine.
    options.add_session_config_entry('session.intra_op.spin_duration_us', '50')
    options.add_session_config_entry('session.force_spinning_stop', '1')
    return options


def open_graph(
    graph: bytes, kind: Kind, name: str, device: str = 'cpu', threads: int | None = None
) -> Network:
    """Run an exported graph on 'cpu', 'cuda' or 'cuda:N'. `name` is what messages call it."""
    runtime, providers = load_runtime(), _providers(device)
    try:
        session = runtime.InferenceSession(
            graph, session_options(threads), providers, enable_fallback=False
        )
    # Its errors have no narrower base class.
    except Exception as error:
        raise InputError(f'{name}: ONNX Runtime cannot run this on {device}: {error}') from None
    if device != 'cpu' and _CUDA not in session.get_providers():
        raise InputError(
            f'device {device!r}: ONNX Runtime could not load CUDA or cuDNN. Check the driver, and '
            "run `pip install 'onnxruntime-gpu[cuda,cudnn]'`"
        )
    input_name = session.get_inputs()[0].name

    def run(images: np.ndarray) -> list[np.ndarray]:
        return session.run(None, {input_name: images})

    return Network.described(run, session.get_modelmeta().custom_metadata_map, kind, name)


def _providers(device: str) -> list[Any]:
    if device == 'cpu':
        return ['CPUExecutionProvider']
    kind, _, index = device.partition(':')
    if kind != 'cuda' or not (index or '0').isdigit():
        raise InputError(
            f"device is {device!r}; give 'cpu', 'cuda' or 'cuda:N', or use runtime='torch'"
        )
    if not has_cuda():
        raise InputError(
            f'device {device!r} needs the GPU build of ONNX Runtime. Run `pip uninstall '
            "onnxruntime`, then `pip install 'onnxruntime-gpu[cuda,cudnn]'`"
        )
    load_runtime().preload_dlls()  # from NVIDIA's wheels, if they are installed
    return [(_CUDA, {'device_id': int(index or 0), 'use_tf32': 0})]


def has_cuda() -> bool:
    """Whether the installed build of ONNX Runtime is the one for NVIDIA's GPUs."""
    return _CUDA in load_runtime().get_available_providers()
