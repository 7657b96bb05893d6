"""Decides who stands where before the camera, and what else is there."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from mmhandlift.crop import Crop, Framing
from mmhandlift.geometry import camera_matrix, in_picture, project
from mmhandlift.skeleton import NUM_JOINTS, SIDES
from mmhandlift.synth import props
from mmhandlift.synth.chance import log_uniform, pick
from mmhandlift.synth.contact import gap
from mmhandlift.synth.figure import Figure, Limb, move_capsules
from mmhandlift.synth.raster import NEAR_MM
from mmhandlift.synth.rig import HAND_POINTS, POINT
from mmhandlift.synth.scene import Hand
from mmhandlift.synth.vectors import direction, frame_along, turn

Captured = Sequence[np.ndarray]
_DOWN, _AHEAD = np.eye(3)[1:]
_CAMERA = np.zeros((1, 7))
_ALL_JOINTS = np.ones(NUM_JOINTS, bool)
# About the longer side of the box round a hand in an average pose.
_HAND_MM = 120.0
_MIDDLE_FINGER = [POINT[f'middle_{joint}'] for joint in range(3)]
# How far interlaced fingers may sink into each other, which stands for flesh giving way.
_SQUEEZE_MM = 13.0


@dataclass
class Stage:
    """All that a camera sees, in its frame.

    Attributes:
        size: The picture's width and height.
        intrinsics: The camera's matrix.
        room_to_camera: The rotation from a level camera's frame.
    """

    size: tuple[int, int]
    intrinsics: np.ndarray
    room_to_camera: np.ndarray
    figures: list[Figure] = field(default_factory=list)
    things: list[props.Prop] = field(default_factory=list)

    def inside(self, points_cam: np.ndarray, margin_px: float = 0.0) -> np.ndarray:
        """Which of ``(N, 3)`` points fall in the picture."""
        within = in_picture(project(points_cam, self.intrinsics), *self.size, margin_px)
        return within & (points_cam[:, 2] > NEAR_MM)

    def label(self, figure: Figure, limb: Limb) -> Hand:
        """A hand's labels, as if nothing covered it."""
        joints = figure.joints_cam_mm(limb)
        return Hand(SIDES[limb.side], joints, project(joints, self.intrinsics), self.inside(joints))

    def in_view(self, figure: Figure) -> list[Limb]:
        """The limbs whose hands may reach into the picture."""
        limbs = []
        for limb in figure.limbs:
            points = figure.to_camera(limb.points[:HAND_POINTS])
            flesh_px = 25 * self.intrinsics[0, 0] / max(points[0, 2], NEAR_MM)
            if self.inside(points, flesh_px).any():
                limbs.append(limb)
        return limbs

    def admits(self, figure: Figure) -> bool:
        """Whether the camera is outside a figure, and any hand that shows is wholly before it."""
        return gap(_CAMERA, figure.body_capsules()) > 2 * NEAR_MM and all(
            figure.to_camera(limb.points[:HAND_POINTS])[:, 2].min() > 3 * NEAR_MM
            for limb in self.in_view(figure)
        )

    def ray(self, rng: np.random.Generator, margin: float = 0.0) -> np.ndarray:
        """A random point at depth 1, this share of the picture or more from its edges."""
        pixel = rng.uniform(margin, 1 - margin, 2) * self.size
        return np.append((pixel - self.intrinsics[:2, 2]) / self.intrinsics[0, 0], 1)


def stage_subject(
    rng: np.random.Generator, captured: Captured, size: int, framing: Framing
) -> Stage:
    """One arm, with the camera of the crop that `framing` draws round its hand."""
    figure = _facing_camera(rng, captured, log_uniform(rng, 280, 2000))
    figure = figure.moved(turn(rng.standard_normal(3) * (0.08, 0.08, 0)))
    # Only the ratio of the crop to the focal length matters, so any long one will do.
    keypoints_px = project(figure.joints_cam_mm(figure.limbs[0]), camera_matrix(1e4, 1e4, 0, 0))
    crop = framing(keypoints_px, _ALL_JOINTS, rng)
    crop = Crop(crop.x, crop.y, crop.size, crop.angle)
    focal = 1e4 * size / crop.size
    intrinsics = camera_matrix(focal, focal, *crop.to_crop(np.zeros(2), size))
    figure = figure.moved(crop.axes)
    return Stage((size, size), intrinsics, _room_of(figure), [figure])


