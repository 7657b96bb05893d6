"""The skeleton of one side of a body, as a tree of hinges, and the skin that follows it.

The body's frame has x to its left, y up and z ahead, in mm. Everything here describes the right
side; the left is its mirror image. A motion is a row of seven: a quaternion, then a shift.

The hand's own hinges, and its frame, are those of `kinematics.anatomy`.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import float64

from mmhandlift.kinematics import anatomy
from mmhandlift.kinematics.anatomy import Hinge
from mmhandlift.synth.vectors import (
    Quat,
    Vec,
    add,
    compose,
    cross,
    direction,
    frame_along,
    kernel,
    lean_kernel,
    put,
    rotate,
    row,
    scale,
    sub,
    unit,
)

DIGITS = anatomy.DIGITS
#: The rig's points: the hand's 21 in the 'coco' layout, then the body's.
POINTS = (*anatomy.POINTS, 'carpus', 'elbow', 'shoulder', 'hip', 'knee', 'neck', 'head')
POINT = {name: index for index, name in enumerate(POINTS)}
HAND_POINTS = POINT['carpus']

HINGES = {
    'hip_flex': Hinge(None, 'hip', -20, 95),
    'hip_spread': Hinge('hip_flex', 'hip', -10, 35),
    'knee': Hinge('hip_spread', 'knee', 0, 110),
    'shoulder_swing': Hinge(None, 'shoulder', -30, 125),
    'shoulder_lift': Hinge('shoulder_swing', 'shoulder', 10, 130),
    'shoulder_twist': Hinge('shoulder_lift', 'shoulder', -30, 150),
    'elbow': Hinge('shoulder_twist', 'elbow', 0, 140),
    'pronation': Hinge('elbow', 'carpus', -85, 90),
    'wrist_flex': Hinge('pronation', 'carpus', -65, 70),
    anatomy.WRIST: Hinge('wrist_flex', 'carpus', -32, 20),
    **anatomy.HINGES,
}
#: How far each finger's plane of bending leans from the hand's axis, so that fists converge.
SPLAY_DEG = {'index': 0.0, 'middle': 5.0, 'ring': 12.0, 'little': 21.0}
ANGLES = tuple(HINGES)
ANGLE = {name: index for index, name in enumerate(ANGLES)}
NUM_ANGLES = len(ANGLES)
LOW_DEG, HIGH_DEG = np.array([hinge[2:] for hinge in HINGES.values()], float).T.copy()
#: A last, motionless row of every table of motions stands for the torso.
TORSO = NUM_ANGLES
PARENTS = np.array([ANGLE.get(hinge.parent or '', TORSO) for hinge in HINGES.values()])
PIVOTS = np.array([POINT[hinge.pivot] for hinge in HINGES.values()])
HAND, THUMB, FINGERS = ANGLE['wrist_spread'], ANGLE['thumb_oppose'], ANGLE['index_mcp']

_CARRIERS = {**anatomy.CARRIERS, 'carpus': 'elbow', 'elbow': 'shoulder_twist', 'knee': 'hip_spread'}
#: The hinge that moves each point.
CARRIERS = np.array([ANGLE.get(_CARRIERS.get(name, ''), TORSO) for name in POINTS])
#: The hand's bone ``i`` runs from this point to point ``i + 1``.
BONE_STARTS = np.array([0 if bone % 4 == 0 else bone for bone in range(HAND_POINTS - 1)])


class Skeleton(NamedTuple):
    """One person's skeleton as the mesh stands.

    Attributes:
        points: ``(len(POINTS), 3)``.
        radii: ``(20,)`` of the flesh round the hand's bones.
        axes: ``(NUM_ANGLES, 3)`` unit axes of the hinges.
        rest_deg: ``(NUM_ANGLES,)`` angles at which the mesh was modelled.
    """

    points: np.ndarray
    radii: np.ndarray
    axes: np.ndarray
    rest_deg: np.ndarray


def hand_frame(points: np.ndarray) -> np.ndarray:
    """A right hand's axes as columns, from its points in the 'coco' layout."""
    y = direction(points[POINT['middle_0']] - points[POINT['wrist']])
    return frame_along(np.cross(points[POINT['index_0']] - points[POINT['little_0']], y), y)


