"""Hands as the plain dicts that users get."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mmhandlift.inference.hand import Hand
from mmhandlift.kinematics.angles import joint_angles
from mmhandlift.kinematics.position import palm_position
from mmhandlift.kinematics.smoothing import OneEuro
from mmhandlift.skeleton import JOINT_NAMES, SIDES, WRIST_LAYOUTS, to_layout

Result = dict[str, Any]

# Far finer than any model, and it halves the size of the files.
_DECIMALS = 4
_LAYOUT = 'coco'


@dataclass(frozen=True, eq=False)
class Report:
    """One hand in one picture, as it is reported.

    Attributes:
        hand: What the networks saw.
        fields: The user's dict, in STB order.
    """

    hand: Hand
    fields: Result

    def as_dict(self, joint_order: str = 'stb') -> Result:
        """The user's dict. `position`, which only `intrinsics` add, may be None."""
        return reorder(self.fields, joint_order)


class Reporter:
    """Smooths and fits the sightings of one track, or the one sighting of a still hand."""

    def __init__(
        self,
        *,
        bone_length: float,
        intrinsics: np.ndarray | None,
        mirrored: bool,
        angles: bool,
        smooth: bool,
    ) -> None:
        self._bone_length, self._intrinsics, self._mirrored = bone_length, intrinsics, mirrored
        self._angles, self._smooth = angles, smooth
        self._smooth_2d = OneEuro()

    def report(self, hand: Hand, image_size: tuple[int, int], time_s: float | None) -> Report:
        """Take the next sighting, in a picture of this width and height. A still has no time."""
        if self._smooth and time_s is not None:
            keypoints_px = self._smooth_2d(hand.keypoints_px, time_s, hand.size_px)
            hand = replace(hand, keypoints_px=keypoints_px)
        joints_mm = hand.joints * self._bone_length
        box = hand.given_box
        if box is None:
            box = np.clip(hand.box, 0, tuple(image_size) * 2).round(_DECIMALS)
        result = {
            'keypoints': _plain(hand.keypoints_px),
            'keypoint_scores': _plain(hand.scores),
            'keypoints_3d': _plain(joints_mm),
            'hand_side': SIDES[hand.is_right != bool(self._mirrored)],
            'hand_side_score': _plain(max(hand.p_right, 1 - hand.p_right)),
            'bbox': box.tolist(),
            'bbox_score': _plain(hand.confidence if hand.given_box is None else hand.detector_score),
        }
        if hand.track_id is not None:
            result['track_id'] = hand.track_id
        if self._intrinsics is not None:
            position_mm = palm_position(hand.keypoints_px, joints_mm, self._intrinsics, hand.scores)
            result['position'] = _plain(position_mm)
        if self._angles:
            angles = joint_angles(joints_mm, hand.is_right)
            result['angles'] = {name: round(angle, _DECIMALS) for name, angle in angles.items()}
        return Report(hand, result)


def describe(hand: Hand, image: np.ndarray, options: Any) -> Result:
    """A hand in STB order."""
    reporter = Reporter(
        bone_length=options.bone_length,
        intrinsics=options.camera,
        mirrored=options.mirrored,
        angles=options.angles,
        smooth=False,
    )
    return reporter.report(hand, (image.shape[1], image.shape[0]), None).as_dict()


def reorder(result: Result, joint_order: str) -> Result:
    """Put a result's joints in another order. The wrist takes the palm's score."""
    if joint_order == 'stb':
        return result
    return result | {
        'keypoints': _plain(to_layout(np.array(result['keypoints']), _LAYOUT)),
        'keypoint_scores': [result['keypoint_scores'][joint] for joint in WRIST_LAYOUTS[_LAYOUT]],
        'keypoints_3d': _plain(to_layout(np.array(result['keypoints_3d']), _LAYOUT)),
    }


def joint_names(joint_order: str) -> tuple[str, ...]:
    """The joints' names in that order."""
    if joint_order == 'stb':
        return JOINT_NAMES
    return ('wrist', *(JOINT_NAMES[joint] for joint in WRIST_LAYOUTS[_LAYOUT][1:]))


def _plain(values: Any) -> Any:
    return np.asarray(values, dtype=np.float64).round(_DECIMALS).tolist()
