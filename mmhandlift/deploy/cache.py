"""Exported graphs kept on disk, so that a second run loads neither PyTorch nor MMPose."""

import gc
import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mmhandlift import __version__
from mmhandlift.deploy.network import ModelFiles
from mmhandlift.deploy.onnx_runtime import simplify
from mmhandlift.files import cache_dir, store_in_cache

if TYPE_CHECKING:
    from mmhandlift.deploy.traced import Traced

#: How many graphs are kept. Someone who tries every checkpoint of a run would fill a disk.
MAX_GRAPHS = 12


def cached_graph(files: ModelFiles) -> bytes:
    """The graph of a config with its weights, exported now unless it has been before."""
    path = cache_dir() / 'graphs' / f'{_key(files)}.onnx'
    with suppress(OSError):
        graph = path.read_bytes()
        with suppress(OSError):
            os.utime(path)
        return graph

    graph = _build(files)
    store_in_cache(path, lambda partial: partial.write_bytes(graph))
    # Another process may be removing the same files.
    with suppress(OSError):
        by_use = sorted(path.parent.glob('[!.]*.onnx'), key=lambda each: each.stat().st_mtime)
        for old in by_use[:-MAX_GRAPHS]:
            old.unlink()
    return graph


def _build(files: ModelFiles) -> bytes:
    # Going through a file keeps fewer copies of the weights in memory.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, 'traced.onnx')
        _traced(files).save(path)
        gc.collect()  # the PyTorch network has cycles
        return simplify(path)


def _traced(files: ModelFiles) -> 'Traced':
    from mmhandlift.deploy.prebuilt import prebuilt_graph

    if traced := prebuilt_graph(files):
        return traced
    from mmhandlift.deploy.export import trace

    return trace(files)


def _key(files: ModelFiles) -> str:
    assert files.weights, 'an exported graph is run as it is'
    digest = hashlib.sha256(f'{__version__} {files.fingerprint()}'.encode())
    with files.weights.open('rb') as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()[:32]
