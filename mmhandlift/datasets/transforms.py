"""The steps from a dataset's sample to a pose network's input."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmpose.datasets.transforms import GenerateTarget, PackPoseInputs
from mmpose.registry import TRANSFORMS

from mmhandlift.crop import Crop, Framing, box_gaps
from mmhandlift.datasets.base import UNKNOWN
from mmhandlift.datasets.stock_steps import affine_turn, follow_flip, other_side
from mmhandlift.media.pictures import read_picture
from mmhandlift.skeleton import NUM_JOINTS

Sample = dict[str, Any]
# The share of misses that fall on a small part of a hand.
_FRAGMENTS = 0.2
_PAPER_SIZE = 256


def sample_rng() -> np.random.Generator:
    """A generator that follows NumPy's global seed, which is what data loaders set."""
    return np.random.default_rng(np.random.randint(2**31))


@TRANSFORMS.register_module()
class LoadPicture(BaseTransform):
    """Read ``img_path`` as inference would, unless the sample has its ``img`` already."""

    def transform(self, results: Sample) -> Sample:
        if 'img' not in results:
            results['img'] = read_picture(results['img_path'])
        results['ori_shape'] = results['img_shape'] = results['img'].shape[:2]
        if 'bbox' in results and 'keypoints' not in results:  # as MMPose's inferencers have it
            results['picture'] = results['img']  # in which our models choose their own crops
        return results


@TRANSFORMS.register_module()
class CropHand(BaseTransform):
    """Cut out the hand, and move its 2D joints, 3D joints and side along with the pixels.

    It keeps a ``crop`` that the sample brings. Otherwise it goes round the labelled joints or, for
    a sample with none, round ``bbox``. The original labels stay as they are, for scoring.

    Args:
        size: The edge of the result, in pixels. The default is the model's.
        framing: Arguments of `Framing`. The default is the paper's crop with no augmentation.
        miss: The share of crops that hold no hand, or only a finger's end, if the picture has room.
        virtual_camera: Aim the crop, where the sample's camera is known. The default is as the
            model has it. `fit_pipelines` sets both defaults; until then they are the paper's.
    """

    def __init__(
        self,
        size: int | None = None,
        framing: Mapping[str, Any] | None = None,
        miss: float = 0.0,
        virtual_camera: bool | None = None,
    ) -> None:
        self.size, self.framing, self.miss = size, Framing(**framing or {}), miss
        self.virtual_camera = virtual_camera

    def transform(self, results: Sample) -> Sample:
        follow_flip(results)
        crop, size = results.get('crop') or self._choose(results), self.size or _PAPER_SIZE
        if self.virtual_camera:
            crop = crop.aimed(results.get('intrinsics'))
        if 'keypoints' in results:
            results['transformed_keypoints'] = crop.to_crop(results['keypoints'], size).astype('f4')
            _add_crop_labels(results, crop)
        if 'img' in results:
            results['img'] = crop.cut(results['img'], size)
        results.update(
            crop=crop,
            input_size=(size, size),
            # MMPose's centre is half a crop pixel past ours.
            input_center=np.array([crop.x, crop.y]) + crop.size / size / 2,
            input_scale=np.array([crop.size, crop.size]),
        )
        return results

    def _choose(self, results: Sample) -> Crop:
        if 'keypoints' not in results:
            return Crop.around_box(results['bbox'][0])
        rng = sample_rng()
        keypoints_px, visible = results['keypoints'][0], results['keypoints_visible'][0] > 0
        if rng.random() < self.miss and 'img' in results:
            fragment = visible.all() and rng.random() < _FRAGMENTS
            crop = _on_finger(keypoints_px, rng) if fragment else _off_hands(results, rng)
            if crop:
                results.update(no_hand())
                angle = rng.uniform(-math.pi, math.pi) * rng.integers(2)
                return replace(crop, angle=angle, mirrored=bool(rng.integers(2)))
        return self.framing(keypoints_px, visible, rng)


def _add_crop_labels(results: Sample, crop: Crop) -> None:
    side = results['hand_side']
    results.update(
        joints_crop_mm=results['joints_cam_mm'] @ crop.axes.T,
        crop_side=other_side(side) if crop.mirrored else side,
        has_hand=results['keypoints_visible'].max(axis=1),
    )


