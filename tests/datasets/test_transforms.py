import numpy as np
import pytest
from fakes import RHD_CAMERA, dotted, random_hand
from hypothesis import given
from hypothesis import strategies as st

from mmhandlift.codecs import ViewpointInvariantPose
from mmhandlift.datasets.base import hand_sample
from mmhandlift.datasets.camera_jitter import CameraJitter
from mmhandlift.datasets.scenes import CropScene
from mmhandlift.datasets.transforms import CropHand, LoadPicture
from mmhandlift.geometry import project

seeds = st.integers(0, 2**32 - 1)
WILD = dict(shift=0.02, zoom=0.03, turn_deg=90, mirror=0.5, boxed=0.3)


def sample_for(seed, side=0, centre_mm=(0, 0, 500)):
    joints = random_hand(np.random.default_rng(seed), centre_mm)
    pixels = project(joints, RHD_CAMERA)
    sample = hand_sample(pixels, np.ones(21, bool), joints, side, RHD_CAMERA)
    np.random.seed(seed)
    return LoadPicture()(dict(sample, img=dotted(pixels, 320, 320), picture_boxes=sample['bbox']))


@given(seeds, st.sampled_from([0, 1]))
def test_picture_2d_3d_and_side_stay_consistent(seed, side):
    out = CropHand(256, WILD)(sample_for(seed, side))
    keypoints, joints = out['transformed_keypoints'][0], out['joints_crop_mm'][0]

    x, y = np.rint(keypoints[20]).astype(int)
    assert out['img'][y, x].tolist() == [255, 240, 200]  # the last dot drawn

    # Seen by a camera that was turned and mirrored along, the 3D joints land on the 2D ones.
    seen = joints[:, :2] / joints[:, 2:] * 290 * 256 / out['crop'].size
    np.testing.assert_allclose(seen - seen[0], keypoints - keypoints[0], atol=0.01)

    # It is still the same hand shape, which holds only if mirroring swapped the side.
    before, after = (
        ViewpointInvariantPose().encode(joints_crop_mm=out[joints_key], crop_side=out[side_key])
        for joints_key, side_key in (
            ('joints_cam_mm', 'hand_side'),
            ('joints_crop_mm', 'crop_side'),
        )
    )
    np.testing.assert_allclose(after['canonical'], before['canonical'], atol=1e-4)


def test_mirroring_leaves_an_unknown_side_unknown():
    assert CropHand(64, dict(mirror=1))(sample_for(0, side=-1))['crop_side'] == [-1]


@given(seeds)
def test_a_miss_has_no_labels_and_at_most_a_small_part_of_a_hand_in_its_middle(seed):
    sample = sample_for(seed, centre_mm=(-500, -500, 1400))
    out = CropHand(60, miss=1)(dict(sample))
    assert out['has_hand'] == [0]
    assert out['crop_side'] == [-1]
    if out['img'][18:42, 18:42].max() > 40:
        assert out['crop'].size < 0.5 * np.ptp(sample['keypoints'][0], axis=0).max()


@given(seeds)
def test_scene_boxes_move_with_the_picture(seed):
    image = np.zeros((120, 160, 3), np.uint8)
    image[40:71, 60:111] = 255
    np.random.seed(seed)
    sample = LoadPicture()(dict(img=image, picture_boxes=np.array([[60.0, 40, 110, 70]])))
    out = CropScene(128, zoom=(0.8, 1.5), turn=0.5)(sample)
    ys, xs = np.nonzero(out['img'][..., 0] > 127)
    assert out['crop_boxes'][0] == pytest.approx([xs.min(), ys.min(), xs.max(), ys.max()], abs=1.1)


def test_jitter_changes_colours_and_none_at_zero_strength():
    image = np.random.default_rng(0).integers(0, 256, (16, 16, 3), dtype=np.uint8)
    np.random.seed(0)
    np.testing.assert_array_equal(CameraJitter(0, blur=0)(dict(img=image))['img'], image)
    assert np.abs(CameraJitter(blur=0)(dict(img=image))['img'] - image.astype(int)).mean() > 3
