"""Joint angles in degrees. They do not depend on the hand's place, turn, size or side."""

import numpy as np

from mmhandlift.skeleton import FINGERS, JOINT_NAMES, LITTLE_MCP, MIDDLE_MCP, PALM

#: For each finger: flexion and abduction at its base, then flexion at its two other joints.
ANGLE_NAMES = tuple(
    f'{JOINT_NAMES[joint]}_{motion}'
    for base, second, third, _ in FINGERS.values()
    for joint, motion in (
        (base, 'flexion'),
        (base, 'abduction'),
        (second, 'flexion'),
        (third, 'flexion'),
    )
)
_CHAINS = np.array(list(FINGERS.values()))
_THUMB = list(FINGERS).index('thumb')


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1; a zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def palm_axes(joints: np.ndarray, is_right: bool) -> np.ndarray:
    """Three unit rows: towards the thumb's side, towards the fingers, and out of the palm.

    They are right-handed for a right hand and left-handed for a left one.
    """
    distal = unit(joints[MIDDLE_MCP] - joints[PALM])
    across = joints[FINGERS['index'][0]] - joints[LITTLE_MCP]
    radial = unit(across - (across @ distal) * distal)
    return np.stack([radial, distal, np.cross(radial, distal) * (1 if is_right else -1)])


def joint_angles(joints: np.ndarray, is_right: bool) -> dict[str, float]:
    """The `ANGLE_NAMES` of ``(21, 3)`` joints. A flat hand with parallel fingers is all zeros.

    Flexion is positive towards the palm, and abduction towards the thumb's side. The thumb's two
    outer joints bend about oblique axes, so theirs are the unsigned angles between bones.
    """
    bones = unit(np.diff(joints[_CHAINS], axis=1)) @ palm_axes(joints, is_right).T
    radial, distal, palmar = np.clip(bones[:, 0], -1, 1).T
    # Each base takes its wide motion as the longitude, which keeps the pole out of its reach:
    # a finger never points straight sideways, nor a thumb straight out of the palm.
    flexion, abduction = np.arctan2(palmar, distal), np.arcsin(radial)
    flexion[_THUMB] = np.arcsin(palmar[_THUMB])
    abduction[_THUMB] = np.arctan2(radial[_THUMB], distal[_THUMB])

    turns = np.cross(bones[:, :-1], bones[:, 1:])
    hinges = unit((1, 0, 0) - radial[:, None] * bones[:, 0])
    sines = np.einsum('fjc,fc->fj', turns, hinges)
    sines[_THUMB] = np.linalg.norm(turns[_THUMB], axis=-1)
    bends = np.arctan2(sines, (bones[:, :-1] * bones[:, 1:]).sum(axis=-1))
    degrees = np.degrees(np.column_stack([flexion, abduction, bends])).ravel()
    return dict(zip(ANGLE_NAMES, degrees.tolist(), strict=True))
