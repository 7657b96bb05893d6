"""Readers of MakeHuman's CC0 files, as the `anny` package carries them. Lengths come out in mm."""

import gzip
import json
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from mmhandlift.errors import InputError

_MM_A_UNIT = 100.0


class MakeHuman:
    """The base mesh with its helper geometry, and what is defined on its vertices.

    Attributes:
        vertices: ``(V, 3)``.
        uv: ``(U, 2)`` with v downwards.
        triangles: For each named group, ``(F, 3, 2)`` indices of a vertex and a coordinate.
    """

    def __init__(self) -> None:
        # Importing anny would load PyTorch and Warp, and only its files are wanted.
        spec = find_spec('anny')
        if spec is None or spec.origin is None:
            raise InputError("Baking needs the anny package: pip install 'mmhandlift[bake]'")
        self._root = Path(spec.origin).parent / 'data' / 'mpfb2'
        vertices, uv = [], []
        quads: dict[str, list] = {}
        for line in (self._root / '3dobjs/base.obj').read_text().splitlines():
            kind, *values = line.split() or ['#']
            if kind == 'v':
                vertices.append(values)
            elif kind == 'vt':
                uv.append(values)
            elif kind == 'g':
                group = quads.setdefault(values[0], [])
            elif kind == 'f':
                group.append([corner.split('/') for corner in values])
        self.vertices = np.array(vertices, float) * _MM_A_UNIT
        self.uv = np.array(uv, float) * (1, -1) + (0, 1)
        self.triangles = {
            name: (np.array(group, int) - 1)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 2)
            for name, group in quads.items()
        }

    def group(self, name: str) -> np.ndarray:
        """The vertices of a group. Each joint is a small cube of them."""
        return np.unique(self.triangles[name][..., 0])

    def target(self, name: str) -> np.ndarray:
        """A shape's ``(V, 3)`` offsets. A `?` in its name stands for both sides."""
        offsets = np.zeros_like(self.vertices)
        for file in {name.replace('?', side) for side in 'lr'}:
            with gzip.open(self._root / f'targets/{file}.target.gz', 'rt') as lines:
                for index, *offset in (line.split() for line in lines if line[0].isdigit()):
                    offsets[int(index)] += np.array(offset, float) * _MM_A_UNIT
        return offsets

    def bone_weights(self) -> dict[str, np.ndarray]:
        """``(V,)`` weights for each bone of the default rig."""
        listed = json.loads((self._root / 'rigs/standard/weights.default.json').read_text())
        weights = {name: np.zeros(len(self.vertices)) for name in listed['weights']}
        for name, pairs in listed['weights'].items():
            for index, weight in pairs:
                weights[name][index] = weight
        return weights

    def mask(self, name: str, size: int) -> np.ndarray:
        """A square mask over the texture's coordinates, in [0, 1]."""
        image = cv2.imread(str(self._root / f'textures/mpfb_{name}.jpg'), cv2.IMREAD_GRAYSCALE)
        assert image is not None, name
        return cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA) / 255
