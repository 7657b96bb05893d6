"""The bundled networks' graphs without their weights, so that even a first run needs no PyTorch.

Each is marked with the config and code that it was traced from, and is ignored once those change.
``python -m mmhandlift.deploy.prebuilt`` traces them again.
"""

from pathlib import Path
from typing import get_args

import onnx
import safetensors.numpy

from mmhandlift.deploy.network import Kind, ModelFiles
from mmhandlift.deploy.traced import Traced
from mmhandlift.files import atomic_path, weights_path


def prebuilt_graph(files: ModelFiles) -> Traced | None:
    """The graph of bundled weights with their own config; None for anything else."""
    if files.weights != weights_path(f'bundled_{files.kind}') or not _path(files.kind).is_file():
        return None
    model = onnx.load(_path(files.kind))
    if model.doc_string != files.fingerprint():
        return None
    traced = Traced(model, safetensors.numpy.load_file(files.weights))
    return traced if traced.fits() else None


def _path(kind: Kind) -> Path:
    return Path(__file__).parent / 'graphs' / f'bundled_{kind}.onnx'


def _rebuild() -> None:
    from mmhandlift.deploy.export import trace

    for kind in get_args(Kind):
        files = ModelFiles.of(kind, None, None)
        model = trace(files).graph
        model.doc_string = files.fingerprint()
        with atomic_path(_path(kind)) as partial:
            partial.write_bytes(model.SerializeToString())


if __name__ == '__main__':
    _rebuild()
