"""A posed person, or one arm of a person, somewhere in space."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mmhandlift.skeleton import from_layout
from mmhandlift.synth import contact, poses, rig
from mmhandlift.synth.looks import Outfit
from mmhandlift.synth.model import (
    BONES_A_SIDE,
    HEAD_BONE,
    LONE_ARM_STRETCH,
    SHAPE_STEP_MM,
    Surface,
    load_model,
    sample_shape,
)
from mmhandlift.synth.patterns import bumps
from mmhandlift.synth.rig import POINT
from mmhandlift.synth.shading import Mesh
from mmhandlift.synth.shadows import occlude
from mmhandlift.synth.vectors import add, clamp, dot, kernel, lean_kernel, put, rotate, row

_ARM = np.array([POINT[name] for name in ('wrist', 'elbow', 'elbow', 'shoulder')])


@dataclass(frozen=True)
class Limb:
    """One side of a body in a pose, in the body's frame.

    Attributes:
        side: 0 for left and 1 for right.
        motions: ``(NUM_ANGLES + 1, 7)`` of each hinge.
        points: The rig's points.
        capsules: ``(20, 7)`` round the hand's bones.
        held: The capsule that the hand has closed on, which has no radius if there is none.
        hand_axes: Columns that are the camera's axes when the fingers point up and the palm faces
            the camera.
    """

    side: int
    motions: np.ndarray
    points: np.ndarray
    capsules: np.ndarray
    held: np.ndarray
    hand_axes: np.ndarray

    @classmethod
    def posed(
        cls, skeleton: rig.Skeleton, side: int, angles_deg: np.ndarray, held: np.ndarray
    ) -> Limb:
        """Pose a side. `held` is as `poses.sample_hand` gives it."""
        limb = cls(
            side,
            np.empty((BONES_A_SIDE, 7)),
            np.empty_like(skeleton.points),
            np.empty((contact.NUM_BONES, 7)),
            held.copy(),
            load_model().hand_frame.copy(),
        )
        rig.articulate(skeleton, angles_deg, limb.motions, limb.points)
        _follow_wrist(side, limb.motions, limb.points, limb.held, limb.hand_axes)
        contact.fill_capsules(limb.points, skeleton.radii, limb.capsules)
        return limb

    def arm(self) -> np.ndarray:
        """Capsules round the forearm and the upper arm."""
        capsules = np.empty((2, 7))
        capsules[:, :6], capsules[:, 6] = self.points[_ARM].reshape(2, 6), (28, 45)
        return capsules

    @property
    def centre(self) -> np.ndarray:
        """The middle knuckle."""
        return self.points[POINT['middle_0']]


@dataclass(frozen=True)
class Figure:
    """A body with both limbs, or a lone arm.

    Attributes:
        shape: The weights of the model's shapes.
        skeleton: The skeleton that they give.
        limbs: One or two, of which the first is the one that the scene is about.
        rotation: From the body's frame to the camera's, with `shift_mm` after it.
    """

    shape: np.ndarray
    skeleton: rig.Skeleton
    limbs: tuple[Limb, ...] = ()
    rotation: np.ndarray = field(default_factory=np.eye(3).copy)
    shift_mm: np.ndarray = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def anyone(cls, rng: np.random.Generator) -> Figure:
        """Draw a build, as yet without limbs."""
        shape = sample_shape(rng)
        return cls(shape, load_model().skeleton(shape))

    def limb_choices(
        self,
        rng: np.random.Generator,
        side: int,
        captured: Sequence[np.ndarray],
        hanging: bool = False,
    ) -> Iterator[Limb]:
        """Draw one pose of a hand, then ever more arms that hold it clear of the body."""
        angles, held = poses.sample_hand(rng, self.skeleton, captured)
        obstacles = np.concatenate([self.trunk(), *(limb.capsules for limb in self.limbs)])
        while True:
            angles[: rig.HAND + 1] = poses.sample_limbs(rng, hanging)
            limb = Limb.posed(self.skeleton, side, angles, held)
            if contact.gap(limb.capsules, obstacles) > 0:
                yield limb
            hanging = hanging and rng.random() < 0.85

    def with_limb(self, limb: Limb) -> Figure:
        return replace(self, limbs=(*self.limbs, limb))

    def moved(self, rotation: np.ndarray, shift_mm: np.ndarray | float = 0.0) -> Figure:
        """The same figure, turned about the camera and then shifted."""
        shift_mm = rotation @ self.shift_mm + shift_mm
        return Figure(self.shape, self.skeleton, self.limbs, rotation @ self.rotation, shift_mm)

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        """Bring ``(..., 3)`` points from the body's frame."""
        return points @ self.rotation.T + self.shift_mm

    def joints_cam_mm(self, limb: Limb) -> np.ndarray:
        """A hand's 21 joints in the order of `mmhandlift.skeleton`."""
        return from_layout(self.to_camera(limb.points[: rig.HAND_POINTS]), 'coco')

    def hand_capsules(self, limb: Limb) -> np.ndarray:
        """A hand's capsules in the camera's frame."""
        return move_capsules(limb.capsules, self.rotation, self.shift_mm)

    def body_capsules(self) -> np.ndarray:
        """Capsules in the camera's frame round the arms, forearm first, and any trunk and head."""
        if len(self.limbs) == 1:
            capsules = self.limbs[0].arm()
            capsules[1, 3:6] += (capsules[1, 3:6] - capsules[1, :3]) * (LONE_ARM_STRETCH - 0.5)
        else:
            capsules = np.concatenate([*(limb.arm() for limb in self.limbs), self.trunk()])
        return move_capsules(capsules, self.rotation, self.shift_mm)

    def mesh(self, outfit: Outfit, occluders: np.ndarray) -> Mesh:
        """Dress and skin the figure. `occluders` are capsules that keep light from its hands."""
        model = load_model()
        surface = model.body if len(self.limbs) == 2 else model.arms[self.limbs[0].side]
        motions = np.zeros((HEAD_BONE + 1, 7))
        motions[:, 3] = 1
        for limb in self.limbs:
            motions[limb.side * BONES_A_SIDE :][:BONES_A_SIDE] = limb.motions
        motions[HEAD_BONE] = _nod(self.skeleton.points[POINT['head']], *outfit.head_turn)
        vertices, cover = _dress(surface, self.shape, outfit)
        rig.skin(vertices, surface.bones, surface.weights, motions)
        _place(vertices, self.rotation, self.shift_mm)
        normals = rig.vertex_normals(vertices, surface.faces)
        normals += np.float32(outfit.relief) * bumps()[: len(normals)]
        openness = np.ones(len(vertices), np.float32)
        for limb in self.limbs:
            capsules = np.concatenate([self.hand_capsules(limb), occluders]).astype(np.float32)
            chosen = np.flatnonzero(surface.hand == limb.side + 1)
            occlude(vertices, normals, chosen, capsules, openness)
        faces = surface.faces, surface.uv, surface.face_zones, surface.face_hand
        return Mesh(vertices, normals, cover, openness, *faces)

    def trunk(self) -> np.ndarray:
        """Capsules round the torso and the head, in the body's frame."""
        hip, shoulder, head = self.skeleton.points[[POINT['hip'], POINT['shoulder'], POINT['head']]]
        radius = 0.62 * abs(shoulder[0])
        x, top, z = 0.4 * radius, shoulder[1] - 0.7 * radius, shoulder[2] + 0.25 * radius
        return np.array(
            [
                (x, hip[1] - 150, z, x, top, z, radius),
                (-x, hip[1] - 150, z, -x, top, z, radius),
                (0, head[1] - 40, head[2] + 20, 0, head[1] + 50, head[2], 95),
            ]
        )


