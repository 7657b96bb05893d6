"""Networks that know the truth, so that everything round them can be checked exactly.

A scene's picture holds each pixel's x and y in blue and green, and the scene's number in red. From
those the oracle works out which crop it was given, and answers for the hand nearest its centre.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from mmhandlift import HandInferencer
from mmhandlift.crop import Crop
from mmhandlift.geometry import camera_matrix, project
from mmhandlift.inference.network import Network
from mmhandlift.skeleton import MEAN_BONE_MM, MIDDLE_MCP

WIDTH, HEIGHT, CROP = 256, 192, 64
PLACES = np.mgrid[:HEIGHT, :WIDTH][::-1]
# With this dither, a cut's rounding errors average out even where its grid fits the picture's.
PLACES[:, 1:-1, 1:-1] += np.random.default_rng(0).choice([-1, 0, 0, 1], (2, HEIGHT - 2, WIDTH - 2))


@dataclass
class TrueHand:
    """A hand in front of the oracle's camera. The fields after `is_right` can mislead."""

    joints_mm: np.ndarray
    position_mm: np.ndarray
    is_right: bool
    seen_right: bool
    presence: float = 1.0
    joint_score: float = 0.92
    findable: bool = True

    @property
    def keypoints(self):
        return project(self.joints_mm + self.position_mm, Oracle.camera)

    @property
    def box(self):
        return np.concatenate([self.keypoints.min(axis=0), self.keypoints.max(axis=0)])

    @property
    def in_view(self):
        return ((self.keypoints >= 0) & (self.keypoints < (WIDTH, HEIGHT))).all(axis=1).mean() > 0.4


