import numpy as np
import pytest
from fakes import write_coco

from mmhandlift.crop import Crop, Framing
from mmhandlift.datasets.cutouts import PasteHands, SwapBackdrop, hand_mask
from mmhandlift.media.pictures import write_picture
from mmhandlift.synth import Renderer

GREEN = np.array([40, 200, 40], np.uint8)


def on_green(seed):
    scene = Renderer(occluders=False, faults=False).render_crop(seed, 128, Framing(upright=True))
    is_hand = scene.mask == 1
    return np.where(is_hand[..., None], scene.image, GREEN), scene.hands[0].keypoints_px, is_hand


@pytest.mark.parametrize('seed', range(3))
def test_the_mask_is_the_hand(seed):
    image, keypoints, is_hand = on_green(seed)
    mask = hand_mask(image, keypoints) > 0.5
    assert (mask & is_hand).sum() / (mask | is_hand).sum() > 0.75


def test_a_mask_is_found_for_joints_that_fill_the_crop_or_miss_it():
    image, keypoints, _ = on_green(0)
    for wild in (50 * keypoints - 3000, keypoints + 900, 0 * keypoints):
        assert hand_mask(image, wild).shape == (128, 128)


@pytest.mark.parametrize(('name', 'swapped'), [('photos', True), ('rendered', False)])
def test_the_backdrop_goes_and_the_hand_stays_unless_the_source_is_skipped(
    tmp_path, monkeypatch, name, swapped
):
    monkeypatch.setattr('mmhandlift.datasets.cutouts.augment_camera', lambda rng, image, *_: image)
    monkeypatch.setattr('mmhandlift.datasets.cutouts._tanned', lambda image, _: image.astype('f4'))
    image, keypoints, is_hand = on_green(0)
    write_picture(path := tmp_path / 'hand.png', image)
    crop = Crop(60, 66, 120, angle=1.0, mirrored=True)
    before, is_hand = crop.cut(image, 96), crop.cut(is_hand.astype(np.uint8), 96) > 0
    sample = dict(keypoints=keypoints[None], keypoints_visible=np.ones((1, 21)), crop=crop)
    sample.update(img=before, img_path=path, dataset_name=name)
    np.random.seed(0)
    change = np.abs(SwapBackdrop(1, skip=['rendered'])(sample)['img'] - before.astype(int))
    assert (change[~is_hand].mean() > 30) == swapped
    assert change[is_hand].mean() < 10


@pytest.mark.usefixtures('mmpose_scope')
def test_pasted_hands_lie_in_their_boxes_and_clear_of_the_scenes_own(tmp_path):
    labels, _ = write_coco(tmp_path)
    paste = PasteHands(dict(type='CocoHandDataset', ann_file=labels), mean_count=8)
    np.random.seed(0)
    own, blank = np.array([[0, 0, 60, 191]], 'f4'), np.full((192, 192, 3), 120, np.uint8)
    scene = paste(dict(img=blank, crop_boxes=own, dataset_name='rendered'))
    first, *added = scene['crop_boxes'].astype(int)
    assert (first == own).all()
    assert added
    for x1, y1, x2, y2 in added:
        assert x1 > 60
        assert (scene['img'] != blank)[y1:y2, x1:x2].mean() > 0.2
