import numpy as np

from mmhandlift.kinematics import forward
from mmhandlift.kinematics.angles import ANGLE_LIMITS, named_angles
from mmhandlift.kinematics.mesh import load_mesh
from mmhandlift.skeleton import FINGERS, from_layout


def test_the_fit_and_the_renderer_move_one_skeleton():
    from mmhandlift.synth import rig
    from mmhandlift.synth.model import load_model

    skeleton, rng = load_model().mean, np.random.default_rng(0)
    for angles in rng.uniform(forward.LOW, forward.HIGH, (10, forward.NUM_HINGES)):
        degrees = np.append(skeleton.rest_deg[: -forward.NUM_HINGES], np.degrees(angles))
        points = np.empty_like(skeleton.points)
        rig.articulate(skeleton, degrees, np.empty((rig.NUM_ANGLES + 1, 7)), points)
        ours = forward.joints_of(forward.turns_of(angles, np.eye(3)), forward.MEAN_BONES)
        theirs = forward.from_body(from_layout(points[:21], 'coco'))
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_named_angles_keep_their_limits_and_the_thumb_s_give_its_direction():
    rng = np.random.default_rng(0)
    shares = rng.uniform(-0.3, 1.3, (200, forward.NUM_HINGES)).clip(0, 1)
    for angles in forward.LOW + shares * (forward.HIGH - forward.LOW):
        named = named_angles(angles)
        assert all(low <= round(named[k], 4) <= high for k, (low, high) in ANGLE_LIMITS.items())
        joints = forward.Pose(True, angles, np.eye(3), forward.MEAN_BONES).joints_mm
        x, y, z = joints[FINGERS['thumb'][1]] - joints[FINGERS['thumb'][0]]
        np.testing.assert_allclose(
            [named['thumb_cmc_abduction'], named['thumb_cmc_flexion']],
            np.degrees([np.arctan2(x, y), np.arctan2(z, np.hypot(x, y))]),
            atol=1e-6,
        )


def test_the_mesh_is_closed_and_faces_outwards():
    mesh = load_mesh()
    edges = mesh.triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2).tolist()
    assert sorted(edges) == sorted(edge[::-1] for edge in edges)
    assert len(mesh.vertices) - len(edges) // 2 + len(mesh.triangles) == 2
    millilitres = np.linalg.det(mesh.vertices[mesh.triangles] * 4).sum() / 6
    assert 250 < millilitres < 600
    np.testing.assert_allclose(mesh.weights.sum(axis=1), 1, atol=1e-6)
