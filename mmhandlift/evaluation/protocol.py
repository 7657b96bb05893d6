"""Scores as Zimmermann and Brox define them, which the paper follows.

Errors are (N, J) distances with NaN where a joint is not scored. Each figure is worked out for each
joint and then averaged over the joints that have any sample.
"""

import numpy as np

THRESHOLDS_2D_PX = np.linspace(0, 30, 20)
THRESHOLDS_3D_MM = np.linspace(0, 50, 20)
#: What is published as "20-50 mm" keeps the thresholds above 20, so it starts at 21.05.
UPPER_THRESHOLDS_3D_MM = THRESHOLDS_3D_MM[THRESHOLDS_3D_MM > 20]


def mean_error(errors: np.ndarray) -> float:
    return float(np.nanmean(_scored(errors), axis=0).mean())


def median_error(errors: np.ndarray) -> float:
    return float(np.nanmedian(_scored(errors), axis=0).mean())


def pck_curve(errors: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The share of joints within each threshold, the threshold itself included."""
    errors = _scored(errors)
    counts = (~np.isnan(errors)).sum(axis=0)
    return np.array([((errors <= limit).sum(axis=0) / counts).mean() for limit in thresholds])


def auc(errors: np.ndarray, thresholds: np.ndarray) -> float:
    """The area under the PCK curve by the trapezoid rule, as a share of a perfect model's."""
    curve = pck_curve(errors, thresholds)
    return float(np.average((curve[1:] + curve[:-1]) / 2, weights=np.diff(thresholds)))


def _scored(errors: np.ndarray) -> np.ndarray:
    return errors[:, ~np.isnan(errors).all(axis=0)]
