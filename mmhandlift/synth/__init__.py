"""A renderer of labelled hands that needs no download, no GPU and no display.

The names load on first use, so that the command line can import this package for nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mmhandlift.synth.renderer import Renderer
    from mmhandlift.synth.scene import Hand, Placement, Scene

__all__ = ['Hand', 'Placement', 'Renderer', 'Scene']


def __getattr__(name: str) -> Any:
    if name in __all__:
        module = 'renderer' if name == 'Renderer' else 'scene'
        return getattr(import_module(f'{__name__}.{module}'), name)
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
