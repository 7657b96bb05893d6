"""The paper's figures: PCK curves, and skeletons beside the truth. J is the number of joints."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from mmhandlift.crop import Crop, joint_boxes
from mmhandlift.evaluation import protocol
from mmhandlift.files import atomic_path
from mmhandlift.geometry import normalise, to_canonical
from mmhandlift.skeleton import BONES, FINGER_COLOURS_RGB, FINGERS

_CURVES = (
    ('2D', 'px', protocol.THRESHOLDS_2D_PX),
    ('3D', 'mm', protocol.THRESHOLDS_3D_MM),
)
_ROWS = ('True 2D', 'Predicted 2D', 'Normalised 3D', 'Canonical 3D')
_COLOURS = {
    joint: np.divide(FINGER_COLOURS_RGB[finger], 255)
    for finger, joints in FINGERS.items()
    for joint in joints
}
_CROP_PX = 256


class Example(NamedTuple):
    """One test hand. A lifter alone has no picture or 2D prediction, and missing 3D is NaN."""

    picture: np.ndarray | None
    true_px: np.ndarray
    visible: np.ndarray
    predicted_px: np.ndarray | None
    true_mm: np.ndarray
    predicted_mm: np.ndarray
    is_right: bool


def draw_pck(path: Path, errors: Mapping[tuple[str, str], Sequence[np.ndarray]]) -> None:
    """Plot a row for each set, from the ``(N, J)`` 2D and 3D errors of each run and set."""
    sources = list(dict.fromkeys(source for _, source in errors))
    runs = list(dict.fromkeys(run for run, _ in errors))
    figure = Figure((10, 3.8 * len(sources)), layout='constrained')
    grid = figure.subplots(len(sources), len(_CURVES), squeeze=False)
    for (run, source), pair in errors.items():
        row = grid[sources.index(source)]
        for plot, each, (kind, unit, thresholds) in zip(row, pair, _CURVES, strict=True):
            if np.isnan(each).all():
                continue
            limits = np.linspace(0, thresholds[-1], 61)
            label = f'{run} (AUC {protocol.auc(each, thresholds):.3f})'
            plot.plot(limits, protocol.pck_curve(each, limits), f'C{runs.index(run)}', label=label)
            plot.set(title=f'{source}, {kind}', xlabel=f'Threshold, {unit}', ylabel='PCK')
            plot.set(xlim=(0, limits[-1]), ylim=(0, 1))
            plot.grid(True)
            plot.legend()
    for plot in grid.flat:
        plot.set_visible(plot.has_data())
    _save(figure, path)


def draw_examples(path: Path, examples: Sequence[Example]) -> None:
    """A column for each hand. In 3D the truth is grey, and the unit is the reference bone."""
    figure = Figure((2.4 * len(examples) + 0.4, 2.4 * len(_ROWS)), layout='constrained')
    grid = figure.add_gridspec(len(_ROWS), len(examples))
    for row, title in enumerate(_ROWS):
        figure.text(0, 1 - (row + 0.5) / len(_ROWS), title, rotation=90, va='center')
    figure.set_layout_engine('constrained', rect=(0.02, 0, 0.98, 1))
    for column, hand in enumerate(examples):
        shown = hand.true_px[hand.visible]
        if hand.predicted_px is not None and not hand.visible.all():  # such as fingertips alone
            shown = np.vstack([shown, hand.predicted_px])
        crop = Crop.around_box(joint_boxes(shown, np.array(True)))
        true_px = np.where(hand.visible[:, None], hand.true_px, np.nan)
        for row, keypoints in enumerate((true_px, hand.predicted_px)):
            plot = figure.add_subplot(grid[row, column], aspect='equal')
            plot.set(xlim=(0, _CROP_PX), ylim=(_CROP_PX, 0), frame_on=False, xticks=[], yticks=[])
            if hand.picture is not None:
                plot.imshow(crop.cut(hand.picture, _CROP_PX)[..., ::-1])
            if keypoints is not None:
                _skeleton(plot, crop.to_crop(keypoints, _CROP_PX))
        normalised = normalise(np.array([hand.true_mm, hand.predicted_mm]))[0]
        for row, pair in enumerate((normalised, to_canonical(normalised, hand.is_right)[0]), 2):
            _in_3d(figure.add_subplot(grid[row, column], projection='3d'), *pair)
    _save(figure, path)


def _in_3d(plot: Any, true: np.ndarray, predicted: np.ndarray) -> None:
    # Matplotlib's third axis is up, and the camera's second is down.
    true, predicted = (joints[:, [0, 2, 1]] * (1, 1, -1) for joints in (true, predicted))
    _skeleton(plot, true, '0.6')
    _skeleton(plot, predicted)
    plot.set_aspect('equal', adjustable='datalim')
    plot.set(xticklabels=[], yticklabels=[], zticklabels=[])
    plot.view_init(15, -70)


def _skeleton(plot: Any, joints: np.ndarray, colour: str | None = None) -> None:
    for bone in BONES:
        ends = joints[list(bone)].T
        plot.plot(*ends, color=colour or _COLOURS[bone[1]], marker='o', markersize=2.5)


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=100)
