import io

import bvhio
import numpy as np
import pytest

from mmhandlift.kinematics.bvh import BvhRecorder
from mmhandlift.skeleton import BONES, JOINT_NAMES


def record(path, poses, is_right, times_s=None):
    recorder = BvhRecorder(io.StringIO(), 25, is_right)
    for index, joints in enumerate(poses):
        recorder.add(index / 25 if times_s is None else times_s[index], joints)
    with path.open('w') as file:
        recorder.save(file)
    return str(path)


def play(path):
    """Our 21 joints in camera axes for each frame, by an outside reader's forward kinematics."""
    bvh, root = bvhio.readAsBvh(path), bvhio.readAsHierarchy(path)
    ends = {joint.Name: joint.EndSite for joint, *_ in bvh.Root.layout()}
    nodes = {joint.Name: joint for joint, *_ in root.layout()}
    # The reader turns each joint's frame so that its y runs along the bone.
    lengths = {name: np.linalg.norm(end) for name, end in ends.items()}
    frames = []
    for frame in range(bvh.FrameCount):
        root.loadPose(frame)
        joints = []
        for before, name in zip((None, *JOINT_NAMES), JOINT_NAMES, strict=False):
            if name in nodes:
                joints.append(np.array(nodes[name].PositionWorld))
            else:
                joints.append(joints[-1] + lengths[before] * np.array(nodes[before].UpWorld))
        frames.append(joints)
    return np.array(frames) * (1, -1, -1)


@pytest.mark.parametrize('is_right', [False, True])
def test_an_outside_reader_gets_our_joints_back(tmp_path, random_hand, is_right):
    rng = np.random.default_rng(2)
    poses = np.array([random_hand(is_right)[0] for _ in range(20)])
    poses += rng.normal(0, 3, poses.shape) + rng.normal(0, 300, (20, 1, 3))
    fixed = poses.copy()
    for parent, child in BONES:
        bones = poses[:, child] - poses[:, parent]
        lengths = np.linalg.norm(bones, axis=-1, keepdims=True)
        fixed[:, child] = fixed[:, parent] + bones / lengths * lengths.mean()
    np.testing.assert_allclose(play(record(tmp_path / 'a.bvh', poses, is_right)), fixed, atol=0.05)


def test_gaps_repeat_a_pose_and_crowded_frames_are_thinned(tmp_path, random_hand):
    poses = [random_hand(True)[0] + (x, 0, 0) for x in range(4)]
    path = record(tmp_path / 'a.bvh', poses, True, times_s=[7, 7.12, 7.125, 7.16])
    assert play(path)[:, 0, 0].tolist() == [0, 0, 0, 1, 3]
    assert bvhio.readAsBvh(path).FrameTime == pytest.approx(0.04)


def test_angles_do_not_jump_as_a_hand_spins(tmp_path, random_hand):
    joints, turns = random_hand(True)[0], np.radians(np.arange(0, 720, 10))
    spins = [
        np.array([[np.cos(a), np.sin(a), 0], [-np.sin(a), np.cos(a), 0], [0, 0, 1]]) for a in turns
    ]
    with open(record(tmp_path / 'a.bvh', [joints @ spin for spin in spins], True)) as file:
        rows = np.loadtxt(file.readlines()[-len(turns) :])
    assert np.abs(np.diff(rows, axis=0)).max() == pytest.approx(10, abs=0.01)


def test_a_collapsed_hand_gives_finite_numbers(tmp_path):
    record(tmp_path / 'a.bvh', [np.zeros((21, 3))], True)
    assert 'nan' not in (tmp_path / 'a.bvh').read_text()