def complete_crop(
    rng: np.random.Generator, captured: Captured, stage: Stage, occluders: bool
) -> None:
    """Give the subject a body, and perhaps company."""
    subject = stage.figures[0]
    centre = subject.to_camera(subject.limbs[0].centre)
    # A body costs a third of a crop's time, so it is left out unless it would show.
    behind = centre * (1 + 700 / centre[2])
    view = np.array([[*centre, *behind, 0.45 * behind[2] * stage.size[0] / stage.intrinsics[0, 0]]])
    if gap(view, move_capsules(subject.trunk(), subject.rotation, subject.shift_mm)) < 0:
        whole = _with_body(rng, captured, subject)
        if stage.admits(whole) and (occluders or len(stage.in_view(whole)) == 1):
            stage.figures[0] = whole
    if len(stage.figures[0].limbs) == 1 and rng.random() < 0.2:
        _add_face_behind(rng, captured, stage)
    if rng.random() < 0.15:
        _add_clutter(rng, stage, centre[2] + rng.uniform(250, 600), 0.6)
    if not occluders:
        return
    if rng.random() < 0.22:
        stage.figures += filter(stage.admits, _other_hand(rng, captured, subject))
    if rng.random() < 0.07:
        _add_clutter(rng, stage, centre[2] - rng.uniform(110, 160), 0.4)
    add_belongings(rng, stage)


def stage_no_hand(rng: np.random.Generator, captured: Captured, size: int) -> Stage:
    """A crop of what is mistaken for a hand: a face, an elbow, a sleeve, or clutter."""
    distance = log_uniform(rng, 500, 2000)
    focal, centre = size * distance / log_uniform(rng, 140, 450), (size - 1) / 2
    roll = turn(_AHEAD * rng.uniform(-math.pi, math.pi))
    stage = Stage((size, size), camera_matrix(focal, focal, centre, centre), roll)
    if rng.random() < 0.6:
        _add_bystander(rng, captured, stage, distance, 0.3)
    for _ in range(pick(rng, (0, 0, 1, 2, 4))):
        _add_clutter(rng, stage, distance * rng.uniform(0.8, 1.3), 0.6)
    return stage


def stage_scene(
    rng: np.random.Generator, captured: Captured, size: tuple[int, int], hands: int, occluders: bool
) -> Stage:
    """A whole picture, with about `hands` hands in view and never more."""
    width, height = size
    focal = max(size) * log_uniform(rng, 0.6, 1.7)
    intrinsics = camera_matrix(focal, focal, (width - 1) / 2, (height - 1) / 2)
    stage = Stage(size, intrinsics, turn(rng.standard_normal(3) * (0.2, 0, 0.1)))
    largest = 1.05 / math.sqrt(max(hands, 1))
    hand_px = min(size) * 0.08 * (largest / 0.08) ** rng.beta(1.4, 1.1)
    distance = max(focal * _HAND_MM / hand_px, 230)
    for _ in range(12 * hands):
        if not hands:
            break
        figure = _facing_camera(rng, captured, distance * rng.uniform(0.9, 1.25))
        # People aim cameras at each other, so the hand is mostly on the side away from its body.
        trunk = figure.to_camera(figure.skeleton.points[POINT['neck']])
        rays = [stage.ray(rng, 0.35 * hand_px / min(size)) for _ in range(pick(rng, (1, 2, 3)))]
        ray = min(rays, key=lambda ray: np.abs(ray[:2] + trunk[:2] / distance).sum())
        figure = figure.moved(frame_along(ray, _DOWN))
        if not (hand_px > min(size) / 5 and _leaves_view(stage, figure)):
            figure = _with_body(rng, captured, figure)
        added = [figure]
        if occluders and hands > 1 and rng.random() < 0.4:
            others = _other_hand(rng, captured, figure)
            added += [arm for arm in others if _leaves_view(stage, arm)]
        count = sum(len(stage.in_view(each)) for each in added)
        if count <= hands and _has_room(stage, figure):
            if not stage.figures:
                stage.room_to_camera = _room_of(figure)
            stage.figures += added
            hands -= count
    if stage.figures and rng.random() < 0.2:
        _add_face_behind(rng, captured, stage)
    elif rng.random() < (0.25 if stage.figures else 0.65):
        _add_bystander(rng, captured, stage, max(distance, 450) * rng.uniform(1, 1.6), 0.15)
    for _ in range(pick(rng, (0, 0, 1, 2, 4))):
        _add_clutter(rng, stage, distance * rng.uniform(0.8 if occluders else 1.6, 2), 0.35)
    if occluders:
        add_belongings(rng, stage)
    return stage


