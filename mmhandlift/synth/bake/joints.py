"""Where the joints are, which way they turn, and which skin goes with them."""

import math

import numpy as np

from mmhandlift.synth import rig
from mmhandlift.synth.bake.makehuman import MakeHuman
from mmhandlift.synth.model import BONES_A_SIDE, HEAD_BONE
from mmhandlift.synth.rig import ANGLE, DIGITS, POINT, hand_frame
from mmhandlift.synth.vectors import direction, frame_along

#: From MakeHuman's joints to those that MediaPipe means, as percentages of the distance from the
#: carpus to the middle fingertip (1 % is about 1.8 mm), along `joint_axes`.
#: `benchmarks/renderer_judge.py --offsets` prints what is left to add.
CALIBRATION = np.array(
    [
        (-0.7, 7.8, 1.6),  # wrist
        (2.8, -2.4, 8.2),  # thumb_0
        (-1.6, 4.5, 0.8),  # thumb_1
        (-0.1, -1.9, 2.1),  # thumb_2
        (-0.7, -3.9, 0.8),  # thumb_3
        (-1.2, -4.1, 1.8),  # index_0
        (-0.3, 0.6, 2.4),  # index_1
        (0.2, 0.6, 1.6),  # index_2
        (0.4, -4.0, 0.4),  # index_3
        (1.4, -3.5, 3.8),  # middle_0
        (0.7, 0.1, 2.6),  # middle_1
        (0.5, -1.4, 1.6),  # middle_2
        (0.7, -5.1, 0.1),  # middle_3
        (1.5, -3.1, 4.3),  # ring_0
        (0.3, 0.5, 2.8),  # ring_1
        (0.1, -0.7, 2.1),  # ring_2
        (0.6, -5.1, 0.5),  # ring_3
        (2.0, -2.3, 2.1),  # little_0
        (0.1, 0.3, 1.6),  # little_1
        (0.1, 0.0, 1.0),  # little_2
        (0.4, -3.3, 0.1),  # little_3
    ]
)
_CUBES = (
    'r-hand',
    *(f'r-finger-{digit}-{joint}' for digit in range(1, 6) for joint in range(1, 5)),
    *('r-hand', 'r-elbow', 'r-shoulder', 'r-upper-leg', 'r-knee', 'neck', 'head'),
)
_PALM_RADIUS = 0.066