def _follow_affine(results: Sample) -> None:
    """Give a sample that ``TopdownAffine`` has cut the labels that `CropHand` would have."""
    if 'input_size' in results and 'hand_side' in results and 'crop_side' not in results:
        follow_flip(results)
        results.pop('crop', None)  # one that the sample brought has gone unused
        results['transformed_keypoints'] = results['transformed_keypoints'].astype('f4')
        _add_crop_labels(results, affine_turn(results))


def no_hand() -> Sample:
    """The labels of a crop that holds no hand."""
    return dict(
        keypoints=np.zeros((1, NUM_JOINTS, 2), np.float32),
        keypoints_visible=np.zeros((1, NUM_JOINTS), np.float32),
        joints_cam_mm=np.full((1, NUM_JOINTS, 3), np.nan, np.float32),
        hand_side=np.array([UNKNOWN]),
    )


def _on_finger(keypoints_px: np.ndarray, rng: np.random.Generator) -> Crop:
    """A crop of a joint or a fingertip, which enlarged can look like a small fist."""
    x, y = keypoints_px[rng.integers(1, NUM_JOINTS)]
    return Crop(x, y, max(np.ptp(keypoints_px, axis=0).max() * rng.uniform(0.2, 0.45), 1))


def _off_hands(results: Sample, rng: np.random.Generator, tries: int = 8) -> Crop | None:
    """A crop whose middle is clear of every hand. A hand may still show at its edge."""
    height, width = results['ori_shape']
    boxes = results['picture_boxes']
    for _ in range(tries):
        side = min(width, height) * (0.08 + 0.82 * rng.random() ** 2)
        centre = rng.uniform(0.3 * side, (width - 0.3 * side, height - 0.3 * side))
        if (box_gaps(boxes, np.tile(centre, 2)) > 0.3 * side).all():
            return Crop(centre[0], centre[1], side)
    return None


@TRANSFORMS.register_module()
class GenerateHandTarget(GenerateTarget):
    """The lifter's targets and, once `fit_pipelines` has given it their codec, the 2D head's.

    It may follow `CropHand` or MMPose's ``TopdownAffine``.
    """

    def __init__(self) -> None:
        super().__init__([dict(type='mmpose.ViewpointInvariantPose')])

    def transform(self, results: Sample) -> Sample:
        _follow_affine(results)
        return super().transform(results)


@TRANSFORMS.register_module()
class PackHandInputs(PackPoseInputs):
    """MMPose's packing, with our labels. A sample with no picture gets an empty one."""

    _INSTANCES: ClassVar = dict(
        PackPoseInputs.instance_mapping_table, joints_cam_mm='joints_cam_mm', hand_side='hand_side'
    )
    _LABELS: ClassVar = dict(
        transformed_keypoints='keypoints',
        keypoints_visible='keypoints_visible',
        crop_side='hand_side',
        has_hand='has_hand',
    )

    def __init__(self) -> None:
        super().__init__()
        self.meta_keys: tuple[str, ...] = (*self.meta_keys, 'crop', 'intrinsics', 'position')

    def transform(self, results: Sample) -> Sample:
        _follow_affine(results)
        if isinstance(weights := results.get('keypoint_weights'), list) and len(weights) == 1:
            [results['keypoint_weights']] = weights  # a list of codecs has added an axis
        results.setdefault('img', np.empty((0, 0, 3), np.uint8))
        results['instance_mapping_table'] = self._INSTANCES
        if 'keypoints' in results:
            results['label_mapping_table'] = self._LABELS | results.get('label_mapping_table', {})
        packed = super().transform(results)
        if 'picture' in results:
            packed['data_samples'].picture = results['picture']
        return packed


@TRANSFORMS.register_module()
class PackLifterInputs(PackHandInputs):
    """Packs a sample for MMPose's ``PoseLifter``, whose input is the crop's (21, 2) joints."""

    def transform(self, results: Sample) -> Sample:
        keypoints = torch.from_numpy(results['transformed_keypoints'][0])
        return super().transform(results) | dict(inputs=keypoints)