def add_belongings(rng: np.random.Generator, stage: Stage) -> None:
    """Add what each hand holds and wears."""
    for figure in stage.figures:
        for limb in figure.limbs:
            stage.things += props.held_by(rng, figure, limb) + props.worn_by(rng, figure, limb)


def _facing_camera(rng: np.random.Generator, captured: Captured, distance_mm: float) -> Figure:
    """An arm whose hand is on the optical axis, seen from where the body is not in the way.

    The view of the hand is drawn first and the arm is fitted to it, so that the body does not
    bias which sides of the hand are seen.
    """
    figure = Figure.anyone(rng)
    side, hanging = int(rng.integers(2)), rng.random() < 0.15
    for attempt, limb in enumerate(figure.limb_choices(rng, side, captured, hanging)):
        # No arm clears the view from straight behind the wrist.
        if attempt % 12 == 0:
            towards = _view_of_hand(rng)
        to_camera = limb.hand_axes @ towards
        # Cameras are mostly level with people and in front of them.
        likelihood = (1 - 0.75 * abs(to_camera[1])) * (1 if to_camera[2] > -0.2 else 0.5)
        if rng.random() < likelihood:
            sight = np.array([[*limb.centre, *(limb.centre + to_camera * distance_mm), 25]])
            if gap(sight, figure.trunk()) > 0 and gap(sight, limb.arm()) > -15:
                break
    roll = rng.uniform(-math.pi, math.pi) if rng.random() < 0.12 else rng.normal(0, 0.15)
    rotation = turn(_AHEAD * roll) @ frame_along(-to_camera, -_DOWN).T
    return figure.with_limb(limb).moved(rotation, _AHEAD * distance_mm - rotation @ limb.centre)


def _view_of_hand(rng: np.random.Generator) -> np.ndarray:
    """A direction to the camera among `Limb.hand_axes`: any at all, but often palm or back."""
    kind, towards = rng.random(), rng.standard_normal(3)
    if kind < 0.4:
        towards = towards * 0.42 + (-_AHEAD if kind < 0.2 else _AHEAD)
    return direction(towards)


def _with_body(rng: np.random.Generator, captured: Captured, figure: Figure) -> Figure:
    choices = figure.limb_choices(rng, 1 - figure.limbs[0].side, captured, rng.random() < 0.55)
    return figure.with_limb(next(choices))


def _room_of(figure: Figure) -> np.ndarray:
    """The room in which a figure stands upright. A body's y is up and a room's is down."""
    return figure.rotation * (1, -1, -1)


def _other_hand(rng: np.random.Generator, captured: Captured, subject: Figure) -> list[Figure]:
    """The subject's other arm with its hand against the first, if it leaves that one in sight."""
    arms = (_interlaced if rng.random() < 0.3 else _touching)(rng, captured, subject)
    sight = np.array([[0, 0, 0, *subject.to_camera(subject.limbs[0].centre), 10]])
    return [arm for arm in arms if gap(sight, arm.body_capsules()) > 0]


def _interlaced(rng: np.random.Generator, captured: Captured, subject: Figure) -> list[Figure]:
    """The subject's other arm, palm to palm, with its fingers between the subject's."""
    own = subject.limbs[0]
    fixed = subject.hand_capsules(own)
    for _ in range(8):
        other = Figure(subject.shape, subject.skeleton)
        limb = next(other.limb_choices(rng, 1 - own.side, captured))
        facing = turn(np.array([-rng.uniform(0.7, 2), 0, 0])) * (-1, 1, -1)
        rotation = subject.rotation @ own.hand_axes @ facing @ limb.hand_axes.T
        here, there = (each.points[_MIDDLE_FINGER].mean(axis=0) for each in (own, limb))
        crossing = subject.to_camera(here + own.hand_axes[:, 0] * pick(rng, (-11, 11)))
        other = other.with_limb(limb).moved(rotation, crossing - rotation @ there)
        if gap(fixed, other.hand_capsules(limb)) > -_SQUEEZE_MM:
            return [other]
    return []


