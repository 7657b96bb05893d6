"""Paints creases, the palm, nails and flushed skin over MakeHuman's texture coordinates."""

import cv2
import numpy as np
from scipy import ndimage
from scipy.interpolate import make_interp_spline
from scipy.spatial import KDTree

from mmhandlift.synth import rig
from mmhandlift.synth.bake.joints import on_right, smoothstep, to_segment
from mmhandlift.synth.bake.makehuman import MakeHuman
from mmhandlift.synth.rig import DIGITS, POINT, hand_frame
from mmhandlift.synth.vectors import direction

SIZE = 2048
# Each line's strength and course. x runs from the little knuckle (0) to the index's (1), and y
# from the wrist (0) to the middle knuckle (1).
_PALM_LINES = (
    (1.0, [(-0.2, 0.70), (0.2, 0.75), (0.55, 0.85), (0.8, 1.02)]),
    (0.9, [(1.2, 0.80), (0.8, 0.73), (0.4, 0.62), (0.05, 0.47)]),
    (1.0, [(1.2, 0.77), (0.8, 0.62), (0.56, 0.36), (0.55, 0.06)]),
    (0.4, [(0.45, 0.1), (0.43, 0.4), (0.5, 0.6), (0.55, 0.8)]),
    (0.6, [(0.0, -0.02), (0.3, 0.01), (0.6, 0.01), (1.0, -0.03)]),
    (0.35, [(0.0, -0.11), (0.3, -0.09), (0.6, -0.09), (1.0, -0.12)]),
)
_VEINS = (
    (0.4, [(0.75, -0.1), (0.7, 0.25), (0.45, 0.45), (0.5, 0.85)]),
    (0.35, [(0.15, -0.1), (0.1, 0.2), (0.3, 0.45), (0.18, 0.8)]),
    (0.3, [(0.7, 0.25), (0.9, 0.4), (0.95, 0.55), (0.85, 0.8)]),
)


def paint_details(
    source: MakeHuman, vertices: np.ndarray, skeleton: rig.Skeleton, eye: np.ndarray
) -> np.ndarray:
    """``(SIZE, SIZE, 4)`` bytes: crease, palm, nail and flush. `eye` is the right eye's centre."""
    triangles = source.triangles['body']
    normals = rig.vertex_normals(vertices, triangles[..., 0].astype(np.int32))
    normals[vertices[:, 0] > 0, 0] *= -1
    painted, values = _unwrap(source.uv[triangles[..., 1]], triangles[..., 0], on_right(vertices))
    normal = _unwrap(source.uv[triangles[..., 1]], triangles[..., 0], normals)[1]
    near = np.linalg.norm(values - skeleton.points[POINT['middle_0']], axis=1) < 190
    layers = np.zeros((len(values), 4))
    layers[near] = _paint_hand(values[near], normal[near], skeleton)
    x, y, z = (values - eye).T
    brow = np.exp(-(((y - 21 + (x + 8) ** 2 / 130) / 3.8) ** 2)) * smoothstep(abs(x + 4), 28, 19)
    lashes = smoothstep(np.sqrt(x**2 + y**2 + z**2), 19, 16)
    layers[:, 0] += np.maximum(brow, lashes) * (z > -10)
    details = np.zeros((SIZE, SIZE, 4))
    details[painted] = layers
    details[..., 2] = source.mask('fingernails', SIZE)
    details[..., 3] += source.mask('lips', SIZE)
    # Sampling at a seam reaches a little beyond each island.
    distance, nearest = ndimage.distance_transform_edt(~painted, return_indices=True)
    details = details[tuple(nearest)] * (distance < 5)[..., None]
    return np.rint(np.clip(details, 0, 1) * 255).astype(np.uint8)


