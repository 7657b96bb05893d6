import numpy as np
from scipy.spatial.transform import Rotation

from mmhandlift.kinematics.rotations import matrix_to_quaternion, quaternion_to_matrix


def test_conversions_agree_with_scipy_at_any_angle():
    axes = Rotation.random(50, rng=0).as_matrix()[:, 0]
    for angle in (0, 1e-9, 1, np.pi - 1e-9, np.pi):
        turns = Rotation.from_rotvec(angle * axes)
        matrices = turns.as_matrix()
        np.testing.assert_allclose(quaternion_to_matrix(turns.as_quat()), matrices, atol=1e-12)
        quaternions = matrix_to_quaternion(matrices)
        assert (quaternions[:, 3] >= 0).all()
        assert Rotation.from_quat(quaternions).approx_equal(turns, atol=1e-9).all()
