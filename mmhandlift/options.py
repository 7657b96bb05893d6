"""The keywords of a call, checked before any work starts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix
from mmhandlift.inference.estimator import MIN_CONFIDENCE
from mmhandlift.skeleton import MEAN_BONE_MM

JOINT_ORDERS = ('stb', 'coco', 'mediapipe')


@dataclass(frozen=True, eq=False)
class Options:
    """What `HandInferencer.__call__` accepts.

    Attributes:
        bboxes: x1, y1, x2, y2 of each hand, which skips the finder. One list of boxes serves every
            picture and frame; a list of such lists has one for each picture or video.
        bbox_thr: Keep hands whose `bbox_score` is at least this.
        max_hands: Keep at most this many hands that were found.
        max_looks: The most passes of the pose network over one hand. With 1, a crop made from a box
            is never refined, which is faster and less accurate.
        batch_size: How many pictures share a pass through the networks.
        fps: Treat the inputs as the frames of one video at this rate.
        smooth: Smooth joints over time in video.
        mirrored: The pictures are mirror images, as from a selfie camera, so sides are swapped.
        intrinsics: fx, fy, cx, cy in pixels of the upright picture, or their 3x3 matrix. Adds
            `position` to each hand, and corrects its 3D joints for being off the camera's axis.
        bone_length: The middle finger's MCP-PIP bone in millimetres, which scales all 3D results.
        angles: Add `angles` to each hand.
        joint_order: 'stb', or 'coco' or 'mediapipe' for their wrist-first order.
        out_dir: Write ``predictions/`` and ``visualizations/`` there.
        pred_out_dir: Write JSON there instead.
        vis_out_dir: Write drawings there instead.
        bvh_out_dir: Write a BVH file for each hand there.
        csv: Write one table of all hands to that file.
        return_vis: Put the drawing in each result, in RGB as MMPose does.
        show: Show drawings in a window.
        show_progress: Show a progress bar.
        on_error: Called with the error of each file that cannot be read, after which the rest are
            done. By default a file in a folder or pattern gives a warning, and any other raises.
    """

    bboxes: Any = None
    bbox_thr: float = MIN_CONFIDENCE
    max_hands: int | None = None
    max_looks: int | None = None
    batch_size: int = 8
    fps: float | None = None
    smooth: bool = True
    mirrored: bool = False
    intrinsics: Any = None
    bone_length: float = MEAN_BONE_MM
    angles: bool = False
    joint_order: str = 'stb'
    out_dir: str | Path | None = None
    pred_out_dir: str | Path | None = None
    vis_out_dir: str | Path | None = None
    bvh_out_dir: str | Path | None = None
    csv: str | Path | None = None
    return_vis: bool = False
    show: bool = False
    show_progress: bool = False
    on_error: Callable[[InputError], None] | None = None

    def __post_init__(self) -> None:
        for name, kind, optional in (
            ('batch_size', Integral, False),
            ('max_hands', Integral, True),
            ('max_looks', Integral, True),
            ('bone_length', Real, False),
            ('fps', Real, True),
        ):
            value: Any = getattr(self, name)
            valid = isinstance(value, kind) and 0 < float(value) < math.inf
            if not valid and not (optional and value is None):
                whole = 'whole ' if kind is Integral else ''
                raise InputError(f'{name} is {value!r}; give a {whole}number above zero')
        if not (isinstance(self.bbox_thr, Real) and 0 <= self.bbox_thr <= 1):
            raise InputError(f'bbox_thr is {self.bbox_thr!r}; give a number from 0 to 1')
        if self.joint_order not in JOINT_ORDERS:
            raise InputError(f'joint_order is {self.joint_order!r}; give one of {JOINT_ORDERS}')
        if self.csv and Path(self.csv).suffix.lower() != '.csv':
            raise InputError(f'{self.csv}: the name of the table must end in .csv')
        _ = self.camera

    @cached_property
    def camera(self) -> np.ndarray | None:
        """`intrinsics` as a matrix."""
        if self.intrinsics is None:
            return None
        matrix = _numbers(self.intrinsics)
        if matrix is not None and matrix.shape == (4,):
            matrix = camera_matrix(*matrix)
        if (
            matrix is None
            or matrix.shape != (3, 3)
            or not (matrix[0, 0] > 0 and matrix[1, 1] > 0 and matrix[1, 0] == 0)
            or matrix[2].tolist() != [0, 0, 1]
        ):
            raise InputError(
                'intrinsics must be (fx, fy, cx, cy) or [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], '
                'with fx and fy above zero'
            )
        return matrix

    @property
    def json_dir(self) -> Path | None:
        """Where JSON goes."""
        return self._folder(self.pred_out_dir, 'predictions')

    @property
    def drawing_dir(self) -> Path | None:
        """Where drawings go."""
        return self._folder(self.vis_out_dir, 'visualizations')

    def _folder(self, own: str | Path | None, name: str) -> Path | None:
        # As in MMPose, an empty string turns off one half of `out_dir`.
        if own is None and self.out_dir:
            return Path(self.out_dir) / name
        return Path(own) if own else None

    def boxes_for(self, count: int) -> list[np.ndarray | None]:
        """The ``(N, 4)`` boxes of each of `count` sources, or None where the finder is to run."""
        if self.bboxes is None:
            return [None] * count
        shared = _as_boxes(self.bboxes)
        if shared is not None:
            return [shared] * count
        nested = isinstance(self.bboxes, list | tuple | np.ndarray)
        each = [_as_boxes(boxes) for boxes in self.bboxes] if nested else []
        if not each or any(boxes is None for boxes in each):
            raise InputError('bboxes: each box must be four finite numbers: x1, y1, x2, y2')
        if len(each) != count:
            raise InputError(f'bboxes has {len(each)} lists of boxes for {count} inputs')
        return each


def _numbers(value: Any) -> np.ndarray | None:
    try:
        array = np.array(value, dtype=np.float64)
    except TypeError, ValueError:
        return None
    return array if np.isfinite(array).all() else None


def _as_boxes(value: Any) -> np.ndarray | None:
    """One box, several or none as ``(N, 4)``; None for anything else."""
    array = _numbers(value)
    if array is None or not (array.shape in ((0,), (4,)) or array.shape[1:] == (4,)):
        return None
    boxes = array.reshape(-1, 4)
    for box in boxes[(boxes[:, 2:] <= boxes[:, :2]).any(axis=1)]:
        raise InputError(f'bboxes: {box.tolist()} is empty or inverted; give x1, y1, x2, y2')
    return boxes
