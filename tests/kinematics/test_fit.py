import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mmhandlift.geometry import project
from mmhandlift.kinematics.angles import ANGLE_LIMITS, named_angles
from mmhandlift.kinematics.fitter import SETTLED_AFTER
from mmhandlift.skeleton import BONES, FINGERS, bone_length

FACING = np.diag([1.0, -1, -1])


def bones(joints):
    return np.diff(np.array(joints)[..., np.array(BONES), :], axis=-2)[..., 0, :]


def error_mm(result, pose):
    return np.linalg.norm(result['keypoints_3d'] - pose.joints_mm, axis=1).mean()


def is_possible(result):
    return all(low <= result['angles'][k] <= high for k, (low, high) in ANGLE_LIMITS.items())


@pytest.mark.parametrize('is_right', [False, True])
def test_a_true_hand_comes_back(stage, is_right):
    for _ in range(10):
        pose = stage.pose(is_right)
        result = stage.still(stage.sighting(pose))
        assert error_mm(result, pose) < 1.5
        np.testing.assert_allclose(result['position'], (60, -40, 500), atol=8)
        turn = Rotation.from_quat(result['orientation']).as_matrix()
        np.testing.assert_allclose(turn, pose.orientation, atol=0.03)
        assert result['angles'] == pytest.approx(named_angles(pose.angles), abs=12)


def test_the_fit_removes_noise(stage):
    loose = fitted = 0
    for pose in (stage.pose() for _ in range(200)):
        hand = stage.sighting(pose, noise_mm=4)
        loose += error_mm({'keypoints_3d': 40 * hand.joints}, pose)
        fitted += error_mm(stage.still(hand), pose)
    assert fitted < 0.6 * loose


def test_a_joint_with_a_low_score_counts_for_little(stage):
    pose = stage.pose(curl=0.1, orientation=FACING)
    hand = stage.sighting(pose)
    hand.keypoints_px[8] += 40
    trusted = error_mm(stage.still(hand), pose)
    hand.scores[8] = 0.05
    assert error_mm(stage.still(hand), pose) < trusted / 3


def test_a_finger_seen_bent_backwards_is_not(stage):
    result = stage.still(stage.sighting(stage.pose(curl=0.2, ring_dip=-141)))
    first, second = bones(result['keypoints_3d'])[6:8]
    bend = np.degrees(np.arccos(first @ second / np.linalg.norm(first) / np.linalg.norm(second)))
    assert is_possible(result)
    assert result['angles']['ring_dip_flexion'] > 0 or bend < 20


def test_a_pinch_that_is_closed_in_the_picture_stays_closed(stage):
    pose = stage.pose(curl=0.55, orientation=FACING, thumb_oppose=75, thumb_open=40, thumb_ip=25)
    hand = stage.sighting(pose)
    hand.keypoints_px[20] = hand.keypoints_px[16] + 5
    hand.joints[20] = hand.joints[16] + (0.1, 0.1, -0.8)
    joints = np.array(stage.still(hand)['keypoints_3d'])
    assert np.linalg.norm(joints[20] - joints[16]) < 15


@pytest.mark.parametrize('is_right', [False, True])
@pytest.mark.parametrize('order', ['stb', 'coco'])
def test_rotations_point_each_joint_s_y_along_its_bone(stage, is_right, order):
    [report] = stage.film([stage.sighting(stage.pose(is_right), noise_mm=3)])
    result = report.as_dict(order)
    joints, rotations = np.array(result['keypoints_3d']), Rotation.from_quat(result['rotations'])
    assert result['orientation'] == result['rotations'][0]
    for chain in FINGERS.values():
        frame = rotations[0]
        for joint in chain[:-1]:
            frame *= rotations[joint]
            bone = joints[joint + 1] - joints[joint]
            np.testing.assert_allclose(frame.apply([0, np.linalg.norm(bone), 0]), bone, atol=0.01)
        assert rotations[chain[-1]].magnitude() < 1e-5
    flexion = np.degrees(rotations[10].as_rotvec()[0])
    assert flexion == pytest.approx(result['angles']['middle_pip_flexion'], abs=4)


def test_bones_settle_and_then_stay(stage):
    poses = [stage.pose(curl=curl, orientation=FACING) for curl in np.linspace(0, 1, 40)]
    longer = poses[0].bones_mm * np.where(np.isin(np.arange(20), (1, 2, 3)), 1.15, 1)[:, None]
    hands = [stage.sighting(replace(pose, bones_mm=longer), noise_mm=2) for pose in poses]
    results = [report.as_dict() for report in stage.film(hands, bone_length=45)]
    joints = np.array([result['keypoints_3d'] for result in results])
    lengths = np.linalg.norm(bones(joints), axis=-1)[SETTLED_AFTER - 1 :]
    assert np.ptp(lengths, axis=0).max() < 1e-3
    assert lengths[0, 1] / 45 > 1.03 * np.linalg.norm(poses[0].bones_mm[1]) / 40
    np.testing.assert_allclose(bone_length(joints), 45, atol=1e-3)


