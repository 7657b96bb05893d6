import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmhandlift.crop import Crop, Framing, upright_angle
from mmhandlift.geometry import camera_matrix, project

CAMERA = camera_matrix(300, 310, 20, 170)
crops = st.builds(
    Crop,
    st.floats(90, 110),
    st.floats(90, 110),
    st.floats(60, 300),
    st.floats(-7, 7),
    st.booleans(),
    st.sampled_from([None, CAMERA]),
)


def test_the_papers_crop_by_hand():
    keypoints = np.tile([100.0, 50], (21, 1))
    keypoints[4], keypoints[20], keypoints[16] = (130, 40), (90, 10), (900, 900)
    assert Crop.around_joints(keypoints, np.arange(21) != 16) == Crop(100, 50, 2 * 40 * 1.25)


def test_without_the_middle_mcp_the_crop_goes_round_the_visible_joints():
    keypoints = np.zeros((21, 2))
    keypoints[4], keypoints[20] = (100, 100), (140, 120)
    assert Crop.around_joints(keypoints, keypoints[:, 0] > 0) == Crop(120, 110, 60)


@given(crops)
def test_points_return_to_the_picture(crop):
    points = np.array([[0.0, 0], [33, 170]])
    np.testing.assert_allclose(crop.to_picture(crop.to_crop(points, 64), 64), points, atol=1e-9)


@given(crops)
def test_pixels_move_as_points_do(crop):
    places = np.dstack(np.meshgrid(np.arange(200), np.arange(200))).astype(np.float32)
    middle = places[52:76, 52:76]
    cut = crop.cut(places, 128)[52:76, 52:76]
    np.testing.assert_allclose(cut, crop.to_picture(middle, 128), atol=0.03)


@given(crops, st.floats(-500, 500), st.floats(-500, 500))
def test_an_aimed_crop_shows_a_hand_as_a_camera_that_faces_it_would(crop, x, y):
    points = np.random.default_rng(0).normal((x, y, 600), 40, (9, 3))
    pixels = project(points, CAMERA)
    crop = Crop(*pixels[0], crop.size, crop.angle, crop.mirrored).aimed(CAMERA)
    turned, seen = points @ crop.axes.T, crop.to_crop(pixels, 65) - 32
    rays = turned[:, :2] / turned[:, 2:]
    np.testing.assert_allclose(turned[0], (0, 0, np.linalg.norm(points[0])), atol=1e-9)
    np.testing.assert_allclose(seen, rays * np.linalg.norm(seen) / np.linalg.norm(rays), atol=1e-8)


def test_a_camera_that_is_not_known_leaves_a_crop_alone():
    assert Crop(1, 2, 3).aimed(np.full((3, 3), np.nan)).intrinsics is None


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (400, 200))
    assert Crop(200.5, 200, 256).cut(stripes, 64) == pytest.approx(127.5, abs=1)


@given(st.floats(-math.pi, math.pi))
def test_an_upright_crop_has_the_knuckle_above_the_palm(angle):
    keypoints = np.zeros((21, 2))
    keypoints[9] = 40 * math.cos(angle), 40 * math.sin(angle)
    palm = Crop.around_joints(keypoints, angle=upright_angle(keypoints)).to_crop(keypoints[0], 101)
    np.testing.assert_allclose(palm, (50, 50 + 50.5 / 1.25), atol=1e-6)


@given(st.integers(0, 10_000), st.booleans())
def test_framing_without_jitter_holds_every_joint(seed, upright):
    rng = np.random.default_rng(seed)
    keypoints = rng.uniform(0, 300, (21, 2))
    crop = Framing(upright=upright, boxed=0.5)(keypoints, np.ones(21, bool), rng)
    assert (np.abs(crop.to_crop(keypoints, 100) - 49.5) <= 40.001).all()
