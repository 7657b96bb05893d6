import numpy as np
import pytest
from fakes import random_hand
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mmhandlift.codecs import ViewpointInvariantPose

CODEC = ViewpointInvariantPose()
rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)
sides = st.sampled_from([0, 1])


def encode(joints, side):
    return CODEC.encode(joints_crop_mm=joints[None], crop_side=np.array([side]))


@given(rngs, sides)
def test_round_trip(rng, side):
    hand = random_hand(rng)
    decoded = CODEC.decode(encode(hand, side), np.array([side]))
    np.testing.assert_allclose(decoded[0], hand - hand[0], atol=1e-4)


@given(rngs, sides, st.floats(1e-3, 1e3), st.booleans())
def test_shape_ignores_rotation_shift_scale_and_side(rng, side, scale, mirror):
    hand = random_hand(rng)
    moved = scale * (Rotation.random(random_state=rng).apply(hand) + rng.normal(0, 500, 3))
    if mirror:
        moved[:, rng.integers(3)] *= -1
    np.testing.assert_allclose(
        encode(moved, side ^ mirror)['canonical'], encode(hand, side)['canonical'], atol=1e-5
    )


@given(rngs, sides)
def test_the_frame_is_the_papers(rng, side):
    canonical = encode(random_hand(rng), side)['canonical'][0]
    np.testing.assert_allclose([*canonical[0], *canonical[9, ::2], canonical[1, 2]], 0, atol=1e-6)
    assert canonical[9, 1] < 0 < canonical[1, 0]
    assert np.linalg.norm(canonical[10] - canonical[9]) == pytest.approx(1)


def test_a_left_hand_already_in_the_frame_is_not_turned_and_a_right_one_has_z_negated():
    hand = np.zeros((21, 3))
    hand[9], hand[10], hand[1], hand[20] = (0, -2, 0), (0, -4, 0), (2, -1, 0), (1, 2, 3)
    for side, z in ((0, 1.5), (1, -1.5)):
        encoded = encode(hand, side)
        np.testing.assert_allclose(encoded['rotation'][0], np.eye(3))
        assert encoded['canonical'][0, 20].tolist() == [0.5, 1, z]


@given(rngs, sides, st.sampled_from(['point', 'line', 'no bone', 'no middle', 'no little']))
def test_degenerate_poses_stay_finite_and_still_return(rng, side, fault):
    hand = random_hand(rng)
    if fault == 'point':
        hand[:] = hand[0]
    elif fault == 'line':
        hand = np.outer(np.arange(21.0), np.eye(3)[rng.integers(3)])
    else:
        joint, onto = {'no bone': (10, 9), 'no middle': (9, 0), 'no little': (1, 0)}[fault]
        hand[joint] = hand[onto]
    encoded = encode(hand, side)
    assert np.abs(encoded['canonical']).max() < 100
    assert np.linalg.det(encoded['rotation'][0]) == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(
        CODEC.decode(encoded, np.array([side]))[0], hand - hand[0], atol=1e-3
    )


def test_a_hand_that_lacks_a_joint_or_its_side_has_no_weight():
    hands = np.stack([random_hand(np.random.default_rng(0))] * 3)
    hands[1, 5] = np.nan
    encoded = CODEC.encode(joints_crop_mm=hands, crop_side=np.array([1, 1, -1]))
    assert encoded['lifting_weights'].tolist() == [1, 0, 0]
    assert all(np.isfinite(value).all() for value in encoded.values())
