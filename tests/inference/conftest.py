"""Networks that know the truth, so that everything round them can be checked exactly.

A scene's picture holds its number in red. The oracle answers for the hand nearest a crop's centre.
"""

from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
import pytest

from mmhandlift import HandInferencer
from mmhandlift.geometry import camera_matrix, project
from mmhandlift.inference.network import Network
from mmhandlift.skeleton import MEAN_BONE_MM, MIDDLE_MCP

WIDTH, HEIGHT, CROP = 256, 192, 48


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
        self.noise_px = 0.0
        self._rng = np.random.default_rng(0)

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
        y, x = np.mgrid[:HEIGHT, :WIDTH]
        return np.dstack([x, y, np.full_like(x, len(self.scenes))]).astype(np.uint8)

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
            self.searched.append(int(image[0, 0, 2]) - 1)
            hands = [
                hand for hand in self.scenes[self.searched[-1]] if hand.in_view and hand.findable
            ]
            boxes = [[*hand.box, 0.9 - 0.1 * index] for index, hand in enumerate(hands)]
            for row, box in zip(rows, boxes + self.extra_boxes, strict=False):
                row[:] = box
        return (found[..., :4] + 0.5) * 0.75 - 0.5, found[..., 4]

    def cut(self, crop, image, size):
        """Stands in for `Crop.cut`: the pixels say which crop of which scene this is."""
        self.crops.append(crop)
        pixels = np.zeros((size, size, 3), np.uint8)
        pixels[0, 0] = *divmod(len(self.crops) - 1, 256), image[0, 0, 2]
        return pixels

    def estimate(self, crops):
        rows = [self._see(self.crops[256 * a + b], n) for a, b, n in crops[:, 0, 0].tolist()]
        return [np.array(each, np.float32) for each in zip(*rows, strict=True)]

    def _see(self, crop, number):
        def away(hand):
            return np.linalg.norm(hand.keypoints[MIDDLE_MCP] - (crop.x, crop.y))

        hand = min((h for h in self.scenes[number - 1] if h.in_view), key=away, default=None)
        if hand is None or away(hand) > 0.4 * crop.size:
            flat = np.zeros((21, 3))
            return np.full((21, 2), CROP / 2), np.zeros(21), flat, 0.5, 0.0, flat
        keypoints = hand.keypoints + self._rng.normal(0, self.noise_px, (21, 2))
        joints = hand.joints_mm / MEAN_BONE_MM + self._rng.normal(0, self.noise_px / 13, (21, 3))
        joints = joints @ crop.axes.T
        seen, other = [joints, joints * (1, 1, -1)][
            :: 1 if hand.seen_right == hand.is_right else -1
        ]
        right = 0.95 if hand.seen_right != crop.mirrored else 0.05
        return (
            crop.to_crop(keypoints, CROP),
            np.full(21, hand.joint_score),
            seen,
            right,
            hand.presence,
            other,
        )


@pytest.fixture
def oracle(monkeypatch):
    """An oracle, which every `HandInferencer` now runs in place of its networks."""
    oracle = Oracle()
    networks = {
        'pose': Network(oracle.estimate, CROP, True, True),
        'finder': Network(oracle.find, 192),
    }
    monkeypatch.setattr('mmhandlift.inferencer.ModelFiles.of', lambda kind, *_: kind)
    monkeypatch.setattr('mmhandlift.inferencer.open_network', lambda kind, *_: networks[kind])
    monkeypatch.setattr('mmhandlift.crop.Crop.cut', lambda *args: oracle.cut(*args))
    return oracle


@pytest.fixture
def inferencer(oracle):
    return HandInferencer()


@pytest.fixture
def hands_of(inferencer):
    """The list of hands of each picture or frame of a call."""
    return lambda *args, **options: [r['predictions'][0] for r in inferencer(*args, **options)]
