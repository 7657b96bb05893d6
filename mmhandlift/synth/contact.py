"""Keeps fingers out of each other, the palm and a held object.

Every bone is a capsule: a row of seven holding its two ends and its radius. A hand moves from an
open pose to the wanted one in small steps, and contacts push back after each, so nothing can jump
through anything else.
"""

import math
from itertools import combinations

import numpy as np

from mmhandlift.synth import rig
from mmhandlift.synth.rig import BONE_STARTS, CARRIERS, HIGH_DEG, LOW_DEG, PARENTS, PIVOTS, THUMB
from mmhandlift.synth.vectors import (
    Vec,
    add,
    clamp,
    cross,
    dot,
    kernel,
    lean_kernel,
    mix,
    put,
    rotate,
    row,
    scale,
    sub,
)

NUM_BONES = len(BONE_STARTS)
#: The capsule after the hand's own is what it holds.
HELD = NUM_BONES
THUMB_TIP = rig.POINT['thumb_3'] - 1
_FINGERS = rig.FINGERS
# Flesh gives, and a finger is flatter than its capsule.
_FIRMNESS = 0.9
_STEPS, _SETTLING_STEPS = 36, 10


def _may_meet(a: int, b: int) -> bool:
    (digit_a, link_a), (digit_b, link_b) = divmod(a, 4), divmod(b, 4)
    if b == HELD:
        return link_a > 0
    if link_a == 0 or link_b == 0:
        return max(link_a, link_b) == 3
    if digit_a == 0:
        return digit_b > 0 and (link_a > 1 or link_b > 1)
    return digit_b - digit_a == 1 or (digit_b > digit_a and min(link_a, link_b) > 1)


_PAIRS = np.array([pair for pair in combinations(range(HELD + 1), 2) if _may_meet(*pair)])


@lean_kernel
def nearest_points(one: np.ndarray, i: int, other: np.ndarray, j: int) -> tuple[Vec, Vec]:
    """Where the axes of capsules ``one[i]`` and ``other[j]`` come closest."""
    p, q = row(one, i, 0), row(other, j, 0)
    u, v, apart = sub(row(one, i, 3), p), sub(row(other, j, 3), q), sub(p, q)
    uu, vv, uv = dot(u, u) + 1e-6, dot(v, v) + 1e-6, dot(u, v)
    s = clamp((uv * dot(v, apart) - vv * dot(u, apart)) / (uu * vv - uv * uv + 1e-6))
    t = clamp((uv * s + dot(v, apart)) / vv)
    return add(p, u, clamp((uv * t - dot(u, apart)) / uu)), add(q, v, t)


@lean_kernel
def gap(one: np.ndarray, other: np.ndarray) -> float:
    """The least clearance between two sets of capsules in mm, negative where they overlap."""
    least = 1e9
    for i in range(len(one)):
        for j in range(len(other)):
            a, b = nearest_points(one, i, other, j)
            least = min(least, math.sqrt(dot(sub(a, b), sub(a, b))) - one[i, 6] - other[j, 6])
    return least


@lean_kernel
def fill_capsules(points: np.ndarray, radii: np.ndarray, capsules: np.ndarray) -> None:
    """Write the hand's bones into the first rows of `capsules`."""
    for bone in range(NUM_BONES):
        start, end = row(points, BONE_STARTS[bone], 0), row(points, bone + 1, 0)
        if bone % 4 == 1 and bone > 4:
            # The first half of a finger's first bone is inside the palm.
            start = mix(start, end, 0.5)
        put(capsules, bone, start)
        capsules[bone, 3], capsules[bone, 4], capsules[bone, 5] = end
        capsules[bone, 6] = radii[bone] * _FIRMNESS


@lean_kernel
def _leverage(
    skeleton: rig.Skeleton,
    motions: np.ndarray,
    points: np.ndarray,
    bone: int,
    at: Vec,
    towards: Vec,
    rates: np.ndarray,
) -> None:
    """Add how fast each hinge moves a point on a bone in a direction, in mm a radian."""
    hinge = CARRIERS[bone + 1] if bone < HELD else 0
    while hinge >= THUMB:
        axis = rotate(rig.rotation_of(motions, hinge), row(skeleton.axes, hinge, 0))
        rates[hinge] += dot(cross(axis, sub(at, row(points, PIVOTS[hinge], 0))), towards)
        hinge = PARENTS[hinge]


