"""The baked body: its mesh, its shapes and its skin details. `bake` writes what this reads.

V counts vertices, F triangles and S shapes.
"""

from dataclasses import dataclass, fields, replace
from functools import cache

import numpy as np

from mmhandlift.kinematics.anatomy import BODY_ASSET
from mmhandlift.synth import rig
from mmhandlift.synth.vectors import direction

#: Whole people, of whom each body is a blend.
ARCHETYPES = tuple(
    f'{sex}_{kind}'
    for sex in ('female', 'male')
    for kind in ('african', 'asian', 'caucasian', 'child', 'old')
)
#: Changes on top of that, with the range of each one's weight.
TRAITS = {
    'heavy': (-0.5, 1.0),
    'muscular': (-0.4, 0.8),
    'thick_fingers': (-0.3, 1.1),
    'long_fingers': (-0.45, 0.5),
    'thick_wrist': (-0.4, 0.8),
    'thick_forearm': (-0.4, 0.8),
    'wide_hand': (-1.0, 1.0),
    'thick_hand': (-1.0, 1.0),
    'long_palm': (-1.0, 1.0),
    **{f'long_{digit}': (-1.0, 1.0) for digit in rig.DIGITS},
}
_TRAIT_LOW, _TRAIT_HIGH = np.array(list(TRAITS.values())).T
#: Parts that are dressed alike.
ZONES = ('arm', 'torso', 'leg', 'foot', 'head', 'eye')
#: Bones are the left side's motions, the right side's, and then the head's.
BONES_A_SIDE = rig.NUM_ANGLES + 1
HEAD_BONE = 2 * BONES_A_SIDE
#: Shapes are stored as whole multiples of this.
SHAPE_STEP_MM = 0.04
#: How many times its true length a lone arm's upper arm is drawn, so that it leaves the picture.
LONE_ARM_STRETCH = 6.0


@dataclass(frozen=True)
class Surface:
    """A skinned mesh.

    Attributes:
        vertices: ``(V, 3)`` of the mean body.
        normals: ``(V, 3)`` of the same.
        shapes: ``(S, V * 3)`` changes to the vertices, in steps of `SHAPE_STEP_MM`.
        bones: ``(V, 4)`` bones that move each vertex.
        weights: ``(V, 4)`` their shares, in falling order.
        zones: ``(V,)`` indices into `ZONES`.
        inset_mm: ``(V,)`` distance into the zone from where its garment can begin, such as from
            the wrist up the arm.
        hand: ``(V,)`` 1 on the left hand, 2 on the right, else 0.
        faces: ``(F, 3)`` vertices, anticlockwise from outside.
        uv: ``(F, 3, 2)`` MakeHuman texture coordinates, with v downwards.
        face_zones: ``(F,)`` indices into `ZONES`.
        face_hand: ``(F,)`` as `hand`.
    """

    vertices: np.ndarray
    normals: np.ndarray
    shapes: np.ndarray
    bones: np.ndarray
    weights: np.ndarray
    zones: np.ndarray
    inset_mm: np.ndarray
    hand: np.ndarray
    faces: np.ndarray
    uv: np.ndarray
    face_zones: np.ndarray
    face_hand: np.ndarray

    def part(self, keep: np.ndarray) -> Surface:
        """The mesh among the vertices that a ``(V,)`` mask keeps."""
        whole = keep[self.faces].all(axis=1)
        per_vertex = ('vertices', 'normals', 'bones', 'weights', 'zones', 'inset_mm', 'hand')
        return replace(
            self,
            shapes=np.ascontiguousarray(self.shapes[:, keep.repeat(3)]),
            faces=(np.cumsum(keep, dtype=np.int32) - 1)[self.faces[whole]],
            **{name: getattr(self, name)[keep] for name in per_vertex},
            **{name: getattr(self, name)[whole] for name in ('uv', 'face_zones', 'face_hand')},
        )


