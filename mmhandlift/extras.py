"""Whether the packages of the ``train`` extra are installed."""

from importlib.util import find_spec

from mmhandlift.errors import InputError

_PACKAGES = ('torch', 'mmengine', 'mmpose', 'xtcocotools', 'numba', 'onnx')


def has_train_extra() -> bool:
    """Look for them, without importing any."""
    return all(map(find_spec, _PACKAGES))


def require_train_extra(what: str) -> None:
    """Raise `InputError`, saying that `what` needs the extra, unless it is installed."""
    if not has_train_extra():
        raise InputError(f'{what} needs PyTorch and MMPose; run `mmhandlift install-train`')