@kernel
def settle(
    skeleton: rig.Skeleton,
    start_deg: np.ndarray,
    wanted_deg: np.ndarray,
    held: np.ndarray,
    touched: int,
    touched_along: float,
) -> tuple[np.ndarray, float]:
    """Move a hand as near to a pose as its own flesh allows.

    Args:
        skeleton: Whose hand it is.
        start_deg: A pose with no contacts, which differs from the wanted one only in the digits.
        wanted_deg: The pose to reach.
        held: A capsule that the hand closes on, in the frame of `articulate` at that pose, or
            one with no radius.
        touched: The bone that the thumb's tip should rest on, or -1.
        touched_along: Where on it, from 0 at its base to 1 at its end.

    Returns:
        The angles, and the deepest overlap that remains in mm.
    """
    angles = start_deg.copy()
    motions, points = np.empty((rig.TORSO + 1, 7)), np.empty(skeleton.points.shape)
    capsules, rates = np.empty((HELD + 1, 7)), np.empty(rig.NUM_ANGLES)
    pushes = np.empty(rig.NUM_ANGLES)
    for column in range(7):
        capsules[HELD, column] = held[column]
    deepest = 0.0
    for step in range(_STEPS + _SETTLING_STEPS + 1):
        reaching = touched >= 0 and _STEPS * 2 // 3 <= step < _STEPS + 3
        for hinge in range(THUMB, rig.NUM_ANGLES):
            # The thumb waits, so that it closes over the fingers and not under them.
            waits = hinge < _FINGERS and (step < _STEPS // 6 or reaching)
            if step < _STEPS and not waits:
                most = abs(wanted_deg[hinge] - start_deg[hinge]) / (_STEPS // 2)
                most *= 0.3 if reaching else 1.0
                angles[hinge] += min(max(wanted_deg[hinge] - angles[hinge], -most), most)
            angles[hinge] = min(max(angles[hinge], LOW_DEG[hinge]), HIGH_DEG[hinge])
            pushes[hinge] = 0.0
        rig.articulate(skeleton, angles, motions, points)
        fill_capsules(points, skeleton.radii, capsules)
        deepest = 0.0
        for pair in range(len(_PAIRS) + reaching):
            if pair < len(_PAIRS):
                i, j = _PAIRS[pair, 0], _PAIRS[pair, 1]
                a, b = nearest_points(capsules, i, capsules, j)
            else:
                i, j = THUMB_TIP, touched
                a = row(capsules, i, 3)
                b = mix(row(capsules, j, 0), row(capsules, j, 3), touched_along)
            apart, reach = sub(a, b), capsules[i, 6] + capsules[j, 6]
            if pair < len(_PAIRS) and (dot(apart, apart) >= reach**2 or capsules[j, 6] == 0):
                continue
            distance = math.sqrt(dot(apart, apart)) + 1e-9
            depth = max(reach - distance, -6.0)
            deepest = max(deepest, depth)
            for hinge in range(THUMB, rig.NUM_ANGLES):
                rates[hinge] = 0.0
            _leverage(skeleton, motions, points, i, a, scale(apart, 1 / distance), rates)
            _leverage(skeleton, motions, points, j, b, scale(apart, -1 / distance), rates)
            # The constant damps contacts that the hinges can barely move.
            stiffness = 300.0
            for hinge in range(THUMB, rig.NUM_ANGLES):
                limit = HIGH_DEG[hinge] if rates[hinge] * depth > 0 else LOW_DEG[hinge]
                if angles[hinge] == limit:
                    rates[hinge] = 0.0
                stiffness += rates[hinge] ** 2
                depth -= rates[hinge] * pushes[hinge] * (pair < len(_PAIRS))
            if pair < len(_PAIRS):
                depth = max(depth, 0.0)
            for hinge in range(THUMB, rig.NUM_ANGLES):
                pushes[hinge] += rates[hinge] * depth / stiffness
        if step == _STEPS + _SETTLING_STEPS or (step >= _STEPS + 3 and deepest < 0.3):
            break
        for hinge in range(THUMB, rig.NUM_ANGLES):
            angles[hinge] += math.degrees(pushes[hinge])
    return angles, deepest
