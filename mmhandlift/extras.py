"""What an installation may lack, and how to get it."""

from importlib.util import find_spec

from mmhandlift.errors import InputError

_PACKAGES = ('torch', 'mmengine', 'mmpose', 'xtcocotools', 'numba', 'onnx')


class NotInstalledError(InputError, ImportError):
    """Something is missing from the environment. The message says how to install it."""


def has_train_extra() -> bool:
    """Look for the packages of the ``train`` extra, without importing any."""
    return all(map(find_spec, _PACKAGES))


def require_train_extra(what: str) -> None:
    """Raise, saying that `what` needs the extra, unless it is installed."""
    if not has_train_extra():
        raise NotInstalledError(f'{what} needs PyTorch and MMPose; run `mmhandlift install-train`')
    require_opencv()


def require_opencv() -> None:
    """Import OpenCV, which fails on a server that lacks the libraries of a desktop."""
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise NotInstalledError(
            f'cannot load OpenCV: {error}. On a server, run `apt-get install libgl1 libglib2.0-0`'
        ) from error
