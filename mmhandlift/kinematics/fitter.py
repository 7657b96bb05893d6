"""Follows one hand's skeleton through its sightings: its shape settles and its motion is calmed."""

import math
from dataclasses import replace

import numpy as np

from mmhandlift.geometry import camera_matrix
from mmhandlift.inference.hand import Hand
from mmhandlift.kinematics.evidence import Evidence
from mmhandlift.kinematics.fit import NUM_SHAPES, fit_hand
from mmhandlift.kinematics.forward import MIRROR, Pose
from mmhandlift.kinematics.position import palm_depth, palm_position
from mmhandlift.kinematics.rotations import matrix_to_quaternion, quaternion_to_matrix, unit
from mmhandlift.kinematics.smoothing import OneEuro
from mmhandlift.skeleton import BONES, MIDDLE_MCP, MIDDLE_PIP, PALM

#: From this sighting of a track on, its bones do not change.
SETTLED_AFTER = 15
# What a sighting with perfect scores adds to the precision of the shape so far.
_HOLD_A_SIGHTING = 3.0
# The changes that count as one hand size for the smoothing: of an angle in radians, of a
# quaternion, and of the logarithm of the depth.
_ANGLE_SIZE, _TURN_SIZE, _DEPTH_SIZE = 0.7, 0.5, 0.5
# A smoothed hand's depth changes by at most this share in a second: 1 m/s at half a metre.
_MAX_DEPTH_RATE = 2.0
# After a longer gap, the last pose says nothing of the next.
_MAX_GAP_S = 0.5
_REFERENCE_BONE = BONES.index((MIDDLE_MCP, MIDDLE_PIP))


class Fitter:
    """Fits the sightings of one track, or the one sighting of a still hand.

    Args:
        bone_length: The reference bone in millimetres.
        intrinsics: The camera's matrix. Without it, places are those of a centred camera whose
            focal length is the picture's longer side.
        smooth: Whether to smooth over time.
    """

    def __init__(self, bone_length: float, intrinsics: np.ndarray | None, smooth: bool) -> None:
        self._bone_length, self._intrinsics, self._smooth = bone_length, intrinsics, smooth
        self._shape, self._hold, self._sightings = np.zeros(NUM_SHAPES), 0.0, 0
        self._time_s = 0.0
        self._depth: tuple[float, float] | None = None
        self._context: tuple[bool, tuple[int, int]] | None = None

    def _restart(self) -> None:
        """Forget the motion. The shape and the last depth stay, as it is still the same hand."""
        self._angles: np.ndarray | None = None
        self._quaternion = np.zeros(4)
        self._filters = {name: OneEuro() for name in ('2d', 'angles', 'turn', 'depth')}

    def __call__(
        self, hand: Hand, image_size: tuple[int, int], time_s: float | None
    ) -> tuple[Hand, Pose, np.ndarray | None]:
        """Take the next sighting. A still has no time.

        Returns:
            The hand with its 2D joints smoothed, its pose, and its palm centre in camera
            millimetres if the sighting fixes that.
        """
        context, last_s, self._time_s = (hand.is_right, image_size), self._time_s, time_s or 0.0
        if context != self._context or self._time_s - last_s > _MAX_GAP_S:
            self._context = context
            self._restart()
        pose = self._fit(hand, image_size)
        camera = self._intrinsics
        if camera is None:
            # The pose is then as a camera sees it that faces the hand.
            focal, palm_px = max(image_size), hand.keypoints_px[PALM]
            camera = camera_matrix(focal, focal, *palm_px.tolist())
        # Depth is read before smoothing, whose lag would make moving fingers look like distance.
        depth_mm = palm_depth(pose.joints_mm, hand, camera)
        if self._smooth and time_s is not None:
            keypoints_px = self._filters['2d'](hand.keypoints_px, time_s, hand.size_px)
            hand, pose = replace(hand, keypoints_px=keypoints_px), self._smooth_pose(pose, time_s)
            depth_mm = depth_mm and self._smooth_depth(depth_mm, time_s)
        if depth_mm is None:
            return hand, pose, None
        position_mm = palm_position(pose.joints_mm, hand, camera, depth_mm)
        if self._intrinsics is None:
            position_mm[:2] += (palm_px - np.subtract(image_size, 1) / 2) * (depth_mm / focal)
        return hand, pose, position_mm

    def _fit(self, hand: Hand, image_size: tuple[int, int]) -> Pose:
        evidence = Evidence(hand, self._intrinsics, image_size)
        hold = self._hold if self._sightings < SETTLED_AFTER else math.inf
        fit = fit_hand(evidence, self._shape, hold, self._angles)
        self._angles, self._shape = fit.angles, fit.shape
        self._hold += _HOLD_A_SIGHTING * hand.joint_score**2
        self._sightings += 1
        bones = fit.bones
        bones *= self._bone_length / math.hypot(*bones[_REFERENCE_BONE].tolist())
        orientation = evidence.view.T @ (fit.palm if hand.is_right else fit.palm * MIRROR)
        return Pose(hand.is_right, fit.angles, orientation, bones)

    def _smooth_pose(self, pose: Pose, time_s: float) -> Pose:
        # A blend of angles within their limits is within them too.
        angles = self._filters['angles'](pose.angles[:, None], time_s, _ANGLE_SIZE)[:, 0]
        quaternion = matrix_to_quaternion(pose.orientation)
        if quaternion @ self._quaternion < 0:
            quaternion = -quaternion
        self._quaternion = unit(self._filters['turn'](quaternion, time_s, _TURN_SIZE))
        return Pose(pose.is_right, angles, quaternion_to_matrix(self._quaternion), pose.bones_mm)

    def _smooth_depth(self, depth_mm: float, time_s: float) -> float:
        depth = self._filters['depth'](np.log([depth_mm]), time_s, _DEPTH_SIZE).item()
        if self._depth:
            before, before_s = self._depth
            most = _MAX_DEPTH_RATE * abs(time_s - before_s)
            depth = min(max(depth, before - most), before + most)
        self._depth = depth, time_s
        return math.exp(depth)
