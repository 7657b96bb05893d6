"""From what the networks saw to the plain dicts that users get."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmhandlift.inference.hand import Hand
from mmhandlift.kinematics.angles import named_angles
from mmhandlift.kinematics.armature import joint_rotations
from mmhandlift.kinematics.fitter import Fitter
from mmhandlift.kinematics.forward import Pose
from mmhandlift.skeleton import PALM, SIDES, WRIST_LAYOUTS, to_layout

Result = dict[str, Any]

# Far finer than any model, and it halves the size of the files.
_DECIMALS = 4
# Enough that a quaternion's length is 1 to within single precision's usual tolerance.
_QUATERNION_DECIMALS = 6
_LAYOUT = 'coco'


@dataclass(frozen=True, eq=False)
class Report:
    """One hand in one picture, as it is reported.

    Attributes:
        fields: The user's dict, in STB order.
        pose: The fitted skeleton.
        place_mm: The palm centre in the camera, which is a guess at one if none was given.
    """

    fields: Result
    pose: Pose
    place_mm: np.ndarray | None

    def as_dict(self, joint_order: str = 'stb') -> Result:
        """The user's dict. In a wrist-first order, the wrist has the palm's score and rotation."""
        fields = self.fields
        if joint_order == 'stb':
            return fields
        moved = {key: np.array(fields[key]) for key in ('keypoints', 'keypoints_3d')}
        return (
            fields
            | {key: _plain(to_layout(points, _LAYOUT)) for key, points in moved.items()}
            | {
                key: [fields[key][joint] for joint in WRIST_LAYOUTS[_LAYOUT]]
                for key in ('keypoint_scores', 'rotations')
            }
        )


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
        self._fitter = Fitter(float(bone_length), intrinsics, smooth)
        self._has_camera, self._mirrored = intrinsics is not None, bool(mirrored)
        self._angles = angles

    def report(self, hand: Hand, image_size: tuple[int, int], time_s: float | None) -> Report:
        """Take the next sighting, in a picture of this width and height. A still has no time."""
        hand, pose, place_mm = self._fitter(hand, image_size, time_s)
        box = hand.given_box
        if box is None:
            box = np.minimum(np.maximum(hand.box, 0), [*image_size] * 2).round(_DECIMALS)
        rotations = _plain(joint_rotations(pose), _QUATERNION_DECIMALS)
        fields = {
            'keypoints': _plain(hand.keypoints_px),
            'keypoint_scores': _plain(hand.scores),
            'keypoints_3d': _plain(pose.joints_mm),
            'hand_side': SIDES[hand.is_right != self._mirrored],
            'hand_side_score': _plain(max(hand.p_right, 1 - hand.p_right)),
            'bbox': box.tolist(),
            'bbox_score': _plain(
                hand.confidence if hand.given_box is None else hand.detector_score
            ),
            'orientation': rotations[PALM].copy(),
            'rotations': rotations,
        }
        if hand.track_id is not None:
            fields['track_id'] = hand.track_id
        if self._has_camera:
            fields['position'] = None if place_mm is None else _plain(place_mm)
        if self._angles:
            angles = named_angles(pose.angles)
            fields['angles'] = {name: round(angle, _DECIMALS) for name, angle in angles.items()}
        return Report(fields, pose, place_mm)


def _plain(values: Any, decimals: int = _DECIMALS) -> Any:
    return np.asarray(values, dtype=np.float64).round(decimals).tolist()
