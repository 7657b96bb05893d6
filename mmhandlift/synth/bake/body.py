"""Puts the asset together: shapes, a lighter mesh, the rig and the zones that clothes cover."""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mmhandlift.files import atomic_path
from mmhandlift.kinematics.anatomy import BODY_ASSET
from mmhandlift.synth import rig
from mmhandlift.synth.bake import joints
from mmhandlift.synth.bake.details import paint_details
from mmhandlift.synth.bake.joints import on_right, smoothstep
from mmhandlift.synth.bake.makehuman import MakeHuman
from mmhandlift.synth.model import (
    ARCHETYPES,
    BONES_A_SIDE,
    HEAD_BONE,
    SHAPE_STEP_MM,
    TRAITS,
    ZONES,
)
from mmhandlift.synth.rig import ANGLE, POINT
from mmhandlift.synth.vectors import direction

_EYES = ('helper-l-eye', 'helper-r-eye')
# Vertices within one cube of this side are merged. Arms and eyes keep all of theirs.
_CELL_MM = {'arm': 0.01, 'torso': 26, 'leg': 30, 'foot': 35, 'head': 8, 'eye': 0.01}


def bake(path: Path = BODY_ASSET) -> None:
    """Write the renderer's asset."""
    source = MakeHuman()
    people = np.array([source.vertices + _archetype(source, name) for name in ARCHETYPES])
    mean = people[['child' not in name for name in ARCHETYPES]].mean(axis=0)
    points = joints.find_points(source, mean)
    weights = joints.find_weights(source, mean, points)
    traits = _traits(source, mean, points, weights)
    shapes = np.array([*(people - mean), *(traits[name] for name in TRAITS)])
    radii = joints.find_radii(mean, points, weights)
    thumb_nail = _thumb_nail(source, mean, points)
    hinges = joints.find_hinges(points, joints.rig_points(source, mean), thumb_nail)
    skeleton = rig.Skeleton(points, radii, *hinges)
    shaped_points = np.array([joints.find_points(source, mean + shape) for shape in shapes])
    shaped_radii = [
        joints.find_radii(mean + shape, moved, weights)
        for shape, moved in zip(shapes, shaped_points, strict=True)
    ]

    eye = mean[source.group('joint-r-eye')].mean(axis=0)
    zones, inset_mm = _zones(source, mean, points, weights, eye)
    merge, faces, uv = _simplify(source, mean, zones, eye)
    vertices, weights = merge @ mean, merge @ weights
    bones = np.argsort(-weights, axis=1, kind='stable')[:, :4]
    weights = np.take_along_axis(weights, bones, axis=1)
    zones = np.rint(merge @ zones).astype(np.uint8)
    past_wrist = (on_right(vertices) - points[POINT['wrist']]) @ rig.hand_frame(points)[:, 1]
    on_hand = (zones == ZONES.index('arm')) & (past_wrist > -12)
    with atomic_path(path) as partial:
        np.savez_compressed(
            partial,
            vertices=vertices.astype(np.float32),
            shapes=np.rint([(merge @ s).ravel() / SHAPE_STEP_MM for s in shapes]).astype(np.int16),
            bones=bones.astype(np.uint8),
            weights=(weights / weights.sum(axis=1, keepdims=True)).astype(np.float32),
            zones=zones,
            inset_mm=(merge @ inset_mm).astype(np.float32),
            hand=(on_hand * (1 + (vertices[:, 0] < 0))).astype(np.uint8),
            faces=faces.astype(np.uint16),
            uv=uv.astype(np.float32),
            point_shapes=(shaped_points - points).reshape(len(shapes), -1),
            radius_shapes=shaped_radii - radii,
            hand_frame=rig.hand_frame(points),
            details=paint_details(source, mean, skeleton, eye),
            **skeleton._asdict(),
        )


def _archetype(source: MakeHuman, name: str) -> np.ndarray:
    sex, kind = name.split('_')
    origins, age = ([kind], 'young')
    if kind in ('child', 'old'):
        origins, age = ['african', 'asian', 'caucasian'], kind
    return np.mean([source.target(f'macrodetails/{o}-{sex}-{age}') for o in origins], axis=0)


