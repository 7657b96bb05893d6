import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mmhandlift.skeleton import FINGERS


def _hand(angles_deg, is_right):
    """Forward kinematics by the documented convention, written apart from the code under test.

    The right hand has its thumb towards x, its fingers towards y and its palm towards z.
    """
    bases = [(-35, 25, 0), (-18, 36, 0), (0, 42, 0), (20, 38, 0), (25, -22, 5)]
    joints = [np.zeros(3)]
    for finger, base, angles in zip(FINGERS, bases, np.reshape(angles_deg, (5, 4)), strict=True):
        flexion, abduction, second, third = angles
        if finger == 'thumb':
            turn = Rotation.from_euler('ZX', [-abduction, flexion], degrees=True)
        else:
            turn = Rotation.from_euler('XZ', [flexion, -abduction], degrees=True)
        joints.append(np.array(base, float))
        for length, bend in ((40, 0), (25, second), (20, third)):
            turn = turn * Rotation.from_euler('X', bend, degrees=True)
            joints.append(joints[-1] + turn.apply([0, length, 0]))
    return np.array(joints) * (1 if is_right else -1, 1, 1)


@pytest.fixture
def random_hand():
    """Gives seeded joints in millimetres, turned any way, with the 20 angles that made them."""
    rng = np.random.default_rng(0)

    def draw(is_right):
        angles = rng.uniform([-20, -25, -15, -15], [100, 25, 110, 80], (5, 4))
        angles[-1] = rng.uniform([-10, -10, 0, 0], [70, 100, 70, 80])
        turn = Rotation.from_quat(rng.standard_normal(4))
        return turn.apply(_hand(angles, is_right)), angles.ravel()

    return draw
