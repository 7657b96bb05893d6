import numpy as np

from mmhandlift.geometry import camera_matrix, project
from mmhandlift.kinematics.position import palm_position

CAMERA = camera_matrix(600, 620, 310, 250)


def test_true_joints_give_the_true_position(random_hand):
    for position in np.random.default_rng(1).uniform([-400, -300, 250], [400, 300, 3000], (50, 3)):
        joints, _ = random_hand(True)
        found = palm_position(project(joints + position, CAMERA), joints, CAMERA, np.zeros(21))
        np.testing.assert_allclose(found, position, atol=1e-6)


def test_a_joint_with_a_low_score_hardly_counts(random_hand):
    joints, position = random_hand(True)[0], np.array([50, 20, 500])
    keypoints, scores = project(joints + position, CAMERA), np.ones(21)
    keypoints[4] += 60
    assert np.linalg.norm(palm_position(keypoints, joints, CAMERA, scores) - position) > 5
    scores[4] = 0
    assert np.linalg.norm(palm_position(keypoints, joints, CAMERA, scores) - position) < 1
