import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mmhandlift.geometry import camera_matrix, project
from mmhandlift.inference.hand import Hand
from mmhandlift.kinematics.forward import HINGE, MEAN_BONES, REST, Pose
from mmhandlift.results import Reporter


class Stage:
    """Seeded true hands before one camera, and what a network would say of them."""

    camera, size = camera_matrix(600, 600, 319.5, 239.5), (640, 480)

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def pose(self, is_right=True, curl=None, orientation=None, **degrees):
        """Each finger closed by a share of `curl`, and any hinge set by its name."""
        angles = REST.copy()
        curls = self.rng.random(4) if curl is None else [curl] * 4
        for finger, share in zip(('index', 'middle', 'ring', 'little'), curls, strict=True):
            rows = [HINGE[f'{finger}_{hinge}'] for hinge in ('mcp', 'spread', 'pip', 'dip')]
            angles[rows] = np.radians([70 * share, -3, 90 * share, 55 * share])
        angles[[HINGE[name] for name in degrees]] = np.radians(list(degrees.values()))
        if orientation is None:
            orientation = Rotation.random(rng=self.rng).as_matrix()
        return Pose(is_right, angles, orientation, 40 * MEAN_BONES)

    def sighting(self, pose, position=(60, -40, 500), noise_mm=0.0, score=0.95, track_id=None):
        joints, seen = pose.joints_mm + self.rng.normal(0, noise_mm, (2, 21, 3))
        joints = (joints - joints[0]) / 40
        keypoints = project(seen + position, self.camera)
        p_right = 0.9 if pose.is_right else 0.1
        return Hand(keypoints, np.full(21, score), joints, joints, p_right, 1, 1, None, track_id)

    def reporter(self, **options):
        usual = dict(bone_length=40, intrinsics=self.camera, mirrored=False, angles=True)
        return Reporter(**usual | {'smooth': True} | options)

    def still(self, hand, **options):
        return self.reporter(**options).report(hand, self.size, None).as_dict()

    def film(self, hands, **options):
        reporter = self.reporter(**options)
        return [reporter.report(hand, self.size, index / 30) for index, hand in enumerate(hands)]


@pytest.fixture
def stage():
    return Stage()
