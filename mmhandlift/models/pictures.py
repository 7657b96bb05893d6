"""Hands in the uncut pictures that ``MMPoseInferencer`` and ``inference_topdown`` bring.

MMPose cuts one unturned crop for each box, and has no detector for our datasets. Here a model goes
through the same detector and the same passes as it does in `HandInferencer`.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch
from mmengine.structures import InstanceData, PixelData
from mmpose.structures import PoseDataSample

from mmhandlift.errors import InputError
from mmhandlift.geometry import invert
from mmhandlift.inference.detector import ROI, NetworkDetector
from mmhandlift.inference.estimator import MIN_CONFIDENCE, TopDownEstimator
from mmhandlift.inference.hand import Hand
from mmhandlift.inference.network import ModelFiles, Network
from mmhandlift.inference.runtimes import open_network
from mmhandlift.models.samples import to_numpy
from mmhandlift.skeleton import MEAN_BONE_MM, NUM_JOINTS, SIDES

if TYPE_CHECKING:
    from mmhandlift.models.hand_model import HandModel

# The edge of the heatmaps that cover a sample's box, which may hold several hands.
_HEATMAP_PX = 512


def predict_in_pictures(
    model: HandModel, samples: Sequence[PoseDataSample]
) -> Sequence[PoseDataSample]:
    """Give each sample the hand in its box or, if the box is the whole picture, all that are found.

    In the model's ``test_cfg``, ``bbox_thr`` is the least score of a hand that is found, and
    ``hand_side`` says that every hand is ``'left'`` or ``'right'``.
    """
    told = model.test_cfg.get('hand_side')
    if told not in (None, *SIDES):
        raise InputError(f"test_cfg.hand_side is 'left' or 'right', not {told!r}.")
    pose = Network(
        lambda crops: list(map(to_numpy, model.estimate(torch.from_numpy(crops)))),
        model.input_size,
        model.upright,
    )
    estimator = TopDownEstimator(pose, _detect, model.test_cfg.get('bbox_thr', MIN_CONFIDENCE))
    for sample in samples:
        picture, given = sample.pop('picture'), sample.gt_instances
        if model.finds_hands and has_no_box(sample):
            [hands] = estimator.find([picture])
            boxes = np.reshape([hand.box for hand in hands], (-1, 4))
            boxes = boxes.clip(0, picture.shape[1::-1] * 2)
            scores = np.array([hand.confidence for hand in hands])
        else:
            [hands] = estimator.given([picture], [given.bboxes])
            boxes, scores = given.bboxes, given.bbox_scores
        if told:
            hands = [hand.with_handedness(SIDES.index(told)) for hand in hands]
        sample.pred_instances = _instances(hands, boxes, scores)
        if hands and model.test_cfg.get('output_heatmaps'):
            _add_heatmaps(sample, model, estimator, picture, hands)
    return samples


def has_no_box(sample: PoseDataSample) -> bool:
    """Whether MMPose has made the whole of an unlabelled picture its box.

    For a photograph that is stored on its side, that box has width and height swapped.
    """
    if 'keypoints' in sample.gt_instances:
        return False
    [[x1, y1, *size]] = sample.gt_instances.bboxes.tolist()
    return x1 == y1 == 0 and sorted(size) == sorted(sample.ori_shape)


@cache
def _bundled_detector() -> NetworkDetector:
    return NetworkDetector(open_network(ModelFiles.of('finder', None, None)))


def _detect(
    images: Sequence[np.ndarray], min_score: float, view: int | None = None
) -> list[list[ROI]]:
    return _bundled_detector()(images, min_score, view)


def _instances(hands: list[Hand], boxes: np.ndarray, box_scores: np.ndarray) -> InstanceData:
    scores = np.reshape([hand.scores for hand in hands], (-1, NUM_JOINTS))
    p_right = np.array([hand.p_right for hand in hands], float)
    return InstanceData(
        keypoints=np.reshape([hand.keypoints_px for hand in hands], (-1, NUM_JOINTS, 2)),
        keypoint_scores=scores,
        keypoints_visible=scores,
        keypoints_3d=MEAN_BONE_MM * np.reshape([h.joints for h in hands], (-1, NUM_JOINTS, 3)),
        hand_side=(p_right > 0.5).astype(int),
        hand_side_scores=np.maximum(p_right, 1 - p_right),
        bboxes=boxes,
        bbox_scores=box_scores,
    )


def _add_heatmaps(
    sample: PoseDataSample,
    model: HandModel,
    estimator: TopDownEstimator,
    picture: np.ndarray,
    hands: list[Hand],
) -> None:
    """Lay each hand's maps, which may be turned, over the square in which MMPose draws them."""
    crops, size = list(map(estimator.crop_for, hands)), model.input_size
    cuts = torch.from_numpy(np.stack([crop.cut(picture, size) for crop in crops]))
    if (maps := model.heatmaps(model.normalise(cuts))) is None:
        return
    cell_px, square = size / maps.shape[3], sample.crop.matrix(_HEATMAP_PX)
    laid = [
        cv2.warpPerspective(
            np.ascontiguousarray(each.transpose(1, 2, 0)),
            square @ invert(crop.matrix(size)) * (cell_px, cell_px, 1),
            (_HEATMAP_PX, _HEATMAP_PX),
        )
        for crop, each in zip(crops, to_numpy(maps), strict=True)
    ]
    sample.pred_fields = PixelData(heatmaps=np.max(laid, axis=0).transpose(2, 0, 1))
