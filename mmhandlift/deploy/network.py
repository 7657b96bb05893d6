"""What inference needs of a network, whichever runtime is behind it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from mmhandlift.config import read_config
from mmhandlift.errors import InputError
from mmhandlift.files import config_path, weights_path

Kind = Literal['pose', 'finder']

#: The method of a PyTorch network that each kind runs, and the names in an exported graph.
METHODS = {'pose': 'estimate', 'finder': 'find'}
INPUTS = {'pose': 'crops', 'finder': 'images'}
OUTPUTS = {
    'pose': ('keypoints', 'scores', 'joints', 'right', 'presence', 'mirror_joints'),
    'finder': ('boxes', 'scores'),
}
#: How a network wants its crops, under the same names in the estimator, a graph and `Network`.
CROP_FLAGS = ('upright', 'virtual_camera')
#: A finder's height and width are multiples of this.
FINDER_STRIDE = 32
_TRACED_SOURCES = ('models/*.py', 'deploy/export.py', 'crop.py', 'geometry.py', 'skeleton.py')

Run = Callable[[np.ndarray], Sequence[np.ndarray]]


@dataclass(frozen=True)
class Network:
    """A pose network or a finder.

    Attributes:
        run: From uint8 ``(N, H, W, 3)`` BGR to float arrays in the order of `OUTPUTS`.
        input_size: The side of a crop, or the longer side of a finder's picture.
        upright: Whether crops are turned so that the hand points up.
        virtual_camera: Whether crops are aimed at the hand, where the camera is known.
    """

    run: Run
    input_size: int
    upright: bool = False
    virtual_camera: bool = False


@dataclass(frozen=True)
class ModelFiles:
    """A config and its weights, or an exported graph, which has no separate `weights`."""

    kind: Kind
    model: Path
    weights: Path | None

    @classmethod
    def of(cls, kind: Kind, model: str | Path | None, weights: str | Path | None) -> 'ModelFiles':
        """Check what a user named. With no `model`, the config is the bundled one."""
        if model is None:
            model = config_path(f'bundled_{kind}')
            weights = weights or weights_path(f'bundled_{kind}')
        files = cls(kind, Path(model).expanduser(), Path(weights).expanduser() if weights else None)
        for path in (files.model, files.weights):
            if path and not path.is_file():
                raise InputError(f'{path}: no such file')
        suffix = files.model.suffix.lower()
        if suffix not in ('.py', '.onnx'):
            raise InputError(f'{model}: a model is a .py config or an exported .onnx graph')
        if suffix == '.py' and not weights:
            raise InputError(f'{model}: a config needs its weights, or results would be random')
        if suffix == '.onnx' and weights:
            raise InputError(f'{weights}: not needed, since {model} holds its own weights')
        return files

    def fingerprint(self) -> str:
        """A digest of all that a graph depends on but the weights: the config and our code."""
        model = read_config(self.model, with_imports=False).to_dict()['model']
        digest = hashlib.sha256(f'{self.kind} {model}'.encode())
        for pattern in _TRACED_SOURCES:
            for path in sorted(Path(__file__).parents[1].glob(pattern)):
                digest.update(path.read_text(encoding='utf-8').encode())
        return digest.hexdigest()