class Oracle:
    camera = camera_matrix(300, 310, 127, 97)

    def __init__(self):
        self.scenes, self.extra_boxes, self.crops, self.searched = [], [], [], []
        self.noise_px, self.aimed = 0.0, False
        self._rng = np.random.default_rng(0)

    @property
    def networks(self):
        """The keywords with which a `HandInferencer` runs the oracle."""
        pose = Network(self.estimate, CROP, upright=True, virtual_camera=self.aimed)
        return {'model': pose, 'finder': Network(self.find, 192)}

    @staticmethod
    def hand(x, y=110, right=True, turn=0.0, depth_mm=900.0, **misleading):
        """A cupped hand about 45 pixels tall, with its palm at the pixel (x, y)."""
        bases = [(-35, -25), (-18, -36), (0, -42), (20, -38), (25, 22)]
        leans = [-0.3, -0.15, 0, 0.15, 0.9]
        joints = [(0, 0, 0)]
        for base, lean in zip(bases, leans, strict=True):
            joints.append((*base, 0))
            for length, curl in ((MEAN_BONE_MM, 0.2), (25, 0.5), (20, 0.8)):
                along = np.cos(curl) * np.array([np.sin(lean), -np.cos(lean)])
                joints.append(np.add(joints[-1], length * np.array([*along, -np.sin(curl)])))
        cos, sin = np.cos(turn), np.sin(turn)
        joints = np.array(joints) * (1 if right else -1, 1, 1)
        joints = joints @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        position = depth_mm * np.linalg.solve(Oracle.camera, [x, y, 1])
        return TrueHand(joints, position, right, **{'seen_right': right, **misleading})

    def picture(self, *hands):
        """A new scene."""
        self.scenes.append(hands)
        red = np.full((HEIGHT, WIDTH), 256 - len(self.scenes))
        return np.dstack([*PLACES, red]).astype(np.uint8)

    def video(self, path, scenes, times_s=None):
        """Write scenes without loss."""
        with av.open(str(path), 'w') as container:
            stream = container.add_stream('png', 30, width=WIDTH, height=HEIGHT, pix_fmt='rgb24')
            stream.codec_context.time_base = Fraction(1, 3000)
            for index, hands in enumerate(scenes):
                frame = av.VideoFrame.from_ndarray(self.picture(*hands), format='bgr24')
                frame.pts = round(3000 * (index / 30 if times_s is None else times_s[index]))
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    def find(self, images):
        found = np.zeros((len(images), 8, 5), np.float32)
        for image, rows in zip(images, found, strict=True):
            self.searched.append(number := 255 - int(image[0, 0, 2]))
            hands = [hand for hand in self.scenes[number] if hand.in_view and hand.findable]
            boxes = [[*hand.box, 0.9 - 0.1 * index] for index, hand in enumerate(hands)]
            for row, box in zip(rows, boxes + self.extra_boxes, strict=False):
                row[:] = box
        return (found[..., :4] + 0.5) * 0.75 - 0.5, found[..., 4]

    def estimate(self, cuts):
        return [np.array(each, np.float32) for each in zip(*map(self._see, cuts), strict=True)]

    def _see(self, cut):
        def away(hand):
            return np.linalg.norm(hand.keypoints[MIDDLE_MCP] - (crop.x, crop.y))

        red = cut[..., 2]
        # Pixels at the picture's edge are blended with black.
        inside = cv2.erode((red == red.max()).astype(np.uint8), np.ones((3, 3))) > 0
        scene = self.scenes[255 - red.max()] if red.any() and inside.sum() > 9 else []
        if scene:
            self.crops.append(crop := self._crop(np.argwhere(inside)[:, ::-1], cut[inside][:, :2]))
        hand = min((hand for hand in scene if hand.in_view), key=away, default=None)
        if hand is None or away(hand) > 0.4 * crop.size:
            flat = np.zeros((21, 3))
            return np.full((21, 2), CROP / 2), np.zeros(21), flat, 0.5, 0.0, flat
        keypoints = hand.keypoints + self._rng.normal(0, self.noise_px, (21, 2))
        joints = hand.joints_mm / MEAN_BONE_MM + self._rng.normal(0, self.noise_px / 13, (21, 3))
        both = [joints @ crop.axes.T, joints @ crop.axes.T * (1, 1, -1)]
        seen, other = both if hand.seen_right == hand.is_right else both[::-1]
        p_right = 0.95 if hand.seen_right != crop.mirrored else 0.05
        scores = np.full(21, hand.joint_score)
        return crop.to_crop(keypoints, CROP), scores, seen, p_right, hand.presence, other

    def _crop(self, in_cut, in_scene):
        """The crop that takes these pixels of a scene to those of a cut."""
        in_cut, camera = in_cut - (CROP - 1) / 2, self.camera if self.aimed else None
        if self.aimed:
            to_scene = cv2.findHomography(in_cut, in_scene.astype(float))[0]
        else:
            affine = np.linalg.lstsq(np.c_[in_cut, np.ones(len(in_cut))], in_scene)[0].T
            to_scene = np.r_[affine, [[0, 0, 1]]]
        x, y = to_scene[:2, 2]
        ends = cv2.perspectiveTransform(np.array([[[1.0, 0], [0, 1]]]), to_scene)[0]
        across, down = Crop(x, y, 1).aimed(camera).to_crop(ends, 1)
        mirrored = bool(np.linalg.det([across, down]) < 0)
        size, angle = CROP * math.hypot(*down), math.atan2(-down[0], down[1])
        return Crop(x, y, size, angle, mirrored).aimed(camera)


@pytest.fixture
def oracle():
    return Oracle()


@pytest.fixture
def inferencer(oracle):
    return HandInferencer(**oracle.networks)


@pytest.fixture
def hands_of(inferencer):
    """The list of hands of each picture or frame of a call."""
    return lambda *args, **options: [r['predictions'][0] for r in inferencer(*args, **options)]


@pytest.fixture
def clip(oracle, tmp_path):
    """Twenty frames of one hand."""
    return oracle.video(tmp_path / 'clip.mov', [[oracle.hand(90 + n)] for n in range(20)])


@pytest.fixture
def files():
    """Lists the files in a folder, the hidden record aside."""
    return lambda folder: sorted(
        str(path.relative_to(folder))
        for path in folder.rglob('*')
        if path.is_file() and '.mmhandlift' not in path.parts
    )
