"""Reading, checking and publishing weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.runner import CheckpointLoader
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mmhandlift.errors import InputError
from mmhandlift.files import atomic_path, weights_path

_BUNDLED = 'mmhandlift://'


@CheckpointLoader.register_scheme(prefixes=[r'.*\.safetensors$', _BUNDLED])
def _load_safetensors(filename: str, map_location: Any = None) -> dict[str, Any]:
    """Lets every MMEngine tool read safetensors, and bundled weights as ``mmhandlift://NAME``."""
    if filename.startswith(_BUNDLED):
        filename = str(weights_path(filename.removeprefix(_BUNDLED)))
    return dict(state_dict=load_file(Path(filename).expanduser()))


def refuse_misfits(model: nn.Module) -> None:
    """Make loading weights that do not fit `model` an error. MMEngine would only log it."""
    model.register_load_state_dict_pre_hook(_check_fit)


def _check_fit(model: nn.Module, given: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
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
        raise InputError(f'The weights do not fit the config: {", ".join(found)}.')


def publish(model: nn.Module, path: str | Path) -> None:
    """Save the weights alone as safetensors, with the large tensors in half precision."""
    tensors = {
        name: (tensor.half() if tensor.dim() > 1 else tensor).contiguous()
        for name, tensor in model.state_dict().items()
    }
    with atomic_path(path) as partial:
        save_file(tensors, partial)
        partial.chmod(0o644)  # safetensors writes private files