def smoothstep(value: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 at `start`, 1 at `end`, and level at both."""
    share = np.clip((value - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def on_right(vertices: np.ndarray) -> np.ndarray:
    """Mirror the body's left half onto its right."""
    return np.column_stack([-np.abs(vertices[:, 0]), vertices[:, 1:]])


def to_segment(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The distance of each point from a line segment."""
    along = np.clip((points - start) @ (end - start) / ((end - start) ** 2).sum(), 0, 1)
    return np.linalg.norm(points - start - along[:, None] * (end - start), axis=1)


def joint_axes(points: np.ndarray) -> np.ndarray:
    """``(21, 3, 3)`` axes at a right hand's joints: sideways, along the bone, and to the palm."""
    hand = hand_frame(points)
    axes = [hand]
    for bone, start in enumerate(rig.BONE_STARTS):
        along = points[bone + 1] - points[start]
        if start == POINT['wrist']:
            axes.append(hand)
        elif bone < POINT['thumb_3']:
            # The thumb may lie along the hand's x, but never along its own pad.
            pad = hand @ (-0.7, -0.3, -0.6)
            axes.append(frame_along(np.cross(np.cross(along, pad), along), along))
        else:
            axes.append(frame_along(np.cross(hand[:, 0], along), along))
    return np.array(axes)


def rig_points(source: MakeHuman, vertices: np.ndarray) -> np.ndarray:
    """MakeHuman's own joints in a body of any shape."""
    return np.array([vertices[source.group(f'joint-{cube}')].mean(axis=0) for cube in _CUBES])


def find_points(source: MakeHuman, vertices: np.ndarray) -> np.ndarray:
    """The same joints, calibrated."""
    points = rig_points(source, vertices)
    offsets = np.einsum('jab,jb->ja', joint_axes(points), CALIBRATION)
    points[: rig.HAND_POINTS] += offsets * _hand_length(points) / 100
    points[[POINT['neck'], POINT['head']], 0] = 0
    return points


def find_radii(vertices: np.ndarray, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How thick the flesh is round each of the hand's bones."""
    radii = np.full(len(rig.BONE_STARTS), _PALM_RADIUS * _hand_length(points))
    for bone, start in enumerate(rig.BONE_STARTS):
        if start != POINT['wrist']:
            own = weights[:, BONES_A_SIDE + rig.CARRIERS[bone + 1]] > 0.55
            distances = to_segment(vertices[own], points[start], points[bone + 1])
            radii[bone] = np.median(distances)
    return radii


def find_hinges(
    points: np.ndarray, uncalibrated: np.ndarray, thumb_nail: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each hinge's axis, and its angle in degrees as the mesh stands.

    Args:
        points: The rig's points.
        uncalibrated: MakeHuman's, which run along the middle of each finger and so say when it is
            straight.
        thumb_nail: The direction in which the right thumb's nail faces.
    """
    hinges: dict[str, tuple[np.ndarray, float]] = {}

    def bone(start: str, end: str) -> np.ndarray:
        return direction(points[POINT[end]] - points[POINT[start]])

    def hinge(name: str, axis: np.ndarray, zero: np.ndarray, now: np.ndarray) -> np.ndarray:
        axis = direction(axis)
        hinges[name] = axis, math.degrees(rig.angle_about(axis, zero, now))
        return axis

    left, up, ahead = np.eye(3)
    thigh = bone('hip', 'knee')
    hinge('hip_flex', -left, -up, thigh)
    hinge('hip_spread', -ahead, -up, thigh)
    hinge('knee', left, thigh, thigh)
    upper, fore = bone('shoulder', 'elbow'), bone('elbow', 'carpus')
    hinge('shoulder_swing', up, -left, upper)
    lift = hinge('shoulder_lift', np.cross(-up, upper), -up, upper)
    elbow = hinge('elbow', np.cross(upper, fore), upper, fore)
    hinge('shoulder_twist', -upper, lift, elbow)
    x, y, z = hand_frame(points).T
    hinge('pronation', -fore, np.cross(elbow, fore), x)
    hinge('wrist_flex', x, fore, y)
    hinge('wrist_spread', -z, fore, y)
    hinge('ring_cup', y, x, x)
    hinge('little_cup', y, x, x)

    first, second, third = (bone(f'thumb_{joint}', f'thumb_{joint + 1}') for joint in range(3))
    hinge('thumb_oppose', -y, x, first)
    hinge('thumb_open', np.cross(y, first), y, first)
    bend = hinge('thumb_mcp', np.cross(thumb_nail, second), first, second)
    hinge('thumb_spread', np.cross(second, bend), first, second)
    hinge('thumb_ip', bend, second, third)
    for digit in DIGITS[1:]:
        first, second, third = map(
            direction, np.diff(uncalibrated[POINT[f'{digit}_0'] :][:4], axis=0)
        )
        splay = math.radians(rig.SPLAY_DEG[digit])
        across = x * math.cos(splay) + y * math.sin(splay)
        hinge(f'{digit}_mcp', across, y, first)
        palmwards = direction(np.cross(across, first))
        parallel = np.cross(palmwards, across) * math.cos(splay) + across * math.sin(splay)
        hinge(f'{digit}_spread', -palmwards, parallel, first)
        bend = hinge(f'{digit}_pip', np.cross(first, palmwards), first, second)
        hinge(f'{digit}_dip', bend, second, third)
    axes, angles = zip(*(hinges[name] for name in rig.ANGLES), strict=True)
    return np.array(axes), np.array(angles)


def find_weights(source: MakeHuman, vertices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """``(V, bones)`` skin weights: MakeHuman's, merged into our bones and moved to our joints."""
    side = np.zeros((len(vertices), BONES_A_SIDE))
    head = np.zeros(len(vertices))
    for name, weight in source.bone_weights().items():
        name = name.split('.')[0]
        if name.startswith(('spine', 'root', 'pelvis', 'clavicle', 'breast', 'neck01')):
            side[:, rig.TORSO] += weight
        elif name.startswith('shoulder'):
            side[:, [rig.TORSO, ANGLE['shoulder_lift']]] += weight[:, None] * (0.7, 0.3)
        elif (hinge := _hinge_of(name)) is not None:
            side[:, ANGLE[hinge]] += weight
        else:
            head += weight
    right = on_right(vertices)
    _twist_forearm(side, right, points)
    _move_knuckles(side, right, points)
    is_right = vertices[:, :1] < 0
    weights = np.column_stack([side * ~is_right, side * is_right, head])
    weights[weights.sum(axis=1) == 0, HEAD_BONE] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def _hand_length(points: np.ndarray) -> float:
    return float(np.linalg.norm(points[POINT['middle_3']] - points[POINT['carpus']]))


def _hinge_of(bone: str) -> str | None:
    if bone.startswith('finger'):
        return rig.ANGLES[rig.CARRIERS[POINT[f'{DIGITS[int(bone[6]) - 1]}_{bone[8]}']]]
    prefixes = {
        'upperleg': 'hip_spread',
        ('lowerleg', 'foot', 'toe'): 'knee',
        'upperarm': 'shoulder_twist',
        'lowerarm': 'elbow',
        'metacarpal3': 'ring_cup',
        'metacarpal4': 'little_cup',
        ('wrist', 'metacarpal'): 'wrist_spread',
    }
    return next((hinge for start, hinge in prefixes.items() if bone.startswith(start)), None)  # type: ignore[arg-type]


def _twist_forearm(weights: np.ndarray, vertices: np.ndarray, points: np.ndarray) -> None:
    elbow, carpus = points[POINT['elbow']], points[POINT['carpus']]
    along = (vertices - elbow) @ (carpus - elbow) / ((carpus - elbow) ** 2).sum()
    twisted = weights[:, ANGLE['elbow']] * np.clip(along, 0, 1)
    weights[:, ANGLE['pronation']] += twisted
    weights[:, ANGLE['elbow']] -= twisted


def _move_knuckles(weights: np.ndarray, vertices: np.ndarray, points: np.ndarray) -> None:
    """Let each finger take the palm's pad with it, since MakeHuman bends it at the web."""
    palm = [rig.HAND, ANGLE['ring_cup'], ANGLE['little_cup']]
    frame = hand_frame(points)
    offsets = [(vertices - points[POINT[f'{digit}_0']]) @ frame for digit in DIGITS[1:]]
    nearness = np.array([np.exp(-((offset[:, 0] / 11) ** 2)) + 1e-30 for offset in offsets])
    shares = nearness / nearness.sum(axis=0)
    wanted = np.array([smoothstep(offset[:, 1], -11, 11) for offset in offsets]) * shares
    in_palm, in_fingers = weights[:, palm].sum(axis=1), weights[:, rig.FINGERS : rig.TORSO].sum(1)
    taken = np.clip(wanted.sum(axis=0) * (in_palm + in_fingers) - in_fingers, 0, in_palm)
    for digit, share in zip(DIGITS[1:], wanted / (wanted.sum(axis=0) + 1e-30), strict=True):
        weights[:, ANGLE[f'{digit}_spread']] += taken * share
    weights[:, palm] *= (1 - taken / (in_palm + 1e-30))[:, None]
