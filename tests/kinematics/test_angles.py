import numpy as np
import pytest

from mmhandlift.kinematics.angles import ANGLE_NAMES, joint_angles


@pytest.mark.parametrize('is_right', [False, True])
def test_angles_come_back_from_any_view_place_and_size(random_hand, is_right):
    for scale in np.geomspace(0.01, 100, 50):
        joints, angles = random_hand(is_right)
        found = joint_angles(scale * joints + (5, -7, 600), is_right)
        np.testing.assert_allclose(list(found.values()), angles, atol=1e-6)


def test_names():
    assert ANGLE_NAMES[:2] == ('little_mcp_flexion', 'little_mcp_abduction')
    assert ANGLE_NAMES[-3:] == ('thumb_cmc_abduction', 'thumb_mcp_flexion', 'thumb_ip_flexion')


def test_a_collapsed_hand_has_finite_angles():
    assert np.isfinite(list(joint_angles(np.zeros((21, 3)), True).values())).all()
