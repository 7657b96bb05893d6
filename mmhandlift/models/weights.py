"""Reading, checking and publishing weights."""

import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from mmengine.runner import CheckpointLoader
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mmhandlift.errors import InputError
from mmhandlift.files import weights_path
from mmhandlift.sinks.replacing import replacing

_BUNDLED = 'mmhandlift://'


class _Inert:
    """Stands in for whatever a checkpoint asks for besides tensors, and does nothing."""

    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


@CheckpointLoader.register_scheme(prefixes=[r'.*\.safetensors$', _BUNDLED])
def read_checkpoint(filename: str, map_location: Any = None) -> dict[str, Any]:
    """Read a checkpoint or safetensors, as a dict with a ``state_dict``, and run nothing in it.

    It is registered with MMEngine, so that every tool of theirs reads safetensors too, and bundled
    weights as ``mmhandlift://NAME``.
    """
    bundled = filename.startswith(_BUNDLED)
    path = weights_path(filename.removeprefix(_BUNDLED)) if bundled else Path(filename).expanduser()
    if not path.is_file():
        raise InputError(f'{path}: no such file')
    try:
        if path.suffix == '.safetensors':
            return dict(state_dict=load_file(path))
        # Stock MMEngine checkpoints hold log buffers and NumPy objects beside the weights.
        is_zip = zipfile.is_zipfile(path)
        foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path) if is_zip else []
        with torch.serialization.safe_globals([(_Inert, name) for name in foreign]):
            checkpoint = torch.load(path, map_location='cpu', weights_only=True)
        tensors = checkpoint.get('state_dict', checkpoint)
        if not all(isinstance(tensor, Tensor) for tensor in tensors.values()):
            raise ValueError
    except (
        pickle.UnpicklingError,
        SafetensorError,
        AttributeError,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(f'{path}: damaged, or not a file of weights') from error
    return checkpoint if 'state_dict' in checkpoint else dict(state_dict=tensors)


def check_fit(
    model: nn.Module, given: Mapping[str, Tensor], prefix: str = '', source: str = 'The weights'
) -> None:
    """Raise unless `given` has exactly the tensors of `model`, under `prefix`."""
    needed = model.state_dict(prefix=prefix)
    faults = {
        'missing': [name for name in needed if name not in given],
        'unexpected': [name for name in given if name.startswith(prefix) and name not in needed],
        'of another shape': [
            name for name in needed if name in given and given[name].shape != needed[name].shape
        ],
    }
    found = [f'{len(names)} {fault} (first {names[0]})' for fault, names in faults.items() if names]
    if found:
        raise InputError(f'{source} and the config do not fit: tensors {", ".join(found)}.')


def refuse_misfits(model: nn.Module) -> None:
    """Have every way of loading `model` check the fit. MMEngine would only log a misfit."""
    model.register_load_state_dict_pre_hook(_check_before_loading)


def _check_before_loading(model: nn.Module, given: dict[str, Tensor], prefix: str, *_: Any) -> None:
    check_fit(model, given, prefix)


def publish(checkpoint: str | Path, out: str | Path, overwrite: bool = False) -> None:
    """Save a checkpoint's weights alone as safetensors, the large tensors in half precision."""
    if Path(out).suffix != '.safetensors':
        raise InputError(f'{out}: the name must end in .safetensors')
    if Path(out).expanduser().resolve() == Path(checkpoint).expanduser().resolve():
        raise InputError(f'{out}: it would replace the weights that it is made from')
    tensors = {
        name: (tensor.half() if tensor.dim() > 1 else tensor).contiguous()
        for name, tensor in read_checkpoint(str(checkpoint))['state_dict'].items()
    }
    with replacing(out, overwrite) as partial:
        save_file(tensors, partial)
        partial.chmod(0o644)  # safetensors writes private files
