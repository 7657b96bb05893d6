import numpy as np
import pytest
from fakes import random_hand
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mmhandlift import skeleton
from mmhandlift.geometry import align_similarity, camera_matrix, in_picture, project

seeds = st.integers(0, 2**32 - 1)


def test_projection_by_hand():
    pixels = project(np.array([[10.0, -20, 100]]), camera_matrix(500, 400, 320, 240))
    assert pixels.tolist() == [[370, 160]]


def test_a_picture_ends_half_a_pixel_past_its_last_centre():
    points = np.array([[-0.5, 0], [-0.6, 0], [9.5, 4.5], [9, 4.6], [np.nan, 0]])
    assert in_picture(points, 10, 5).tolist() == [True, False, True, False, False]


@given(seeds, st.floats(0.01, 100))
def test_alignment_undoes_any_similarity(seed, scale):
    rng = np.random.default_rng(seed)
    hand = random_hand(rng)
    moved = scale * Rotation.random(random_state=rng).apply(hand) + rng.normal(0, 500, 3)
    np.testing.assert_allclose(align_similarity(moved, hand), hand, atol=1e-6)


def test_alignment_does_not_mirror():
    hand = random_hand(np.random.default_rng(0))
    assert np.linalg.norm(align_similarity(hand * (-1, 1, 1), hand) - hand, axis=1).mean() > 3


@pytest.mark.parametrize(
    ('layout', 'thumb_tip', 'middle_mcp', 'little_mcp'), [('coco', 4, 9, 17), ('rhd', 1, 12, 20)]
)
def test_layouts(layout, thumb_tip, middle_mcp, little_mcp):
    theirs = np.arange(21.0)[:, None]
    ours = skeleton.from_layout(theirs, layout)
    assert ours[[20, 9, 1, 0], 0].tolist() == [thumb_tip, middle_mcp, little_mcp, middle_mcp / 2]
    np.testing.assert_array_equal(skeleton.to_layout(ours, layout), theirs)
    visible = skeleton.visibility_from_layout(np.arange(21) != middle_mcp, layout)
    assert np.flatnonzero(~visible).tolist() == ([9] if layout == 'rhd' else [0, 9])
