"""The weights of MediaPipe's hand networks, read from Google's own wheel and saved for training."""

import hashlib
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tflite
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from mmhandlift.errors import InputError
from mmhandlift.files import atomic_path
from mmhandlift.models.mediapipe import MediaPipeLandmarkBackbone, PalmDetector

# Each network's file in the wheel of mediapipe 0.10.14, and its SHA-256.
_LANDMARKS = (
    'mediapipe/modules/hand_landmark/hand_landmark_full.tflite',
    '11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3',
)
_PALMS = (
    'mediapipe/modules/palm_detection/palm_detection_full.tflite',
    '1b14e9422c6ad006cde6581a46c8b90dd573c07ab7f3934b5589e7cea3f89a54',
)
# From TensorFlow Lite's order of a weight's axes to PyTorch's.
_AXES = {'CONV_2D': (0, 3, 1, 2), 'DEPTHWISE_CONV_2D': (3, 0, 1, 2), 'FULLY_CONNECTED': (0, 1)}


def import_wheel(wheel: Path, out_dir: Path) -> None:
    """Write ``landmarks.safetensors`` and ``palms.safetensors``."""
    landmarks, palms = MediaPipeLandmarkBackbone(), PalmDetector()
    _fill([landmarks], _constants(_read(wheel, *_LANDMARKS)))
    _fill(palms.in_running_order(), _constants(_read(wheel, *_PALMS)))
    for name, network in (('landmarks', landmarks), ('palms', palms)):
        with atomic_path(out_dir / f'{name}.safetensors') as partial:
            save_file(network.state_dict(), partial)


def _read(wheel: Path, name: str, sha256: str) -> bytes:
    try:
        with zipfile.ZipFile(wheel) as archive:
            content = archive.read(name)
    except zipfile.BadZipFile, KeyError:
        content = b''
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(f'{wheel}: not the wheel of mediapipe 0.10.14')
    return content


def _fill(modules: Iterable[nn.Module], constants: Iterable[Tensor]) -> None:
    slots = (tensor for module in modules for tensor in module.state_dict().values())
    for slot, constant in zip(slots, constants, strict=True):
        slot.copy_(constant.reshape(slot.shape))


def _constants(content: bytes) -> Iterator[Tensor]:
    """Every weight, bias and slope, in the order in which the network uses them."""
    model = tflite.Model.GetRootAs(content)
    graph = model.Subgraphs(0)
    halves: dict[int, Any] = {}
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        kind = tflite.opcode2name(model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())
        if kind == 'DEQUANTIZE':
            tensor = graph.Tensors(operator.Inputs(0))
            values = model.Buffers(tensor.Buffer()).DataAsNumpy().view(np.float16)
            halves[operator.Outputs(0)] = torch.tensor(values.reshape(tensor.ShapeAsNumpy()))
        elif kind == 'PRELU':
            yield halves[operator.Inputs(1)]
        elif kind in _AXES:
            yield halves[operator.Inputs(1)].permute(_AXES[kind])
            yield halves[operator.Inputs(2)]
