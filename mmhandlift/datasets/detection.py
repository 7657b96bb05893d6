"""Whole pictures with each hand's upright crop, for `HandDetector`."""

import math

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.datasets.transforms import PackPoseInputs
from mmpose.registry import TRANSFORMS

from mmhandlift.crop import Crop, joint_boxes, upright_angle
from mmhandlift.datasets.base import data_path
from mmhandlift.datasets.transforms import Sample, sample_rng
from mmhandlift.geometry import in_picture
from mmhandlift.skeleton import MIDDLE_MCP, PALM
from mmhandlift.synth.chance import log_uniform, pick
from mmhandlift.synth.library import Library, read_background

# A hand with fewer joints in view, or with a smaller crop, is ignored.
_MIN_JOINTS, _MIN_CROP_PX = 8, 15.0


@TRANSFORMS.register_module()
class CropForDetector(BaseTransform):
    """Cut a square from a picture, and give its ``hands`` and its ``ignored`` boxes.

    A row of ``hands`` is a crop's x, y, side and angle, and the x and y at which it is marked.

    Args:
        size: The side of the square.
        augment: Zoom, shift, turn and mirror at random. Otherwise it takes the whole picture.
        backgrounds: A folder of pictures with no hands, to show round a picture that is shrunk.
    """

    def __init__(self, size: int, augment: bool = False, backgrounds: str | None = None) -> None:
        self.size, self.augment = size, augment
        folder = data_path(backgrounds) if backgrounds else None
        self.backgrounds = Library.from_folders(None, folder, None, None).backgrounds

    def transform(self, results: Sample) -> Sample:
        rng, image = sample_rng(), results['img']
        height, width = image.shape[:2]
        crop = Crop((width - 1) / 2, (height - 1) / 2, max(width, height))
        if self.augment:
            crop = self._choose(rng, crop, results)
        cut = crop.cut(image, self.size)
        if self.augment and self.backgrounds and rng.random() < 0.7:
            covered = cv2.warpAffine(
                np.full((height, width), 255, np.uint8), crop.matrix(self.size)[:2], cut.shape[:2]
            )
            if covered.mean() < 240:
                behind = cv2.resize(read_background(pick(rng, self.backgrounds)), cut.shape[:2])
                cut = np.where(covered[..., None] == 255, cut, behind)
        corners = results['ignored_boxes'][:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
        hands, ignored = [], list(joint_boxes(crop.to_crop(corners, self.size), np.array(True)))
        for keypoints_px in results['picture_keypoints']:
            points = crop.to_crop(keypoints_px, self.size)
            seen = in_picture(keypoints_px, width, height) & in_picture(points, *cut.shape[:2])
            own = Crop.around_joints(points, angle=upright_angle(points))
            if seen.sum() < _MIN_JOINTS or own.size < _MIN_CROP_PX:
                ignored.append(joint_boxes(points, np.array(True)))
                continue
            # The mark slides from the palm to the joints in view as the palm leaves the picture.
            mark = points[[PALM, MIDDLE_MCP]].mean(axis=0)
            if not seen[[PALM, MIDDLE_MCP]].all():
                nearest = np.argsort(np.linalg.norm(points[seen] - mark, axis=1))[:4]
                mark = points[seen][nearest].mean(axis=0)
            hands.append((own.x, own.y, own.size, own.angle, *mark))
        # A cell that touches an ignored box is ignored.
        grown = np.array(ignored).reshape(-1, 4) + np.array([-6, -6, 6, 6])
        return results | dict(
            img=cut,
            hands=np.array(hands, np.float32).reshape(-1, 6),
            ignored=grown.astype(np.float32),
            hand_px=min((0.7 * hand[2] for hand in hands), default=self.size / 3),
        )

    def _choose(self, rng: np.random.Generator, whole: Crop, sample: Sample) -> Crop:
        angle = rng.uniform(-math.pi, math.pi) if rng.random() < 0.35 else rng.normal(0, 0.15)
        mirrored, hands = bool(rng.integers(2)), sample['picture_keypoints']
        side = whole.size * log_uniform(rng, 0.45, 1.1)
        slack = np.maximum(np.array(sample['img'].shape[1::-1]) - side, 0.2 * side) / 2
        centre = (whole.x, whole.y) + rng.uniform(-1, 1, 2) * slack
        if len(hands) and rng.random() < 0.8:
            # Most photographs are close-ups, so the hand's size is drawn rather than the zoom.
            hand = pick(rng, hands)
            side = np.ptp(hand, axis=0).max() / log_uniform(rng, 0.09, 0.75)
            side = min(max(side, 0.3 * whole.size, 60), 5 * whole.size)
            offset = rng.uniform(-0.38, 0.38, 2)
            if rng.random() < 0.15:  # the edge cuts through the hand
                offset[rng.integers(2)] = pick(rng, (-0.5, 0.5))
            centre = hand.mean(axis=0) + side * offset @ Crop(0, 0, 1, angle).axes[:2, :2]
        return Crop(centre[0], centre[1], side, angle, mirrored)


@TRANSFORMS.register_module()
class PackDetectorInputs(PackPoseInputs):
    """MMPose's packing, with what `CropForDetector` gives."""

    def __init__(self) -> None:
        super().__init__(meta_keys=('id', 'dataset_name', 'hands', 'ignored'))

    def transform(self, results: Sample) -> Sample:
        return super().transform({key: results[key] for key in ('img', *self.meta_keys)})
