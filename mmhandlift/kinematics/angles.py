"""A pose's angles under their anatomical names, in degrees."""

import math

import numpy as np

from mmhandlift.kinematics.anatomy import HINGES
from mmhandlift.kinematics.forward import HINGE
from mmhandlift.skeleton import FINGERS

_FINGER_MOTIONS = {
    'mcp_flexion': 'mcp',
    'mcp_abduction': 'spread',
    'pip_flexion': 'pip',
    'dip_flexion': 'dip',
}
_THUMB_MOTIONS = {
    'cmc_flexion': 'oppose',
    'cmc_abduction': 'open',
    'mcp_flexion': 'mcp',
    'ip_flexion': 'ip',
}
_HINGE_OF = {
    f'{finger}_{motion}': f'{finger}_{hinge}'
    for finger in FINGERS
    for motion, hinge in (_THUMB_MOTIONS if finger == 'thumb' else _FINGER_MOTIONS).items()
}
#: For each finger: flexion and abduction at its base, then flexion at its two other joints.
ANGLE_NAMES = tuple(_HINGE_OF)
_HINGES = [HINGE[hinge] for hinge in _HINGE_OF.values()]


def _thumb_base(oppose: float, opening: float) -> dict[str, float]:
    """The metacarpal's rise out of the palm's plane and its turn within it, from its two hinges."""
    x, y, z = math.cos(oppose), 1 / math.tan(opening), math.sin(oppose)
    return {
        'thumb_cmc_flexion': math.degrees(math.atan2(z, math.hypot(x, y))),
        'thumb_cmc_abduction': math.degrees(math.atan2(x, y)),
    }


def named_angles(angles: np.ndarray) -> dict[str, float]:
    """The `ANGLE_NAMES` of a pose's angles. A hand and its mirror image have the same."""
    named = dict(zip(ANGLE_NAMES, np.degrees(angles[_HINGES]).tolist(), strict=True))
    return named | _thumb_base(angles[HINGE['thumb_oppose']], angles[HINGE['thumb_open']])


def _limits() -> dict[str, tuple[float, float]]:
    limits = {name: (HINGES[hinge].low, HINGES[hinge].high) for name, hinge in _HINGE_OF.items()}
    oppose, widest = HINGES['thumb_oppose'], math.radians(HINGES['thumb_open'].high)
    ends = [_thumb_base(math.radians(turn), widest) for turn in (oppose.low, 90, oppose.high)]
    return limits | {
        name: (math.floor(min(values)), round(max(values)))
        for name in ends[0]
        for values in [[end[name] for end in ends]]
    }


#: The least and the greatest value of each.
ANGLE_LIMITS = _limits()
