"""What inference needs of a network, whichever runtime is behind it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.files import graph_path
from mmhandlift.machine import usable_cores

type Kind = Literal['pose', 'finder']
type Run = Callable[[np.ndarray], Sequence[np.ndarray]]

#: How a network's crops are cut, under the same names in a model, a graph and `Network`.
CROP_FLAGS = ('upright', 'virtual_camera')
# Networks this small stop gaining from more.
_MAX_THREADS = 8


@dataclass(frozen=True)
class Network:
    """A pose network or a detector.

    Attributes:
        run: From uint8 ``(N, H, W, 3)`` BGR to float arrays. A pose network gives keypoints,
            scores, joints, right, presence and mirror_joints. A detector gives boxes and scores
            or, if it is `upright`, crops and scores. docs/export.md describes each.
        input_size: The edge of a crop, or the size to which a detector's picture is scaled.
        upright: Whether the crops that it takes or gives are turned so that the hand points up.
        virtual_camera: Whether crops are aimed at the hand, where the camera is known.
    """

    run: Run
    input_size: int
    upright: bool = False
    virtual_camera: bool = False

    @classmethod
    def described(cls, run: Run, facts: Mapping[str, str], kind: Kind, name: str) -> Network:
        """A network from an exported graph's metadata. `name` is what messages call the graph."""
        if facts.get('kind') != kind:
            raise InputError(f'{name}: not a {kind} graph from `mmhandlift export`')
        flags = {flag: facts.get(flag) == 'True' for flag in CROP_FLAGS}
        return cls(run, int(facts['input_size']), **flags)


def default_threads() -> int:
    """``$OMP_NUM_THREADS``, or else the cores that this process may use."""
    asked = os.environ.get('OMP_NUM_THREADS', '')
    return int(asked) if asked.isdigit() else min(usable_cores(), _MAX_THREADS)


@dataclass(frozen=True)
class ModelFiles:
    """An exported graph alone, or weights with their config, or weights of a bundled config."""

    kind: Kind
    model: Path | None
    weights: Path | None

    @classmethod
    def of(cls, kind: Kind, model: str | Path | None, weights: str | Path | None) -> ModelFiles:
        """Check what a user named. With neither, it is the bundled graph."""
        if not model and not weights:
            return cls(kind, graph_path(kind), None)
        files = cls(kind, *(Path(path).expanduser() if path else None for path in (model, weights)))
        for path in (files.model, files.weights):
            if path and not path.is_file():
                raise InputError(f'{path}: no such file')
        suffix = files.model.suffix.lower() if files.model else '.py'
        if suffix not in ('.py', '.onnx'):
            raise InputError(f'{model}: a model is a .py config or an exported .onnx graph')
        if suffix == '.py' and not weights:
            raise InputError(f'{model}: a config needs its weights, or results would be random')
        if suffix == '.onnx' and weights:
            raise InputError(f'{weights}: not needed, since {model} holds its own weights')
        return files

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.model or self.weights)
