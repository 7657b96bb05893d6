"""What every model of a cropped hand shares. N is the batch, J the joints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.structures import PixelData
from mmpose.models import TopdownPoseEstimator
from mmpose.structures import PoseDataSample
from torch import Tensor

from mmhandlift.crop import Crop
from mmhandlift.errors import InputError
from mmhandlift.models.estimate import Estimate
from mmhandlift.models.pictures import has_no_box, predict_in_pictures
from mmhandlift.models.samples import instances_3d, to_numpy


class HandModel(TopdownPoseEstimator):
    """A top-down model that also gives 3D joints and handedness. Subclasses give `infer`.

    Args:
        upright: Whether it is trained on crops turned so that the hand points up.
        virtual_camera: Whether it is trained on crops that are aimed at the hand.
        test_cfg: ``true_side=True`` gives the 3D joints for a labelled hand's true side, as the
            paper does. ``flip_test=True`` averages each crop's result with its mirror image's.
            ``output_heatmaps=True`` keeps the heatmaps. `predict_in_pictures` has two more.
        **kwargs: ``backbone``, ``neck`` and ``head``, as for ``TopdownPoseEstimator``.

    Attributes:
        finds_hands: Whether a box that is the whole picture is searched for hands, as opposed to
            being taken for one.
        tells_side: Whether it predicts handedness. If not, the probability is always a half.
        udp: Whether a ``TopdownAffine`` for it needs ``use_udp=True``.
    """

    input_size: int
    finds_hands = True
    tells_side = True
    udp = False

    def __init__(self, upright: bool = False, virtual_camera: bool = False, **kwargs: Any) -> None:
        kwargs.setdefault('data_preprocessor', dict(type='CropPreprocessor'))
        super().__init__(**kwargs)
        self.upright, self.virtual_camera = upright, virtual_camera

    def infer(self, inputs: Tensor) -> Estimate:
        """Run once on normalised crops."""
        raise NotImplementedError

    def heatmaps(self, inputs: Tensor) -> Tensor | None:
        """The (N, J, H, W) heatmaps of normalised crops, if it has any."""
        return None

    def normalise(self, crops: Tensor) -> Tensor:
        """Turn (N, size, size, 3) BGR bytes into the network's input."""
        batch = dict(inputs=crops.permute(0, 3, 1, 2), data_samples=[])
        return self.data_preprocessor(batch)['inputs']

    def estimate(self, crops: Tensor) -> Estimate:
        """Run on (N, size, size, 3) BGR bytes. This is the graph that is exported."""
        return self._infer_as_configured(self.normalise(crops))

    def predict(
        self, inputs: Tensor, data_samples: Sequence[PoseDataSample]
    ) -> Sequence[PoseDataSample]:
        """Add ``pred_instances`` to each sample, in its picture's pixels and its camera's frame.

        It has MMPose's fields, ``keypoints_3d`` (mm, for an average hand), ``hand_side`` (1 for a
        right hand) and ``hand_side_scores``. A sample from a dataset is read once, in its crop. One
        from MMPose's inference functions brings its picture, and is read as `HandInferencer` would.
        """
        for sample in data_samples:
            if 'crop' not in sample:
                sample.set_metainfo(dict(crop=self._affine_crop(sample)))
        if 'picture' in data_samples[0]:
            return predict_in_pictures(self, data_samples)
        if self.finds_hands and has_no_box(data_samples[0]):
            raise InputError(
                'To find hands in a whole picture, the test pipeline must begin with LoadPicture '
                'and end with PackHandInputs.'
            )
        self.check_crops(data_samples)
        rows = zip(*map(to_numpy, self._infer_as_configured(inputs)), strict=True)
        for sample, row in zip(data_samples, rows, strict=True):
            self._attach(sample, Estimate(*row))
        if self.test_cfg.get('output_heatmaps') and (maps := self.heatmaps(inputs)) is not None:
            for sample, heatmaps in zip(data_samples, maps, strict=True):
                sample.pred_fields = PixelData(heatmaps=heatmaps)
        return data_samples

    def check_crops(self, samples: Sequence[PoseDataSample]) -> None:
        """Raise unless the samples were cropped as the model expects."""
        for sample in samples:
            check_size(sample.input_size, self.input_size)
            known = np.isfinite(sample.get('intrinsics', np.nan)).all()
            aimed = 'crop' in sample and sample.crop.intrinsics is not None
            if known and aimed != self.virtual_camera:
                raise InputError(
                    'The model and every CropHand must agree on virtual_camera. Set it on the '
                    'model alone and, outside a runner, call `fit_pipelines` on the dataset.'
                )

    def _infer_as_configured(self, inputs: Tensor) -> Estimate:
        estimate = self.infer(inputs)
        if not self.test_cfg.get('flip_test'):
            return estimate
        return estimate.with_mirror_image(self.infer(torch.flip(inputs, [3])), self.input_size)

    def _attach(self, sample: PoseDataSample, estimate: Any) -> None:
        side = int(estimate.right > 0.5) ^ sample.crop.mirrored
        is_told = self.test_cfg.get('true_side') or not self.tells_side
        told = sample.gt_instances.get('hand_side', [-1])[0] if is_told else -1
        found = instances_3d(
            sample, estimate.mirror_joints if told == 1 - side else estimate.joints
        )
        found.keypoints = sample.crop.to_picture(estimate.keypoints[None], self.input_size)
        found.keypoint_scores = found.keypoints_visible = estimate.scores[None]
        found.bboxes = sample.gt_instances.bboxes
        found.bbox_scores = sample.gt_instances.bbox_scores
        if self.tells_side:
            found.presence = estimate.presence[None]
            found.hand_side = np.array([side])
            found.hand_side_scores = np.array([max(estimate.right, 1 - estimate.right)])
        sample.pred_instances = found

    def _affine_crop(self, sample: PoseDataSample) -> Crop:
        """The square that ``TopdownAffine`` cut. UDP puts its edges on pixels' centres."""
        pixel = float(sample.input_scale[0]) / (self.input_size - self.udp)
        x, y = (sample.input_center - (0 if self.udp else pixel / 2)).tolist()
        return Crop(x, y, pixel * self.input_size)


def check_size(crop_size: Sequence[int], input_size: int) -> None:
    """Raise unless a crop's width and height are the model's."""
    if tuple(crop_size) != (input_size, input_size):
        raise InputError(
            f'The pipeline cuts crops of {crop_size[0]} x {crop_size[1]} pixels, but the model '
            f"takes {input_size} x {input_size}. A CropHand with no size follows the model's."
        )
