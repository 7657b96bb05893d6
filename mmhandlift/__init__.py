"""Find a hand's 21 joints in 2D and 3D from one colour picture.

Importing this package is cheap. `mmhandlift.plugin` registers its parts with MMPose.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mmhandlift.extras import require_opencv

if TYPE_CHECKING:
    from mmhandlift.errors import InputError
    from mmhandlift.inferencer import HandInferencer
    from mmhandlift.live import HandTracker
    from mmhandlift.skeleton import bones, joint_names

__version__ = '0.2.0'
__all__ = ['HandInferencer', 'HandTracker', 'InputError', '__version__', 'bones', 'joint_names']

_MODULES = {
    'HandInferencer': 'inferencer',
    'HandTracker': 'live',
    'InputError': 'errors',
    'bones': 'skeleton',
    'joint_names': 'skeleton',
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        require_opencv()
        return getattr(import_module(f'{__name__}.{_MODULES[name]}'), name)
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
