"""Follows one hand's skeleton through its sightings: its shape settles and its motion is calmed."""

import math

import numpy as np

from mmhandlift.geometry import camera_matrix, invert
from mmhandlift.inference.hand import Hand
from mmhandlift.kinematics.evidence import Evidence
from mmhandlift.kinematics.fit import NUM_SHAPES, Fit, fit_hand
from mmhandlift.kinematics.forward import MIRROR, Pose, joints_of, turns_of
from mmhandlift.kinematics.rotations import matrix_to_quaternion, quaternion_to_matrix, unit
from mmhandlift.kinematics.smoothing import OneEuro
from mmhandlift.skeleton import MIDDLE_MCP

#: From this sighting of a track on, its bones do not change.
SETTLED_AFTER = 15
# What a sighting with perfect scores adds to the precision of the shape so far.
_HOLD_A_SIGHTING = 3.0
# The changes that count as one hand size for the smoothing: of an angle in radians, of a
# quaternion, and of the logarithm of the depth.
_ANGLE_SIZE, _TURN_SIZE, _DEPTH_SIZE = 0.7, 0.4, 1.0
# A smoothed hand's depth changes by at most this share in a second: 1 m/s at half a metre.
_MAX_DEPTH_RATE = 2.0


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
        self._context: tuple[bool, tuple[int, int]] | None = None

    def _restart(self) -> None:
        """Forget the motion. The shape stays, as it is the same person's."""
        self._angles: np.ndarray | None = None
        self._quaternion = np.zeros(4)
        self._depth: tuple[float, float] | None = None
        self._filters = {name: OneEuro() for name in ('angles', 'turn', 'place')}

    def __call__(
        self, hand: Hand, image_size: tuple[int, int], time_s: float | None
    ) -> tuple[Pose, np.ndarray | None]:
        """The next pose, and the palm centre in camera millimetres if the sighting fixes it."""
        if self._context != (context := (hand.is_right, image_size)):
            self._context = context
            self._restart()
        evidence = Evidence(hand, self._intrinsics, image_size)
        fit = self._fit(evidence, float(hand.scores.mean()))
        bones = fit.bones
        millimetres = self._bone_length / math.hypot(*bones[MIDDLE_MCP].tolist())
        orientation = evidence.view.T @ (fit.palm if hand.is_right else fit.palm * MIRROR)
        angles, place = fit.angles, evidence.place(joints_of(turns_of(fit.angles, fit.palm), bones))
        if place is not None:
            place[2] *= millimetres
        if self._smooth and time_s is not None:
            # A blend of angles within their limits is within them too.
            angles = self._filters['angles'](angles[:, None], time_s, _ANGLE_SIZE)[:, 0]
            orientation = self._smooth_turn(orientation, time_s)
            place = None if place is None else self._smooth_place(place, time_s, hand.size_px)
        pose = Pose(hand.is_right, angles, orientation, bones * millimetres)
        return pose, None if place is None else self._position(place, image_size)

    def _fit(self, evidence: Evidence, score: float) -> Fit:
        hold = self._hold if self._sightings < SETTLED_AFTER else math.inf
        fit = fit_hand(evidence, self._shape, hold, self._angles)
        self._angles, self._shape = fit.angles, fit.shape
        self._hold += _HOLD_A_SIGHTING * score**2
        self._sightings += 1
        return fit

    def _smooth_turn(self, orientation: np.ndarray, time_s: float) -> np.ndarray:
        quaternion = matrix_to_quaternion(orientation)
        if quaternion @ self._quaternion < 0:
            quaternion = -quaternion
        self._quaternion = unit(self._filters['turn'](quaternion, time_s, _TURN_SIZE))
        return quaternion_to_matrix(self._quaternion)

    def _smooth_place(self, place: np.ndarray, time_s: float, size_px: float) -> np.ndarray:
        rows = np.array([place[:2], (math.log(place[2]), 0)])
        sizes = np.array([[size_px], [_DEPTH_SIZE]])
        (x, y), (depth, _) = self._filters['place'](rows, time_s, sizes).tolist()
        if self._depth:
            before, before_s = self._depth
            most = _MAX_DEPTH_RATE * abs(time_s - before_s)
            depth = min(max(depth, before - most), before + most)
        self._depth = depth, time_s
        return np.array([x, y, math.exp(depth)])

    def _position(self, place: np.ndarray, image_size: tuple[int, int]) -> np.ndarray:
        camera = self._intrinsics
        if camera is None:
            (width, height), focal = image_size, max(image_size)
            camera = camera_matrix(focal, focal, (width - 1) / 2, (height - 1) / 2)
        x, y, mm_a_pixel = place.tolist()
        return invert(camera) @ (x, y, 1) * (mm_a_pixel * camera[0, 0])