def _traits(
    source: MakeHuman, mean: np.ndarray, points: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    traits = {
        'heavy': source.target('macrodetails/universal-male-young-averagemuscle-maxweight'),
        'muscular': source.target('macrodetails/universal-male-young-maxmuscle-averageweight'),
        'thick_fingers': source.target('hands/?-hand-fingers-diameter-incr'),
        'long_fingers': source.target('hands/?-hand-fingers-length-incr'),
        'thick_wrist': source.target('hands/measure-wrist-circ-incr'),
        'thick_forearm': source.target('arms/?-lowerarm-fat-incr'),
    }
    right = on_right(mean)
    frame = rig.hand_frame(points)
    x, y, z = ((right - points[POINT['wrist']]) @ frame).T
    in_hand = smoothstep(y, -50, 20) * (np.hypot(x, z) < 130) * (y < 260)
    moves = {
        'wide_hand': np.outer(0.11 * x * in_hand, frame[:, 0]),
        'thick_hand': np.outer(0.12 * z * in_hand, frame[:, 2]),
        'long_palm': np.outer(7 * smoothstep(y, 0, 75) * in_hand, frame[:, 1]),
    }
    sides = weights[:, :BONES_A_SIDE] + weights[:, BONES_A_SIDE:HEAD_BONE]
    for index, digit in enumerate(rig.DIGITS):
        base, tip = points[POINT[f'{digit}_{int(index == 0)}']], points[POINT[f'{digit}_3']]
        own = sides[:, [name.startswith(digit) for name in rig.ANGLES] + [False]].sum(axis=1)
        for joint in range(1, 5):
            own[source.group(f'joint-r-finger-{index + 1}-{joint}')] = 1
        along = np.maximum((right - base) @ direction(tip - base), 0) * own * in_hand
        moves[f'long_{digit}'] = np.outer(along, direction(tip - base)) * (
            0.11 if digit in ('thumb', 'little') else 0.05
        )
    for move in moves.values():
        move[mean[:, 0] > 0, 0] *= -1
    return traits | moves


def _thumb_nail(source: MakeHuman, vertices: np.ndarray, points: np.ndarray) -> np.ndarray:
    triangles = source.triangles['body']
    corners = vertices[triangles[..., 0]]
    column, row = (source.uv[triangles[..., 1]].mean(axis=1) * 1024).astype(int).T
    on_thumb = np.linalg.norm(corners[:, 0] - points[POINT['thumb_3']], axis=1) < 25
    a, b, c = corners[on_thumb & (source.mask('fingernails', 1024)[row, column] > 0.5)].swapaxes(
        0, 1
    )
    return direction(np.cross(b - a, c - a).sum(axis=0))


def _zones(
    source: MakeHuman, mean: np.ndarray, points: np.ndarray, weights: np.ndarray, eye: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    right = on_right(mean)
    height = mean[:, 1]
    sides = weights[:, :BONES_A_SIDE] + weights[:, BONES_A_SIDE:HEAD_BONE]
    wrist, elbow, shoulder, hip, neck = (
        points[POINT[name]] for name in ('wrist', 'elbow', 'shoulder', 'hip', 'neck')
    )
    ankle = mean[source.group('joint-r-ankle'), 1].mean()
    up_forearm = (right - wrist) @ direction(elbow - wrist)
    up_arm = np.linalg.norm(elbow - wrist) + (right - elbow) @ direction(shoulder - elbow)
    above_elbow = smoothstep(up_forearm - np.linalg.norm(elbow - wrist), -70, 0)
    _, above_eye, before_eye = (mean - eye).T
    hairline = np.interp(before_eye, (-115, -85, -55, -25), (-65, 12, 20, 58))
    insets = {
        'torso': np.linalg.norm((mean - neck - (0, 25, 35)) * (1.1, 1, 0.8), axis=1),
        'head': above_eye - hairline,
        'leg': height - ankle,
        'foot': np.full(len(mean), 1e3),
        'arm': up_forearm * (1 - above_elbow) + up_arm * above_elbow,
        'eye': np.full(len(mean), 1e3),
    }
    members = {
        'torso': np.ones(len(mean), bool),
        'head': (weights[:, HEAD_BONE] > 0.5) | (height > neck[1] + 25),
        'leg': height < hip[1] + 70,
        'foot': height < ankle + 20,
        'arm': sides[:, ANGLE['shoulder_twist'] : rig.TORSO].sum(axis=1) > 0.5,
        'eye': np.isin(np.arange(len(mean)), [source.group(name) for name in _EYES]),
    }
    zones, inset_mm = np.zeros((2, len(mean)))
    for name, member in members.items():
        zones[member], inset_mm[member] = ZONES.index(name), insets[name][member]
    return zones, inset_mm


def _simplify(
    source: MakeHuman, mean: np.ndarray, zones: np.ndarray, eye: np.ndarray
) -> tuple[sparse.csr_matrix, np.ndarray, np.ndarray]:
    """Merge close vertices. Returns the matrix that averages them, the faces and their uv."""
    triangles = np.concatenate([source.triangles[name] for name in ('body', *_EYES)])
    used = np.unique(triangles[..., 0])
    cell_mm = np.array([_CELL_MM[name] for name in ZONES])[zones[used].astype(int), None]
    # The insides of the mouth and the eyes lie just behind the face, and must not merge with it.
    forwards = rig.vertex_normals(mean, triangles[..., 0].astype(np.int32))[used, 2] > 0
    is_face = forwards & (zones[used] == ZONES.index('head'))
    keys = np.column_stack([zones[used], is_face, np.floor(mean[used] / cell_mm)])
    cluster = np.zeros(len(mean), int)
    cluster[used] = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    faces, corners = cluster[triangles[..., 0]], triangles[..., 1]

    # Coordinates merge only along collapsed edges, so the two banks of a seam stay apart.
    collapsed = faces == np.roll(faces, 1, axis=1)
    edges = corners[collapsed], np.roll(corners, 1, axis=1)[collapsed]
    graph = sparse.coo_matrix((np.ones(collapsed.sum()), edges), (len(source.uv),) * 2)
    patch = connected_components(graph, directed=False)[1]
    uv = (_averager(patch, np.arange(len(patch)), len(patch)) @ source.uv)[patch[corners]]
    on_eye = zones[triangles[:, 0, 0]] == ZONES.index('eye')
    uv[on_eye] = 0.5 + (on_right(mean) - eye)[triangles[on_eye, :, 0], :2] / 36
    whole = ~collapsed.any(axis=1)
    return _averager(cluster[used], used, len(mean)), faces[whole], uv[whole]


def _averager(groups: np.ndarray, members: np.ndarray, size: int) -> sparse.csr_matrix:
    shares = 1 / np.bincount(groups)[groups]
    return sparse.csr_matrix((shares, (groups, members)), (groups.max() + 1, size))
