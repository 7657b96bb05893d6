import json

import numpy as np
import pytest

from mmhandlift.synth import contact, poses, rig
from mmhandlift.synth.captured import read_captured
from mmhandlift.synth.figure import Figure, Limb
from mmhandlift.synth.model import load_model
from mmhandlift.synth.rig import ANGLE, POINT


@pytest.fixture(scope='module')
def hands():
    rng = np.random.default_rng(0)
    drawn = []
    for _ in range(400):
        skeleton = Figure.anyone(rng).skeleton
        angles, held = poses.sample_hand(rng, skeleton)
        drawn.append((angles, Limb.posed(skeleton, int(rng.integers(2)), angles, held)))
    return drawn


def test_angles_stay_within_their_limits(hands):
    angles = np.array([angles for angles, _ in hands])
    assert (angles >= rig.LOW_DEG)[:, rig.HAND + 1 :].all()
    assert (angles <= rig.HIGH_DEG)[:, rig.HAND + 1 :].all()


def test_no_finger_passes_through_another_or_what_it_holds(hands):
    for _, limb in hands:
        outer = limb.capsules.reshape(5, 4, 7)[:, 2:]
        for digit in range(4):
            others = outer[digit + 1 :].reshape(-1, 7)
            assert contact.gap(outer[digit].copy(), others) >= -poses.MAX_OVERLAP_MM
        if limb.held[6]:
            assert contact.gap(outer.reshape(-1, 7), limb.held[None]) >= -poses.MAX_OVERLAP_MM


def test_fists_flat_hands_pinches_and_grasps_all_occur(hands):
    bends = np.array([[angles[ANGLE[f'{d}_pip']] for d in rig.DIGITS[1:]] for angles, _ in hands])
    tips = np.array([limb.points[[POINT['thumb_3'], POINT['index_3']]] for _, limb in hands])
    assert (bends.min(axis=1) > 75).mean() > 0.03
    assert (bends.max(axis=1) < 20).mean() > 0.1
    assert (np.linalg.norm(tips[:, 0] - tips[:, 1], axis=1) < 18).mean() > 0.04
    assert np.mean([limb.held[6] > 0 for _, limb in hands]) > 0.03


def test_the_last_joint_follows_the_middle_one(hands):
    angles = np.array([angles for angles, _ in hands])
    assert np.corrcoef(angles[:, ANGLE['ring_pip']], angles[:, ANGLE['ring_dip']])[0, 1] > 0.8


def test_gap_between_capsules():
    along_x = np.array([[-10.0, 0, 0, 10, 0, 0, 2]])
    assert contact.gap(along_x, np.array([[0.0, -5, 9, 0, 5, 9, 3]])) == pytest.approx(4)
    assert contact.gap(along_x, np.array([[13.0, 4, 0, 40, 4, 0, 1]])) == pytest.approx(2)
    assert contact.gap(along_x, np.array([[0.0, 1, 0, 0, 1, 0, 1]])) == pytest.approx(-2)


@pytest.mark.parametrize('side', [0, 1])
def test_a_captured_pose_comes_back(tmp_path, hands, side):
    skeleton = load_model().mean
    # WebXR has one more joint at the base of each finger.
    to_webxr = [*range(5), *(j for base in range(5, 21, 4) for j in (0, *range(base, base + 4)))]
    wanted = [angles for angles, _ in hands[:30]]
    limbs = [Limb.posed(skeleton, side, angles, np.zeros(7)) for angles in wanted]
    path = tmp_path / f'{("left", "right")[side]}.json'
    path.write_text(json.dumps([{'joints_mm': limb.points[to_webxr].tolist()} for limb in limbs]))
    errors = np.array(read_captured(path)) - np.array(wanted)[:, rig.THUMB :]
    assert abs(errors).mean() < 7
