"""Random draws that NumPy lacks, or is slow at."""

from collections.abc import Sequence

import numpy as np


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def pick[T](rng: np.random.Generator, items: Sequence[T]) -> T:
    """One item. `Generator.choice` takes twenty times as long."""
    return items[int(rng.random() * len(items))]
