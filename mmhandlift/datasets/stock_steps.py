"""MMPose's ``RandomFlip`` and ``TopdownAffine`` move pixels and 2D joints. This moves the rest."""

from dataclasses import replace
from typing import Any

import numpy as np

from mmhandlift.crop import Crop
from mmhandlift.datasets.base import UNKNOWN

_FLIPPED_AXES = dict(horizontal=(True, False), vertical=(False, True), diagonal=(True, True))


def other_side(side: np.ndarray) -> np.ndarray:
    """The sides of mirrored hands. One that is not known stays so."""
    return np.where(side == UNKNOWN, side, 1 - side)


def follow_flip(results: dict[str, Any]) -> None:
    """Make a flipped sample that of a flipped scene: its 3D joints, side, camera and boxes."""
    if not results.get('flip') or 'keypoints' not in results:
        return
    flipped = np.array(_FLIPPED_AXES[results['flip_direction']])
    signs = np.where(flipped, -1, 1).astype(np.float32)
    origin = flipped * (np.array(results['ori_shape'][::-1], np.float32) - 1)
    axes, mirrors = np.diag([*signs, np.float32(1)]), flipped.sum() == 1
    results['joints_cam_mm'] = results['joints_cam_mm'] @ axes
    if mirrors:
        results['hand_side'] = other_side(results['hand_side'])
    if 'intrinsics' in results:
        pixels = axes.copy()
        pixels[:2, 2] = origin
        results['intrinsics'] = pixels @ results['intrinsics'] @ axes
    if 'picture_boxes' in results:
        corners = results['picture_boxes'].reshape(-1, 2, 2) * signs + origin
        results['picture_boxes'] = np.sort(corners, axis=1).reshape(-1, 4)
    if crop := results.get('crop'):
        x, y = ((crop.x, crop.y) * signs + origin).tolist()
        results['crop'] = replace(crop, x=x, y=y, angle=-crop.angle if mirrors else crop.angle)


def affine_turn(results: dict[str, Any]) -> Crop:
    """A crop with the axes that ``TopdownAffine`` used.

    They are measured on the joints, since ``bbox_rotation`` has the opposite sign with UDP.
    """
    visible = results['keypoints_visible'][0] > 0
    before, after = (
        points - points[:1]
        for key in ('keypoints', 'transformed_keypoints')
        for points in [results[key][0, visible] @ (1, 1j)]
    )
    return Crop(0, 0, 1, float(np.angle(np.vdot(after, before))))