def angle_about(axis: np.ndarray, start: np.ndarray, end: np.ndarray) -> float:
    """The turn in radians about a unit axis that brings one direction nearest to another."""
    return math.atan2(np.cross(start, end) @ axis, start @ end - (start @ axis) * (end @ axis))


@lean_kernel
def rotation_of(motions: np.ndarray, index: int) -> Quat:
    return motions[index, 0], motions[index, 1], motions[index, 2], motions[index, 3]


@lean_kernel
def move(motions: np.ndarray, index: int, point: Vec) -> Vec:
    return add(rotate(rotation_of(motions, index), point), row(motions, index, 4), 1.0)


@lean_kernel
def articulate(
    skeleton: Skeleton, angles_deg: np.ndarray, motions: np.ndarray, points: np.ndarray
) -> None:
    """Fill in each hinge's motion, ``(NUM_ANGLES + 1, 7)``, and the moved points."""
    for column in range(7):
        motions[TORSO, column] = column == 3
    for hinge in range(NUM_ANGLES):
        half = math.radians(angles_deg[hinge] - skeleton.rest_deg[hinge]) / 2
        x, y, z = scale(row(skeleton.axes, hinge, 0), math.sin(half))
        q = compose(rotation_of(motions, PARENTS[hinge]), (x, y, z, math.cos(half)))
        pivot = row(skeleton.points, PIVOTS[hinge], 0)
        shift = sub(move(motions, PARENTS[hinge], pivot), rotate(q, pivot))
        for column, value in enumerate(q + shift):
            motions[hinge, column] = value
    for point in range(len(points)):
        put(points, point, move(motions, CARRIERS[point], row(skeleton.points, point, 0)))


@kernel
def skin(vertices: np.ndarray, bones: np.ndarray, weights: np.ndarray, motions: np.ndarray) -> None:
    """Move vertices in place by their ``(V, 4)`` bones and weights, the heaviest first.

    Blending dual quaternions keeps a bent knuckle round, where blending matrices flattens it.
    """
    duals = np.empty((len(motions), 4))
    for bone in range(len(motions)):
        x, y, z = row(motions, bone, 4)
        for column, value in enumerate(compose((x, y, z, 0.0), rotation_of(motions, bone))):
            duals[bone, column] = value
    for vertex in range(len(vertices)):
        first = rotation_of(motions, bones[vertex, 0])
        real, dual, real_w, dual_w = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), 0.0, 0.0
        for slot in range(4):
            bone, weight = bones[vertex, slot], float64(weights[vertex, slot])
            if weight == 0:
                break
            q = rotation_of(motions, bone)
            if q[0] * first[0] + q[1] * first[1] + q[2] * first[2] + q[3] * first[3] < 0:
                weight = -weight
            real, real_w = add(real, (q[0], q[1], q[2]), weight), real_w + q[3] * weight
            dual, dual_w = add(dual, row(duals, bone, 0), weight), dual_w + duals[bone, 3] * weight
        inverse = 1 / (real[0] ** 2 + real[1] ** 2 + real[2] ** 2 + real_w**2)
        point = row(vertices, vertex, 0)
        turned = cross(real, add(cross(real, point), point, real_w))
        shift = add(add(cross(real, dual), dual, real_w), real, -dual_w)
        put(vertices, vertex, add(point, add(shift, turned, 2.0), inverse))


@kernel
def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Unit normals, from the triangles round each vertex weighted by their area."""
    normals = np.zeros((len(vertices), 3), np.float32)
    for face in range(len(faces)):
        a = row(vertices, faces[face, 0], 0)
        b, c = row(vertices, faces[face, 1], 0), row(vertices, faces[face, 2], 0)
        normal = cross(sub(b, a), sub(c, a))
        for corner in range(3):
            vertex = faces[face, corner]
            put(normals, vertex, add(row(normals, vertex, 0), normal, 1.0))
    for vertex in range(len(vertices)):
        put(normals, vertex, unit(row(normals, vertex, 0)))
    return normals
