"""The keywords of `HandInferencer`, of its call and of its tracker, checked before any work."""

import inspect
import math
import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, TypedDict, cast, get_args

import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix
from mmhandlift.inference.estimator import MIN_CONFIDENCE
from mmhandlift.skeleton import JOINT_ORDERS, MEAN_BONE_MM

type Place = str | os.PathLike[str] | None


class TrackerOptions(TypedDict, total=False):
    """What decides the hands.

    Attributes:
        bboxes: x1, y1, x2, y2 and an optional score for each hand, which skips the detector. One
            list of boxes serves every picture and frame; a list of such lists has one for each
            picture or video.
        bbox_thr: A new hand needs at least this `bbox_score`.
        max_hands: Keep at most this many hands that were found.
        max_looks: The most passes of the pose network over one hand. With 1, a crop is never
            refined, which is faster and less accurate.
        color: The order of the channels in arrays.
        smooth: Smooth joints over time in video.
        mirrored: The pictures are mirror images, as from a selfie camera, so sides are swapped.
        intrinsics: fx, fy, cx, cy in pixels of the upright picture, or their 3x3 matrix. Adds
            `position` to each hand, and corrects its 3D joints for being off the camera's axis.
        bone_length: The middle finger's MCP-PIP bone in millimetres, which scales all 3D results.
        angles: Add `angles` to each hand.
        joint_order: 'stb', or 'coco' or 'mediapipe' for their wrist-first order.
    """

    bboxes: Any
    bbox_thr: float
    max_hands: int | None
    max_looks: int | None
    color: Literal['bgr', 'rgb']
    smooth: bool
    mirrored: bool
    intrinsics: Any
    bone_length: float
    angles: bool
    joint_order: str


class Options(TrackerOptions, total=False):
    """What a call accepts besides.

    Attributes:
        fps: Treat the inputs as the frames of one video at this rate.
        workers: How many inputs are worked on at once, each on one core. By default all cores
            are used.
        batch_size: The most pictures that share a pass through the networks.
        out_dir: Write ``predictions/`` and ``visualizations/`` there.
        pred_out_dir: Write JSON there instead, or with '' not at all.
        vis_out_dir: The same for drawings.
        bvh_out_dir: Write a BVH file for each hand there.
        glb_out_dir: Write the hands of each input there as animated meshes.
        csv: Write one table of all hands to that file.
        coco: Write all hands to that file as COCO keypoints.
        overwrite: Let `csv` and `coco` replace a file that is not our own unchanged result.
        return_vis: Put the drawing in each result, in RGB as MMPose does.
        show: Show drawings in a window.
        kpt_thr: Draw only the joints whose score is above this.
        draw_bbox: Draw each hand's box.
        radius: The radius of a drawn joint in pixels. By default it suits the hand's size.
        thickness: The same for the width of a drawn bone.
        show_progress: Show a progress bar.
        on_error: Called with the error of each file that cannot be read, after which the rest are
            done. By default a file in a folder or pattern gives a warning, as does a missing one
            among several, and any other raises.
        on_skip: Called with each file in a folder or pattern that is neither picture nor video.
    """

    fps: float | None
    workers: int | None
    batch_size: int
    out_dir: Place
    pred_out_dir: Place
    vis_out_dir: Place
    bvh_out_dir: Place
    glb_out_dir: Place
    csv: Place
    coco: Place
    overwrite: bool
    return_vis: bool
    show: bool
    kpt_thr: float
    draw_bbox: bool
    radius: float | None
    thickness: float | None
    show_progress: bool
    on_error: Callable[[InputError], object] | None
    on_skip: Callable[[Path], object] | None


DEFAULTS: Any = {
    name: False if kind is bool else None for name, kind in Options.__annotations__.items()
} | {
    'bbox_thr': MIN_CONFIDENCE,
    'color': 'bgr',
    'smooth': True,
    'bone_length': MEAN_BONE_MM,
    'joint_order': 'stb',
    'batch_size': 8,
    'kpt_thr': 0.0,
}


def _rule(test: Callable[[Any], bool], wanted: str, *names: str) -> dict[str, Any]:
    return dict.fromkeys(names, (test, wanted))