@kernel
def move_capsules(capsules: np.ndarray, rotation: np.ndarray, shift_mm: np.ndarray) -> np.ndarray:
    """Turn and then shift ``(N, 7)`` capsules."""
    moved = capsules.copy()
    for capsule in range(len(capsules)):
        for start in (0, 3):
            end = row(capsules, capsule, start)
            for axis in range(3):
                moved[capsule, start + axis] = dot(row(rotation, axis, 0), end) + shift_mm[axis]
    return moved


@lean_kernel
def _follow_wrist(
    side: int, motions: np.ndarray, points: np.ndarray, held: np.ndarray, axes: np.ndarray
) -> None:
    """Carry the held capsule and the hand's axes along, and mirror all for the left side."""
    mirror = 1.0 if side else -1.0
    for start in (0, 3):
        x, y, z = rig.move(motions, rig.HAND, (held[start], held[start + 1], held[start + 2]))
        held[start], held[start + 1], held[start + 2] = mirror * x, y, z
    for column, sign in enumerate((mirror, -1.0, -1.0)):
        axis = sign * axes[0, column], sign * axes[1, column], sign * axes[2, column]
        x, y, z = rotate(rig.rotation_of(motions, rig.HAND), axis)
        axes[0, column], axes[1, column], axes[2, column] = mirror * x, y, z
    for point in range(len(points)):
        points[point, 0] *= mirror
    for hinge in range(len(motions)):
        for column in (1, 2, 4):
            motions[hinge, column] *= mirror


