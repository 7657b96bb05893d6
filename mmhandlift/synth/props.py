"""Things other than people: what a hand holds or wears, and clutter."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from mmhandlift.synth import rig
from mmhandlift.synth.chance import log_uniform, pick
from mmhandlift.synth.figure import Figure, Limb, move_capsules
from mmhandlift.synth.rig import POINT
from mmhandlift.synth.shading import Mesh
from mmhandlift.synth.vectors import any_rotation, frame_along

# The exponents of a superellipsoid round its z axis and along it.
BALL, CYLINDER, BOX, PEBBLE = (1.0, 1.0), (1.0, 0.15), (0.2, 0.15), (0.6, 0.5)
_AROUND, _ALONG = 16, 9


@dataclass(frozen=True)
class Prop:
    """A rounded solid in the camera's frame.

    Attributes:
        form: One of `BALL`, `CYLINDER`, `BOX` and `PEBBLE`.
        centre_mm: Its middle.
        axes: Its half extents, as the columns of a matrix.
    """

    form: tuple[float, float]
    centre_mm: np.ndarray
    axes: np.ndarray

    def capsule(self) -> np.ndarray:
        """A capsule along z that roughly fills it."""
        x, y, z = np.linalg.norm(self.axes, axis=0)
        radius = min(math.sqrt(x * y), z)
        half = self.axes[:, 2] * (1 - radius / z)
        return np.array([*(self.centre_mm - half), *(self.centre_mm + half), radius])

    def mesh(self) -> Mesh:
        unit = _unit_mesh(self.form)
        vertices = (unit.vertices @ self.axes.T + self.centre_mm).astype(np.float32)
        return unit._replace(vertices=vertices, normals=rig.vertex_normals(vertices, unit.faces))


def held_by(rng: np.random.Generator, figure: Figure, limb: Limb) -> list[Prop]:
    """What the hand has closed on, if anything."""
    if not limb.held[6]:
        return []
    capsule = move_capsules(limb.held[None], figure.rotation, figure.shift_mm)[0]
    start, end, radius = capsule[:3], capsule[3:6], capsule[6]
    half_length = np.linalg.norm(end - start) / 2
    if half_length < 1:
        return [Prop(pick(rng, (BALL, BALL, PEBBLE)), start, any_rotation(rng) * radius)]
    form = pick(rng, (CYLINDER, CYLINDER, PEBBLE, BOX))
    frame = frame_along(end - start, figure.rotation @ limb.hand_axes[:, 2])
    width = radius * (0.85 if form == BOX else 1)
    return [Prop(form, (start + end) / 2, frame * (width, width, half_length + radius / 2))]


def worn_by(rng: np.random.Generator, figure: Figure, limb: Limb) -> list[Prop]:
    """Sometimes a ring, and sometimes a watch or a bracelet."""
    has_ring, has_watch = rng.random() < 0.12, rng.random() < 0.12
    if not (has_ring or has_watch):
        return []
    points = figure.to_camera(limb.points)
    palm = figure.rotation @ limb.hand_axes[:, 2]
    radii = figure.skeleton.radii
    worn = []
    if has_ring:
        base = POINT[pick(rng, ('ring_0', 'ring_0', 'middle_0', 'index_0'))]
        bone = points[base + 1] - points[base]
        size = radii[base] + 1.2, radii[base] + 1.5, rng.uniform(1.5, 3.5)
        worn.append(Prop(CYLINDER, points[base] + 0.68 * bone, frame_along(bone, palm) * size))
    if has_watch:
        carpus = points[POINT['carpus']]
        frame = frame_along(points[POINT['elbow']] - carpus, palm)
        extents = 2.75 * radii[0], 2.2 * radii[0], rng.uniform(3, 14)
        worn.append(Prop(CYLINDER, carpus + frame[:, 2] * rng.uniform(12, 30), frame * extents))
    return worn


def clutter(rng: np.random.Generator, centre_mm: np.ndarray, size_mm: float) -> Prop:
    """A ball, a box, a sheet or a rod whose longest half extent is `size_mm`."""
    width = log_uniform(rng, 0.06, 1)
    extents = np.array([width, width * pick(rng, (1, 1, 0.6, 0.15)), 1]) * size_mm
    return Prop(pick(rng, (BALL, CYLINDER, BOX, PEBBLE)), centre_mm, any_rotation(rng) * extents)


@cache
def _unit_mesh(form: tuple[float, float]) -> Mesh:
    def power(values: np.ndarray, exponent: float) -> np.ndarray:
        return np.sign(values) * np.abs(values.round(9)) ** exponent

    along, around = np.mgrid[: _ALONG + 1, :_AROUND]
    latitude, longitude = (along / _ALONG - 0.5) * math.pi, (around + 0.5) / _AROUND * math.tau
    girth = power(np.cos(latitude), form[1])
    x, y = (girth * power(wave(longitude), form[0]) for wave in (np.cos, np.sin))
    vertices = np.stack([x, y, power(np.sin(latitude), form[1])], axis=-1).reshape(-1, 3)
    corners = np.stack([along[:-1], around[:-1]], axis=-1).reshape(-1, 1, 2)
    corners = np.add(corners, [(0, 0), (0, 1), (1, 1), (0, 0), (1, 1), (1, 0)]).reshape(-1, 3, 2)
    faces = (corners[..., 0] * _AROUND + corners[..., 1] % _AROUND).astype(np.int32)
    uv = np.stack([corners[..., 1] / _AROUND, vertices[faces, 2] / 2 + 0.5], axis=-1)
    ones, zeros = np.ones(len(vertices), np.float32), np.zeros(len(faces), np.uint8)
    return Mesh(vertices, vertices, ones, ones, faces, uv.astype(np.float32), zeros, zeros)