_RULES = {
    **_rule(
        lambda value: isinstance(value, Integral) and int(value) > 0,
        'a whole number above zero',
        *('max_hands', 'max_looks', 'workers', 'batch_size'),
    ),
    **_rule(
        lambda value: isinstance(value, Real) and 0 < float(value) < math.inf,
        'a number above zero',
        *('bone_length', 'fps', 'radius', 'thickness'),
    ),
    **_rule(
        lambda value: isinstance(value, Real) and 0 <= float(value) <= 1,
        'a number from 0 to 1',
        *('bbox_thr', 'kpt_thr'),
    ),
    **_rule(lambda value: value in ('bgr', 'rgb'), "'bgr' or 'rgb'", 'color'),
    **_rule(lambda value: value in JOINT_ORDERS, f'one of {JOINT_ORDERS}', 'joint_order'),
}


def checked(given: Mapping[str, Any], allowed: type, base: Options = DEFAULTS) -> Options:
    """`base` with the keywords that were given, and with `intrinsics` as a matrix.

    Raises:
        InputError: A value is wrong.
        TypeError: A keyword is not one of `allowed`.
    """
    options = {**base, **given}
    for name, value in given.items():
        if name not in allowed.__annotations__:
            raise TypeError(f'got an unexpected keyword argument {name!r}')
        if value is None and DEFAULTS[name] is None:
            continue
        if name in _RULES and not _RULES[name][0](value):
            raise InputError(f'{name} is {value!r}; give {_RULES[name][1]}')
        if name == 'intrinsics':
            options[name] = _camera(value)
    return cast(Options, options)


def spelled_out[F: Callable[..., Any]](function: F) -> F:
    """List the keywords behind ``**options`` in the signature that `help` and notebooks show."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    [allowed] = get_args(rest.annotation)
    keywords = [
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=DEFAULTS[name], annotation=kind)
        for name, kind in allowed.__annotations__.items()
    ]
    function.__dict__['__signature__'] = signature.replace(parameters=own + keywords)
    return function


def boxes_for(bboxes: Any, count: int) -> list[np.ndarray | None]:
    """The ``(N, 5)`` boxes and scores of each of `count` sources, or None for the detector."""
    if bboxes is None:
        return [None] * count
    if (shared := _as_boxes(bboxes)) is not None:
        return [shared] * count
    each = list(map(_as_boxes, bboxes)) if isinstance(bboxes, list | tuple | np.ndarray) else []
    if not each or any(boxes is None for boxes in each):
        raise InputError(
            'bboxes: each box must be four finite numbers, x1, y1, x2, y2, and may add a score'
        )
    if len(each) != count:
        raise InputError(f'bboxes has {len(each)} lists of boxes for {count} inputs')
    return each


def _as_boxes(value: Any) -> np.ndarray | None:
    """One box, several or none as ``(N, 5)``; None for anything else."""
    array = _numbers(value)
    if array.shape == (0,):
        array = np.empty((0, 4))
    if array.ndim not in (1, 2) or array.shape[-1] not in (4, 5):
        return None
    boxes = np.ones((len(np.atleast_2d(array)), 5))
    boxes[:, : array.shape[-1]] = array
    for x1, y1, x2, y2, score in boxes.tolist():
        if x2 <= x1 or y2 <= y1:
            raise InputError(
                f'bboxes: {[x1, y1, x2, y2]} is empty or inverted; give x1, y1, x2, y2'
            )
        if not 0 <= score <= 1:
            raise InputError(f'bboxes: the fifth number is a score from 0 to 1, and one is {score}')
    return boxes


def _camera(intrinsics: Any) -> np.ndarray:
    matrix = _numbers(intrinsics)
    if matrix.shape == (4,):
        matrix = camera_matrix(*matrix)
    if (
        matrix.shape != (3, 3)
        or not (matrix[0, 0] > 0 and matrix[1, 1] > 0 and matrix[1, 0] == 0)
        or matrix[2].tolist() != [0, 0, 1]
    ):
        raise InputError(
            'intrinsics must be (fx, fy, cx, cy) or [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], '
            'with fx and fy above zero'
        )
    return matrix


def _numbers(value: Any) -> np.ndarray:
    """An array of finite numbers, or else one with no dimensions."""
    try:
        array = np.array(value, dtype=np.float64)
    except TypeError, ValueError:
        return np.zeros(())
    return array if np.isfinite(array).all() else np.zeros(())
