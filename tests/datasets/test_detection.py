import json

import cv2
import numpy as np
import pytest

from mmhandlift.crop import Crop
from mmhandlift.datasets.detection import CropForDetector
from mmhandlift.datasets.distractors import DistractorDataset
from mmhandlift.datasets.harsh import CutOffHand, HarshCamera
from mmhandlift.skeleton import MIDDLE_MCP, PALM

HAND = np.random.default_rng(0).uniform(60, 140, (21, 2))
HAND[[PALM, MIDDLE_MCP]] = (90, 100), (110, 100)


def scene(hand=HAND):
    """Blue marks the knuckle, green the palm, and red an area to ignore."""
    image = np.zeros((200, 300, 3), np.uint8)
    for joint, colour in ((MIDDLE_MCP, (255, 0, 0)), (PALM, (0, 255, 0))):
        cv2.circle(image, hand[joint].astype(int).tolist(), 8, colour, -1)
    image[50:90, 200:260] = 0, 0, 255
    ignored = np.array([[200, 50, 260, 90]])
    return dict(img=image, picture_keypoints=hand[None], ignored_boxes=ignored)


@pytest.mark.parametrize('seed', range(30))
def test_crops_and_ignored_areas_move_with_the_pixels(seed):
    np.random.seed(seed)
    out = CropForDetector(128, augment=True)(scene())
    knuckle, palm, red = (np.argwhere(out['img'][..., c] > 100)[:, ::-1] for c in range(3))
    assert (red >= out['ignored'][0, :2]).all()
    assert (red <= out['ignored'][0, 2:]).all()
    assert len(out['hands']) + len(out['ignored']) == 2
    spots = np.vstack([knuckle, palm])
    if len(out['hands']) and len(knuckle) and len(palm) and spots.min() > 0 and spots.max() < 127:
        crop = Crop(*out['hands'][0, :4])
        top, below = (crop.to_crop(each.mean(axis=0), 101) - 50 for each in (knuckle, palm))
        np.testing.assert_allclose(top, 0, atol=3)
        assert below[1] > 3 * abs(below[0])


def test_a_hand_whose_palm_is_cut_off_is_marked_inside_the_picture():
    out = CropForDetector(300)(scene(HAND - (102, 0)))
    [(x, _, _, _, mark_x, _)] = out['hands']
    assert x == pytest.approx(8)
    assert mark_x > 0
    assert not len(CropForDetector(300)(scene(HAND - (135, 0)))['hands'])


def test_a_cut_off_hand_keeps_its_labels_and_over_half_of_its_joints():
    shown = []
    for seed in range(20):
        np.random.seed(seed)
        sample = dict(img=np.full((200, 200, 3), 9, np.uint8), has_hand=np.ones(1))
        out = CutOffHand(1)(dict(sample, transformed_keypoints=HAND[None].copy()))
        np.testing.assert_array_equal(out['transformed_keypoints'][0], HAND)
        shown.append(np.count_nonzero(out['img'][*HAND.round().astype(int).T[::-1], 0]))
    assert 11 <= min(shown) < 15


@pytest.mark.parametrize('seed', range(10))
def test_the_harshest_camera_moves_no_point(seed):
    np.random.seed(seed)
    image = cv2.circle(np.full((96, 96, 3), 60, np.uint8), (30, 60), 9, (255, 255, 255), -1)
    grey = HarshCamera(extremes=2)(dict(img=image))['img'][..., 0]
    spot = np.argwhere(grey > (np.median(grey) + grey.max()) / 2)
    np.testing.assert_allclose(spot.mean(axis=0), (60, 30), atol=1.5)


def test_distractors_are_crops_near_the_listed_ones_with_no_hand(tmp_path):
    images = [dict(file_name='a.jpg', distractors=[[500, 80, 40, 1]] * 2)]
    (tmp_path / 'a.json').write_text(json.dumps(dict(images=images)))
    np.random.seed(0)
    _, sample = DistractorDataset(tmp_path / 'a.json')
    assert sample['img_path'] == str(tmp_path / 'a.jpg')
    assert (sample['crop'].x, sample['crop'].y) == pytest.approx((500, 80), abs=12)
    assert not sample['keypoints_visible'].any()
