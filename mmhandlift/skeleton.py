"""The 21 joints, and the other layouts that files use. Only this module knows an index.

Our order is STB's: the palm centre, then little, ring, middle, index and thumb, each from base to
tip. Arrays are ``(..., 21, C)``, where C is 2 for pixels and 3 for camera coordinates.
"""

import numpy as np

from mmhandlift.errors import InputError

FINGERS = {
    'little': (1, 2, 3, 4),
    'ring': (5, 6, 7, 8),
    'middle': (9, 10, 11, 12),
    'index': (13, 14, 15, 16),
    'thumb': (17, 18, 19, 20),
}
FINGER_COLOURS_RGB = {
    'little': (204, 121, 167),
    'ring': (86, 180, 233),
    'middle': (0, 200, 140),
    'index': (240, 228, 66),
    'thumb': (230, 110, 0),
}
JOINT_NAMES = (
    'palm',
    *(
        f'{finger}_{joint}'
        for finger in FINGERS
        for joint in (
            ('cmc', 'mcp', 'ip', 'tip') if finger == 'thumb' else ('mcp', 'pip', 'dip', 'tip')
        )
    ),
)
NUM_JOINTS = len(JOINT_NAMES)
PALM = 0
LITTLE_MCP = FINGERS['little'][0]
INDEX_MCP = FINGERS['index'][0]
MIDDLE_MCP, MIDDLE_PIP = FINGERS['middle'][:2]
#: Thumb first, as Dexter+Object lists them.
FINGERTIPS = tuple(joints[-1] for joints in reversed(FINGERS.values()))
#: (parent, child) pairs; bone ``i`` ends at joint ``i + 1``.
BONES = tuple(
    bone for joints in FINGERS.values() for bone in zip((PALM, *joints), joints, strict=False)
)

#: A side's index is its label: 1 means a right hand.
SIDES = ('left', 'right')

#: The middle finger's MCP-PIP bone in an average adult, which scales 3D results by default.
MEAN_BONE_MM = 40.0

#: Layouts whose joint 0 is the wrist. Each permutation is its own inverse.
WRIST_LAYOUTS = {
    # Thumb to little, base to tip: COCO, MediaPipe and MMPose's other hand datasets.
    'coco': (0, *(joint for joints in reversed(FINGERS.values()) for joint in joints)),
    # Thumb to little, tip to base.
    'rhd': (0, *range(NUM_JOINTS - 1, 0, -1)),
}
#: The values of ``joint_order``. The last two are both the layout 'coco'.
JOINT_ORDERS = ('stb', 'coco', 'mediapipe')


def joint_names(joint_order: str = 'stb') -> tuple[str, ...]:
    """The name of each joint of a result in that order."""
    if joint_order not in JOINT_ORDERS:
        raise InputError(f'joint_order is {joint_order!r}; give one of {JOINT_ORDERS}')
    if joint_order == 'stb':
        return JOINT_NAMES
    return ('wrist', *(JOINT_NAMES[joint] for joint in WRIST_LAYOUTS['coco'][1:]))


def bones(joint_order: str = 'stb') -> tuple[tuple[int, int], ...]:
    """The 20 pairs of parent and child joints in that order."""
    joint_names(joint_order)  # which checks it
    return BONES  # Every order has the root first, and then five fingers from base to tip.


def from_layout(joints: np.ndarray, layout: str) -> np.ndarray:
    """Convert from a wrist-first layout. The palm is midway between wrist and middle MCP."""
    ours = np.take(joints, WRIST_LAYOUTS[layout], axis=-2)
    ours[..., PALM, :] = (ours[..., PALM, :] + ours[..., MIDDLE_MCP, :]) / 2
    return ours


def to_layout(joints: np.ndarray, layout: str) -> np.ndarray:
    """Convert to a wrist-first layout: the inverse of `from_layout`."""
    theirs = np.take(joints, WRIST_LAYOUTS[layout], axis=-2)
    theirs[..., 0, :] = 2 * joints[..., PALM, :] - joints[..., MIDDLE_MCP, :]
    return theirs


def visibility_from_layout(visible: np.ndarray, layout: str) -> np.ndarray:
    """Convert ``(..., 21)`` flags.

    The palm needs both of its end points, except in RHD, which gives hidden joints a place too.
    """
    ours = np.take(visible, WRIST_LAYOUTS[layout], axis=-1).astype(bool)
    join = np.logical_or if layout == 'rhd' else np.logical_and
    ours[..., PALM] = join(ours[..., PALM], ours[..., MIDDLE_MCP])
    return ours


def shows_palm(keypoints_px: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """Whether each hand is seen from its palm's side, by the way round that its knuckles run."""
    index, little = (
        keypoints_px[..., knuckle, :] - keypoints_px[..., PALM, :]
        for knuckle in (INDEX_MCP, LITTLE_MCP)
    )
    return (index[..., 0] * little[..., 1] < index[..., 1] * little[..., 0]) == is_right


def bone_length(joints: np.ndarray) -> np.ndarray:
    """The length of the middle finger's MCP-PIP bone, the unit of normalised poses."""
    return np.linalg.norm(joints[..., MIDDLE_PIP, :] - joints[..., MIDDLE_MCP, :], axis=-1)
