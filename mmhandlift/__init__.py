"""Find a hand's 21 joints in 2D and 3D from one colour picture.

Importing this package is cheap. `mmhandlift.plugin` registers its parts with MMPose.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmhandlift.inferencer import HandInferencer

__version__ = '0.1.0'
__all__ = ['HandInferencer', '__version__']


def __getattr__(name: str) -> Any:
    if name == 'HandInferencer':
        from mmhandlift.inferencer import HandInferencer

        return HandInferencer
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
