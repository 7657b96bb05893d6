"""Exported graphs kept on disk, so that a second run loads neither PyTorch nor MMPose."""

import hashlib
import os
from contextlib import suppress

from mmhandlift import __version__
from mmhandlift.config import read_config
from mmhandlift.files import cache_dir, store_in_cache
from mmhandlift.inference.network import ModelFiles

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

    from mmhandlift.deploy.export import export

    graph = export(files)
    store_in_cache(path, lambda partial: partial.write_bytes(graph))
    # Another process may be removing the same files.
    with suppress(OSError):
        by_use = sorted(path.parent.glob('[!.]*.onnx'), key=lambda each: each.stat().st_mtime)
        for old in by_use[:-MAX_GRAPHS]:
            old.unlink()
    return graph


def _key(files: ModelFiles) -> str:
    assert files.weights, 'an exported graph is run as it is'
    model = files.model and read_config(files.model, with_imports=False).to_dict()['model']
    with files.weights.open('rb') as file:
        weights = hashlib.file_digest(file, 'sha256').hexdigest()
    return hashlib.sha256(f'{__version__} {files.kind} {model} {weights}'.encode()).hexdigest()[:32]