def _nod(pivot: np.ndarray, pitch: float, yaw: float) -> tuple[float, ...]:
    q = pitch / 2, yaw / 2, 0.0, math.sqrt(1 - (pitch**2 + yaw**2) / 4)
    return *q, *(pivot - rotate(q, tuple(pivot)))


def _dress(surface: Surface, shape: np.ndarray, outfit: Outfit) -> tuple[np.ndarray, np.ndarray]:
    vertices = surface.vertices.copy()
    _add_shapes(vertices.ravel(), surface.shapes, (shape * SHAPE_STEP_MM).astype(np.float32))
    cover = _add_clothes(vertices, surface.normals, surface.zones, surface.inset_mm, outfit.cuts)
    return vertices, cover


@lean_kernel
def _add_shapes(values: np.ndarray, shapes: np.ndarray, weights: np.ndarray) -> None:
    for shape in range(len(shapes)):
        weight = weights[shape]
        if weight != 0:
            for index in range(len(values)):
                values[index] += weight * np.float32(shapes[shape, index])


@kernel
def _add_clothes(
    vertices: np.ndarray,
    normals: np.ndarray,
    zones: np.ndarray,
    inset_mm: np.ndarray,
    cuts: np.ndarray,
) -> np.ndarray:
    """Swell the covered vertices into loose, folded cloth, and say how far in each one is."""
    cover = np.empty(len(vertices), np.float32)
    for vertex in range(len(vertices)):
        hem_mm, slack_mm, phase = row(cuts, zones[vertex], 0)
        cover[vertex] = inset_mm[vertex] - hem_mm
        if cover[vertex] > 0:
            x, y, z = row(vertices, vertex, 0)
            # Two triangle waves make the folds, at a fraction of the cost of sines.
            wave = abs((0.011 * x + 0.017 * y + phase + 64) % 1 - 0.5)
            wave = abs((0.009 * (z - x) + 0.006 * y + wave + 64) % 1 - 0.5)
            swell = slack_mm * clamp(cover[vertex] / 8) * (0.6 + 1.6 * wave)
            put(vertices, vertex, add((x, y, z), row(normals, vertex, 0), swell))
    return cover


@lean_kernel
def _place(vertices: np.ndarray, rotation: np.ndarray, shift_mm: np.ndarray) -> None:
    for vertex in range(len(vertices)):
        point = row(vertices, vertex, 0)
        for axis in range(3):
            vertices[vertex, axis] = dot(row(rotation, axis, 0), point) + shift_mm[axis]