@dataclass(frozen=True)
class Model:
    """All that is baked.

    Attributes:
        body: The whole person.
        arms: The left and the right arm alone, with lengthened upper arms.
        mean: The mean body's skeleton.
        point_shapes: ``(S, P * 3)`` changes to its points.
        radius_shapes: ``(S, 20)`` changes to its radii.
        hand_frame: The right hand's axes as columns, as the mesh stands.
        details: ``(T, T, 4)`` bytes over the texture's coordinates: crease, palm, nail and flush.
    """

    body: Surface
    arms: tuple[Surface, ...]
    mean: rig.Skeleton
    point_shapes: np.ndarray
    radius_shapes: np.ndarray
    hand_frame: np.ndarray
    details: np.ndarray

    def skeleton(self, shape: np.ndarray) -> rig.Skeleton:
        """The skeleton of a body with these ``(S,)`` weights."""
        points = self.mean.points + (shape @ self.point_shapes).reshape(-1, 3)
        # The palm cups about the line that holds its centre, so no bone from there changes length.
        axes = self.mean.axes.copy()
        axes[rig.ANGLE['ring_cup'] : rig.THUMB] = direction(
            points[rig.POINT['middle_0']] - points[rig.POINT['wrist']]
        )
        radii = self.mean.radii + shape @ self.radius_shapes
        return rig.Skeleton(points, radii, axes, self.mean.rest_deg)


@cache
def load_model() -> Model:
    """Read the asset, once a process."""
    with np.load(BODY_ASSET) as file:
        data = dict(file)
    faces = data['faces'] = data['faces'].astype(np.int32)
    body = Surface(
        normals=rig.vertex_normals(data['vertices'], faces),
        face_zones=data['zones'][faces].max(axis=1),
        face_hand=data['hand'][faces].min(axis=1),
        **{field.name: data[field.name] for field in fields(Surface) if field.name in data},
    )
    mean = rig.Skeleton(*(data[name] for name in rig.Skeleton._fields))
    return Model(
        body,
        tuple(_lone_arm(body, mean, side) for side in range(2)),
        mean,
        *(data[name] for name in ('point_shapes', 'radius_shapes', 'hand_frame', 'details')),
    )


def sample_shape(rng: np.random.Generator) -> np.ndarray:
    """``(S,)`` weights of a person between ten years and old age."""
    male = rng.beta(0.4, 0.4)
    age = rng.uniform(-1, 1)
    child, old = max(-age, 0) ** 3, max(age, 0)
    origins = rng.standard_exponential(3) ** 2
    kinds = np.array([*(origins * ((1 - child - old) / origins.sum())), child, old])
    traits = _TRAIT_LOW + (_TRAIT_HIGH - _TRAIT_LOW) * rng.beta(2, 2, len(TRAITS))
    return np.concatenate([kinds * (1 - male), kinds * male, traits])


def _lone_arm(body: Surface, skeleton: rig.Skeleton, side: int) -> Surface:
    mirror = np.array([1 if side else -1, 1, 1])
    elbow, shoulder = skeleton.points[[rig.POINT['elbow'], rig.POINT['shoulder']]] * mirror
    upwards, length = direction(shoulder - elbow), np.linalg.norm(shoulder - elbow)
    along = (body.vertices - elbow) @ upwards
    on_side = (body.vertices[:, 0] < 0) == bool(side)
    keep = (body.zones == ZONES.index('arm')) & on_side & (along < 0.85 * length)
    arm = body.part(keep)
    # The elbow keeps its shape, and what lies above it owes nothing to the missing torso.
    beyond = np.maximum(along[keep] - 0.25 * length, 0)
    arm.vertices[:] += (beyond * LONE_ARM_STRETCH / 0.6)[:, None] * upwards
    arm.bones[beyond > 0] = side * BONES_A_SIDE + rig.ANGLE['shoulder_twist']
    return arm