def test_the_position_stays_when_only_the_fingers_move(stage):
    poses = [stage.pose(curl=np.sin(t) ** 2, orientation=FACING) for t in np.arange(40) / 8]
    places = [report.fields['position'] for report in stage.film(map(stage.sighting, poses))]
    assert np.ptp(places, axis=0).max() < 8


def test_depth_does_not_jump_but_follows(stage):
    pose = stage.pose()
    hands = [stage.sighting(pose, (0, 0, 400))] * 3 + [stage.sighting(pose, (0, 0, 800))] * 2
    hands += [stage.sighting(replace(pose, is_right=False), (0, 0, 800))] * 38
    depths = np.array([report.fields['position'][2] for report in stage.film(hands)])
    assert np.abs(depths[1:] / depths[:-1] - 1).max() < 0.1
    assert depths[-1] == pytest.approx(800, rel=0.05)
    assert stage.film(hands[:4], smooth=False)[3].fields['position'][2] > 780


def test_smoothing_calms_a_hand_as_it_turns_through_a_half_circle(stage):
    pose = stage.pose(orientation=FACING)  # where a quaternion's sign flips
    hands = [stage.sighting(pose, noise_mm=1) for _ in range(50)]
    raw, calm = (
        np.std([each.fields['keypoints_3d'] for each in stage.film(hands, smooth=on)[20:]], axis=0)
        for on in (False, True)
    )
    assert calm.mean() < raw.mean() / 3


def test_there_is_no_position_without_evidence(stage):
    hand = stage.sighting(stage.pose())
    scrambled = replace(hand, keypoints_px=stage.rng.permutation(hand.keypoints_px))
    tiny = stage.sighting(stage.pose(), (0, 0, 30_000))
    for each in (replace(hand, scores=np.full(21, 0.05)), scrambled, tiny):
        assert stage.still(each)['position'] is None
    assert 'position' not in stage.still(hand, intrinsics=None)


def test_any_input_gives_a_possible_hand_in_front_of_the_camera(stage):
    hand, rng = stage.sighting(stage.pose()), stage.rng
    wild = [
        replace(
            hand,
            keypoints_px=hand.keypoints_px + size_2d * rng.standard_normal((21, 2)),
            joints=size_3d * rng.standard_normal((21, 3)) + kept * hand.joints,
            scores=rng.uniform(-0.5, 1.5, 21).clip(0, 1),
        )
        for size_2d in (0, 20, 1e3, 1e6)
        for size_3d in (0, 1, 1e3)
        for kept in (0, 1)
    ]
    wild.append(replace(hand, keypoints_px=np.zeros((21, 2)), joints=np.zeros((21, 3))))
    for result in [*map(stage.still, wild), *(report.as_dict() for report in stage.film(wild))]:
        json.dumps(result, allow_nan=False)
        assert is_possible(result)
        assert np.linalg.norm(bones(result['keypoints_3d']), axis=1).min() > 8
        assert result['position'] is None or result['position'][2] > 0


def test_a_track_survives_a_gap_a_new_side_and_a_new_picture_size(stage):
    reporter, time_s = stage.reporter(), 0
    changes = [(0, True, (640, 480)), (30, True, (640, 480)), (0, False, (640, 480))]
    for gap_s, is_right, size in [*changes, (0.03, False, (800, 600))]:
        time_s += gap_s
        pose = stage.pose(is_right)
        result = reporter.report(stage.sighting(pose), size, time_s).as_dict()
        assert error_mm(result, pose) < 3
        seen = project(np.add(result['keypoints_3d'], result['position']), stage.camera)
        assert np.abs(seen - result['keypoints']).mean() < 3


def test_mirrored_changes_only_the_name_of_the_side(stage):
    hand = stage.sighting(stage.pose())
    plain = stage.still(hand)
    assert (plain['hand_side'], plain['hand_side_score']) == ('right', 0.9)
    assert stage.still(hand, mirrored=True) == plain | {'hand_side': 'left'}


def test_prediction_imports_nothing_slow():
    code = (
        'import sys, mmhandlift.results, mmhandlift.kinematics.motion, mmhandlift.visualization;'
        "print({'scipy', 'numba', 'pygltflib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, '-c', code], text=True) == 'set()\n'
