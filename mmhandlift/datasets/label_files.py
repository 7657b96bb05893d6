"""Finding and opening label files, with errors that name the file and the cause."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from mmhandlift.errors import InputError


def find_download(data_root: Path, marker: str, title: str, source: str) -> Path:
    """Find the folder that holds `marker`: `data_root` itself, or the download's own top folder."""
    folders = [data_root, *sorted(data_root.glob('*/'))]
    for folder in folders:
        if not folder.name.startswith('__MACOSX') and (folder / marker).exists():
            return folder
    cause = f'has no {marker} in it' if data_root.is_dir() else 'does not exist'
    raise InputError(
        f'{title} is missing: {data_root.absolute()} {cause}. Download it from {source} and unpack '
        'it there, or point MMHANDLIFT_DATA at the folder above it.'
    )


def require_labels(path: Path) -> None:
    """Fail if a label file is missing."""
    if not path.is_file():
        raise InputError(f'A label file is missing: {path}.')


def read_json(path: Path) -> Any:
    """The contents of a label file in any of JSON's encodings. Call it inside `naming_faults`."""
    require_labels(path)
    return json.loads(path.read_bytes())


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    """Turn what goes wrong while a label file is parsed into an `InputError` that names it."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f'{path} cannot be read as labels: it lacks {error}.') from error
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f'{path} cannot be read as labels: {error}.') from error


def read_mat(path: Path) -> dict[str, np.ndarray]:
    """The variables of a ``.mat`` file, by name."""
    require_labels(path)
    try:
        variables = loadmat(path)
    except (MatReadError, OSError, ValueError, IndexError, NotImplementedError) as error:
        raise InputError(f'{path} cannot be read as a MATLAB file: {error}') from error
    return {name: value for name, value in variables.items() if not name.startswith('__')}
