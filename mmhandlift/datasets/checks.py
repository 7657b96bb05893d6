"""Checks that labels describe hands, and in the order, unit and axes that they should.

Arrays are (N, 21, C) in our joint order, with NaN for a joint that has no label. Each check judges
a whole file, so an odd hand does not trip it, and raises `ValueError` with the cause.
"""

import numpy as np

from mmhandlift.skeleton import NUM_JOINTS, bone_length, to_layout

# The reference bone of anything from a small child's hand to a very large one.
_BONE_MM = (15, 100)
_MM_PER_UNIT = (1, 10, 1000)
# Where a file in another order has the thumb's base, by COCO's index, and what that order is.
_OTHER_ORDERS = {
    4: "each finger runs from tip to base, as in RHD; give layout='rhd'",
    **dict.fromkeys(
        (5, 9, 13, 17),
        'the thumb does not come first; list the true order in the keypoints of the category',
    ),
}
# In a picture, a hand that points at the camera can have any joint next to its wrist.
_FEWEST_2D_HANDS = 3


def check_order(keypoints_px: np.ndarray, joints_mm: np.ndarray) -> None:
    """In any pose, the thumb's base is far nearer to the wrist than its tip or a knuckle is."""
    solid = _whole(joints_mm)
    hands = to_layout(solid if len(solid) else _whole(keypoints_px), 'coco')
    if not len(solid) and len(hands) < _FEWEST_2D_HANDS:
        return
    from_wrist = np.linalg.norm(hands - hands[:, :1], axis=-1)
    shares = (from_wrist < 0.7 * from_wrist[:, 1:2]).mean(axis=0)
    joint = max(_OTHER_ORDERS, key=lambda joint: shares[joint])
    if shares[joint] > 0.75:
        raise ValueError(
            'the order of the joints and their geometry disagree. The names, or their absence, '
            f'say wrist, then thumb to little finger from base to tip, but {_OTHER_ORDERS[joint]}'
            " (layout='coco' reads them as they are)"
        )


def check_pixels(keypoints_px: np.ndarray) -> None:
    """Refuse joints that are given as shares of the picture."""
    labelled = keypoints_px[np.isfinite(keypoints_px)]
    if len(set(labelled[: 2 * NUM_JOINTS])) > 2 and np.abs(labelled).max() < 2:
        raise ValueError('the keypoints are shares of the picture, and they must be pixels')


def to_camera_mm(joints: np.ndarray, keypoints_px: np.ndarray) -> np.ndarray:
    """Bring 3D joints from metres or centimetres, and from OpenGL's axes, into ours."""
    bones = bone_length(joints)
    if not np.isfinite(bones).any():
        return joints
    bone = np.nanmedian(bones)
    scales = [scale for scale in _MM_PER_UNIT if _BONE_MM[0] <= bone * scale < _BONE_MM[1]]
    if not scales:
        raise ValueError(
            f"joint_cam is not in millimetres, centimetres or metres: the middle finger's first "
            f'bone is {bone:.3g} long'
        )
    joints = joints * scales[0]
    if np.nanmax(joints[..., 2]) < 0:  # OpenGL's camera looks along negative z, with y up
        joints = joints * (1, -1, -1)
    _check_axes(joints, keypoints_px)
    return joints


def _check_axes(joints_mm: np.ndarray, keypoints_px: np.ndarray) -> None:
    """Seen from the camera, 3D joints run left to right and top to bottom as the 2D ones do."""
    both = _whole(np.concatenate([keypoints_px, joints_mm], axis=-1))
    if not len(both):
        return
    flat, seen, depth = np.split(both, [2, 4], axis=-1)
    in_front = (depth > 0).all(axis=1, keepdims=True)  # and not relative to the hand
    seen = seen / np.where(in_front & (depth.min() > _BONE_MM[0]), depth, 1)
    flat, seen = (each - each.mean(axis=1, keepdims=True) for each in (flat, seen))
    spreads = np.linalg.norm(flat, axis=1) * np.linalg.norm(seen, axis=1)
    correlation = np.median((flat * seen).sum(axis=1) / np.maximum(spreads, 1e-12), axis=0)
    if correlation.min() < 0.5:
        raise ValueError(
            f'the {"xy"[correlation.argmin()]} axis of joint_cam does not follow the keypoints; '
            "give the camera's axes: x right, y down and z away from the camera"
        )


def _whole(joints: np.ndarray) -> np.ndarray:
    return joints[np.isfinite(joints).all(axis=(1, 2))]