def _unwrap(uv: np.ndarray, faces: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The texels that the mesh covers, and per-vertex values interpolated at each."""
    corners = uv * SIZE - 0.5
    owner = np.full((SIZE, SIZE), -1, np.int32)
    for face, corner in enumerate(np.rint(corners * 16).astype(np.int32)):
        cv2.fillConvexPoly(owner, corner, (face,), shift=4)
    rows, columns = np.nonzero(owner >= 0)
    owners = owner[rows, columns]
    inverse = np.linalg.pinv(np.concatenate([corners, np.ones((len(uv), 3, 1))], axis=2))
    texels = np.column_stack([columns, rows, np.ones(len(rows))])
    shares = np.clip(np.einsum('na,nab->nb', texels, inverse[owners]), 0, 1)
    shares /= shares.sum(axis=1, keepdims=True)
    return owner >= 0, np.einsum('nb,nbc->nc', shares, values[faces[owners]])


def _paint_hand(at: np.ndarray, normals: np.ndarray, skeleton: rig.Skeleton) -> np.ndarray:
    points = skeleton.points
    frame = hand_frame(points)
    local = (at - points[POINT['wrist']]) @ frame
    distances = [
        to_segment(at, points[start], points[bone + 1]) - skeleton.radii[bone]
        for bone, start in enumerate(rig.BONE_STARTS)
    ]
    digit_of = np.argmin(distances, axis=0) // 4
    thumb_pad = np.cross(
        skeleton.axes[rig.ANGLE['thumb_ip']],
        direction(points[POINT['thumb_3']] - points[POINT['thumb_1']]),
    )
    on_thumb = smoothstep(np.min(distances[4:], axis=0) - np.min(distances[1:4], axis=0), 0, 25)
    facing = normals @ frame[:, 2] * (1 - on_thumb) + normals @ thumb_pad * on_thumb
    front, back = smoothstep(facing, -0.25, 0.35), smoothstep(facing, -0.2, -0.7)

    crease, flush = np.zeros((2, len(at)))
    for index, digit in enumerate(DIGITS):
        own = digit_of == index
        joints = points[POINT[f'{digit}_0'] :][:4]
        flush += 0.6 * own * np.exp(-((at - joints[3]) ** 2).sum(axis=1) / 15**2)
        for joint in range(3):
            along = (at - joints[joint]) @ direction(joints[joint + 1] - joints[joint])
            close = np.exp(-((at - joints[joint]) ** 2).sum(axis=1) / 14**2)
            flush += 0.9 * back * own * close * (index + joint > 0)
            if joint == 0:
                base = 0.5 * np.linalg.norm(joints[1] - joints[0])
                crease += 0.8 * front * own * (index > 0) * _line(along - base, 1.1)
                continue
            for offset in (-1.3, 1.3) if joint == 1 else (-1.0,):
                crease += 0.75 * front * own * _line(along - offset, 0.9)
            wrinkles = 0.5 + 0.5 * np.cos(along * (2.2 + 0.5 * facing))
            crease += (0.7 / joint) * back * own * wrinkles * _line(along, 5.5)
            crease += (0.8 / joint) * back * own * _line(along, 1.3)
        if index:
            tendon = to_segment(local * (1, 1, 0), *_tendon(points, joints[0], frame))
            # The hollows beside a tendon deepen towards its knuckle.
            crease += 0.33 * back * _line(tendon - 8, 3.0) * smoothstep(local[:, 1], 10, 70)

    little, index_knuckle, middle = (
        points[[POINT['little_0'], POINT['index_0'], POINT['middle_0']]] - points[POINT['wrist']]
    ) @ frame
    lines = [(front, 0.9, _PALM_LINES), (back, 2.0, _VEINS)]
    for face, width_mm, strength, course in ((f, w, *x) for f, w, each in lines for x in each):
        share = np.linspace(0, 1, 300)
        curve = make_interp_spline(np.linspace(0, 1, len(course)), course)(share)
        curve = curve * (index_knuckle[0] - little[0], middle[1]) + (little[0], 0)
        distance, nearest = KDTree(curve).query(local[:, :2])
        fade = smoothstep(share[nearest], 1.1, 0.7)
        profile = _line(distance, width_mm) * 0.8 + _line(distance, 3) * 0.2
        crease += strength * fade * face * profile
    palm = front * smoothstep(local[:, 1], -25, 8)
    return np.column_stack([crease, palm, np.zeros(len(at)), flush])


def _tendon(points: np.ndarray, knuckle: np.ndarray, frame: np.ndarray) -> np.ndarray:
    end = (knuckle - points[POINT['wrist']]) @ frame * (1, 0.92, 0)
    return np.array([end * (0.35, 0, 0), end])


def _line(distance_mm: np.ndarray, width_mm: float) -> np.ndarray:
    return np.exp(-((distance_mm / width_mm) ** 2))