def _touching(rng: np.random.Generator, captured: Captured, subject: Figure) -> list[Figure]:
    """The subject's other arm, brought in from one side until it touches or nearly does."""
    own = subject.limbs[0]
    other = Figure(subject.shape, subject.skeleton)
    limb = next(other.limb_choices(rng, 1 - own.side, captured))
    approach = direction(rng.standard_normal(3) * (1, 1, 0.7))
    forearm = limb.points[POINT['elbow']] - limb.centre
    trailing = approach + rng.normal(0, 0.7, 3)
    rotation = frame_along(trailing, rng.standard_normal(3)) @ frame_along(forearm, _DOWN).T
    start = subject.to_camera(own.centre) + rng.normal(0, 25, 3) + 300 * approach
    other = other.with_limb(limb).moved(rotation, start - rotation @ limb.centre)
    fixed = np.concatenate([subject.hand_capsules(own), subject.body_capsules()[:1]])
    wanted_mm = pick(rng, (0, 0, 15, 40))
    for _ in range(6):
        moving = np.concatenate([other.hand_capsules(limb), other.body_capsules()[:1]])
        clearance = gap(fixed, moving)
        if clearance < -1:
            return []
        other = other.moved(np.eye(3), -approach * max(clearance - wanted_mm, 0))
    return [other]


def _leaves_view(stage: Stage, arm: Figure) -> bool:
    """Whether a lone arm is out of the picture before its shoulder, and clear of the camera."""
    shoulder = arm.to_camera(arm.limbs[0].points[POINT['shoulder']])
    ends = np.array([shoulder, arm.body_capsules()[1, 3:6]])
    return stage.admits(arm) and not stage.inside(ends, 0.2 * min(stage.size)).any()


def _has_room(stage: Stage, figure: Figure) -> bool:
    """Whether a newcomer is clear of the camera and of others, and leaves their hands in sight."""
    if not stage.admits(figure):
        return False
    whole = np.concatenate([figure.body_capsules(), *map(figure.hand_capsules, figure.limbs)])
    for other in stage.figures:
        sight = np.array([[0, 0, 0, *other.to_camera(other.limbs[0].centre), 0]])
        taken = [other.body_capsules(), *map(other.hand_capsules, other.limbs), sight]
        if gap(whole, np.concatenate(taken)) < 0:
            return False
    return True


def _add_bystander(
    rng: np.random.Generator, captured: Captured, stage: Stage, distance_mm: float, margin: float
) -> None:
    """Add someone whose face, elbow, shoulder or knee is in view and whose hands are not."""
    parts = ('head', 'head', 'head', 'neck', 'elbow', 'elbow', 'shoulder', 'knee')
    places = ((pick(rng, parts), stage.ray(rng, margin) * distance_mm) for _ in range(6))
    _add_body(rng, captured, stage, Figure.anyone(rng), places)


def _add_face_behind(rng: np.random.Generator, captured: Captured, stage: Stage) -> None:
    """Add a face of the first hand's own skin just behind it, as when someone signs or poses."""
    subject = stage.figures[0]
    centre = subject.to_camera(subject.limbs[0].centre)
    behind = (centre * (1 + gap_mm / centre[2]) for gap_mm in rng.uniform(170, 380, 6))
    places = (('head', at + rng.normal(0, (90, 60, 0))) for at in behind)
    _add_body(rng, captured, stage, Figure(subject.shape, subject.skeleton), places)


def _add_body(
    rng: np.random.Generator,
    captured: Captured,
    stage: Stage,
    body: Figure,
    places: Iterable[tuple[str, np.ndarray]],
) -> None:
    """Put a part of a body at the first of some places where it fits and its hands do not show."""
    for side in range(2):
        body = body.with_limb(next(body.limb_choices(rng, side, captured, rng.random() < 0.8)))
    for part, place in places:
        rotation = (
            stage.room_to_camera @ turn(rng.standard_normal(3) * (0.15, 0.9, 0.1)) * (1, -1, -1)
        )
        at = rotation @ pick(rng, body.limbs).points[POINT[part]]
        figure = body.moved(rotation, place - at)
        if not stage.in_view(figure) and _has_room(stage, figure):
            stage.figures.append(figure)
            return


def _add_clutter(rng: np.random.Generator, stage: Stage, depth_mm: float, most: float) -> None:
    """Add an object that spans up to twice `most` of the picture, unless it would be in a hand."""
    view_mm = depth_mm * min(stage.size) / stage.intrinsics[0, 0]
    size_mm = min(view_mm * most * rng.uniform(0.3, 1), 0.5 * depth_mm)
    thing = props.clutter(rng, stage.ray(rng) * depth_mm, size_mm)
    hands = (figure.hand_capsules(limb) for figure in stage.figures for limb in figure.limbs)
    if all(gap(thing.capsule()[None], hand) > 5 for hand in hands):
        stage.things.append(thing)
