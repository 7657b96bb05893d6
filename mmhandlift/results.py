"""Hands as the plain dicts that users get."""

from typing import Any

import numpy as np

from mmhandlift.inference.hand import Hand
from mmhandlift.kinematics.angles import joint_angles
from mmhandlift.kinematics.position import palm_position
from mmhandlift.options import Options
from mmhandlift.skeleton import JOINT_NAMES, SIDES, WRIST_LAYOUTS, to_layout

Result = dict[str, Any]

# Far finer than any model, and it halves the size of the files.
_DECIMALS = 4
_LAYOUT = 'coco'


def describe(hand: Hand, image: np.ndarray, options: Options) -> Result:
    """A hand in STB order."""
    joints_mm = hand.joints * options.bone_length
    box = hand.given_box
    if box is None:
        box = np.clip(hand.box, 0, image.shape[1::-1] * 2).round(_DECIMALS)
    result = {
        'keypoints': _plain(hand.keypoints_px),
        'keypoint_scores': _plain(hand.scores),
        'keypoints_3d': _plain(joints_mm),
        'hand_side': SIDES[hand.is_right != bool(options.mirrored)],
        'bbox': box.tolist(),
        'bbox_score': _plain(hand.confidence if hand.given_box is None else 1),
    }
    if hand.track_id is not None:
        result['track_id'] = hand.track_id
    if options.camera is not None:
        position_mm = palm_position(hand.keypoints_px, joints_mm, options.camera, hand.scores)
        result['position'] = _plain(position_mm)
    if options.angles:
        angles = joint_angles(joints_mm, hand.is_right)
        result['angles'] = {name: round(angle, _DECIMALS) for name, angle in angles.items()}
    return result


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
