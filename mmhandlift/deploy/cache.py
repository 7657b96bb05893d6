"""Exported graphs kept on disk, so that a second run loads neither PyTorch nor MMPose."""

import hashlib
import os
import warnings
from contextlib import suppress
from pathlib import Path

from mmhandlift.deploy.network import ModelFiles, read_model_config
from mmhandlift.files import atomic_path, cache_dir

#: How many graphs are kept. Someone who tries every checkpoint of a run would fill a disk.
MAX_GRAPHS = 12

_PACKAGE = Path(__file__).parent.parent
# The code that a graph is traced from, which may change in a checkout while the version does not.
_SOURCES = ('*.py', 'models/*.py', 'deploy/*.py')


def cached_graph(files: ModelFiles) -> bytes:
    """The graph of a config with its weights, exported now unless it has been before."""
    path = cache_dir() / 'graphs' / f'{_key(files)}.onnx'
    with suppress(OSError):
        graph = path.read_bytes()
        with suppress(OSError):
            os.utime(path)
        return graph

    from mmhandlift.deploy.export import export_graph

    graph = export_graph(files)
    try:
        with atomic_path(path) as partial:
            partial.write_bytes(graph)
    except OSError as error:
        message = f'{error}; set MMHANDLIFT_CACHE to a writable folder for a quicker start'
        warnings.warn(message, stacklevel=1)
    # Another process may be removing the same files.
    with suppress(OSError):
        by_use = sorted(path.parent.glob('[!.]*.onnx'), key=lambda each: each.stat().st_mtime)
        for old in by_use[:-MAX_GRAPHS]:
            old.unlink()
    return graph


def _key(files: ModelFiles) -> str:
    digest = hashlib.sha256(f'{files.kind} {read_model_config(files.model)}'.encode())
    sources = sorted(path for pattern in _SOURCES for path in _PACKAGE.glob(pattern))
    for path in filter(None, [*sources, files.weights]):
        with path.open('rb') as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:32]
