"""MATLAB files, which RHD and STB both use."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from mmhandlift.datasets.base import require_labels
from mmhandlift.errors import InputError


def read_mat(path: Path) -> dict[str, np.ndarray]:
    """The variables of a ``.mat`` file, by name."""
    require_labels(path)
    try:
        variables = loadmat(path)
    except (MatReadError, OSError, ValueError, IndexError, NotImplementedError) as error:
        raise InputError(f'{path} cannot be read as a MATLAB file: {error}') from error
    return {name: value for name, value in variables.items() if not name.startswith('__')}
