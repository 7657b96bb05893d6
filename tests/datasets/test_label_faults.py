"""Ordinary COCO files that differ from a clean one are read as it is, or refused with the cause."""

import json

import numpy as np
import pytest
from fakes import write_coco
from PIL import Image

from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.errors import InputError
from mmhandlift.skeleton import JOINT_NAMES, from_layout, joint_names

NAMES = joint_names('coco')
TIP_FIRST = [0, *(4 * finger + place for finger in range(5) for place in (4, 3, 2, 1))]
LITTLE_FIRST = [0, *(4 * finger + place for finger in range(4, -1, -1) for place in (1, 2, 3, 4))]
CAMERA = dict(focal=[290, 290], princpt=[160, 160])


@pytest.fixture(scope='module')
def clean(tmp_path_factory):
    path, _ = write_coco(tmp_path_factory.mktemp('labels'), count=6)
    coco = json.loads(path.read_text())
    coco['categories'][0]['keypoints'] = NAMES
    for image in coco['images']:
        image['cam_param'] = CAMERA
    path.write_text(json.dumps(coco))
    return path


def changed(clean, change):
    change(coco := json.loads(clean.read_text()))
    (path := clean.with_name('changed.json')).write_text(json.dumps(coco))
    return path


def each_hand(**changes):
    """Apply a function to the (21, 3) array under each key."""

    def change(coco):
        for hand in coco['annotations']:
            for key, function in changes.items():
                hand[key] = function(np.reshape(hand[key], (-1, 3))).ravel().tolist()

    return change


def reordered(order, names):
    def change(coco):
        each_hand(keypoints=lambda rows: rows[order], joint_cam=lambda rows: rows[order])(coco)
        coco['categories'][0]['keypoints'] = names

    return change


def palm_first(coco):
    def ours(rows):
        return from_layout(rows, 'coco')

    each_hand(keypoints=ours, joint_cam=ours)(coco)
    coco['categories'][0]['keypoints'] = JOINT_NAMES


def side_in_category(coco):
    names = ('left_hand', 'RightHand')
    coco['categories'] = [dict(id=n, name=name, keypoints=NAMES) for n, name in enumerate(names)]
    for hand in coco['annotations']:
        hand['category_id'] = int(hand.pop('hand_type') == 'right')


def side_in_attributes(coco):
    for hand in coco['annotations']:
        hand['attributes'] = dict(hand_type=hand.pop('hand_type').title(), occluded=False)


def other_categories(coco):
    body = ['nose', 'left_wrist', 'right_wrist']
    coco['categories'] += [dict(id=7, name='handbag'), dict(id=8, name='person', keypoints=body)]
    box = dict(image_id=7, bbox=[1, 2, 30, 40])
    coco['annotations'] += [dict(box, category_id=7), dict(box, category_id=8, keypoints=[5] * 9)]


def numbers_as_text(coco):
    for hand in coco['annotations']:
        hand.update(iscrowd='0', image_id=str(hand['image_id']), category_id='1')


def pictures_resized(coco):
    each_hand(keypoints=lambda rows: rows * (2, 2, 1))(coco)
    for image in coco['images']:
        image.update(width=640, height=640, cam_param=dict(focal=[580, 580], princpt=[320, 320]))


def tip_first_in_2d(coco):
    reordered(TIP_FIRST, NAMES)(coco)
    for hand in coco['annotations']:
        del hand['joint_cam']


SORTED_AS_TEXT = sorted(range(21), key=lambda index: str(index + 1))
AS_CLEAN = dict(
    named_other_order=reordered(TIP_FIRST, [NAMES[index] for index in TIP_FIRST]),
    numbered=reordered(SORTED_AS_TEXT, [str(index + 1) for index in SORTED_AS_TEXT]),
    palm_first=palm_first,
    side_in_category=side_in_category,
    side_in_attributes=side_in_attributes,
    other_categories=other_categories,
    numbers_as_text=numbers_as_text,
    no_flags=each_hand(keypoints=lambda rows: rows[:, :2]),
    metres=each_hand(joint_cam=lambda rows: rows / 1000),
    centimetres=each_hand(joint_cam=lambda rows: rows / 10),
    opengl_axes=each_hand(joint_cam=lambda rows: rows * (1, -1, -1)),
    pictures_resized=pictures_resized,
)
REFUSED = {
    '0.png and pictures/1.png share the image id 7': lambda coco: coco['images'][1].update(id=7),
    'listed with width 640 and height 320': lambda coco: coco['images'][1].update(width=640),
    'geometry disagree.* tip to base, as in RHD': reordered(TIP_FIRST, NAMES),
    "give layout='rhd'": tip_first_in_2d,
    'the thumb does not come first': reordered(LITTLE_FIRST, None),
    "'pinky_tp' is not understood": reordered(range(21), [*NAMES[:20], 'pinky_tp']),
    'named twice': reordered(range(21), [*NAMES[:20], NAMES[19]]),
    'y axis of joint_cam': each_hand(joint_cam=lambda rows: rows * (1, -1, 1)),
    'x axis of joint_cam': each_hand(joint_cam=lambda rows: rows * (-1, 1, 1)),
    'not in millimetres': each_hand(joint_cam=lambda rows: rows / 38),
    'shares of the picture': each_hand(keypoints=lambda rows: rows / (320, 320, 1)),
    'annotation 1 is both left and right': lambda coco: coco['categories'][0].update(name='left'),
}


@pytest.mark.parametrize('kind', AS_CLEAN)
@pytest.mark.parametrize('data_mode', ['topdown', 'bottomup'])
def test_it_gives_what_the_clean_file_gives(clean, kind, data_mode):
    paths = changed(clean, AS_CLEAN[kind]), clean
    for ours, true in zip(*(CocoHandDataset(p, data_mode=data_mode) for p in paths), strict=True):
        assert ours.keys() == true.keys()
        for key, value in true.items():
            if isinstance(value, np.ndarray):
                np.testing.assert_allclose(ours[key], value, atol=1e-3, err_msg=key)


@pytest.mark.parametrize('cause', REFUSED)
def test_it_is_refused_with_the_cause(clean, cause):
    with pytest.raises(InputError, match=rf'changed\.json.*{cause}'):
        CocoHandDataset(changed(clean, REFUSED[cause]))


def test_a_stated_layout_overrules_the_names(clean):
    ours = CocoHandDataset(changed(clean, tip_first_in_2d), layout='rhd')
    np.testing.assert_allclose(ours[3]['keypoints'], CocoHandDataset(clean)[3]['keypoints'])


def test_a_skeleton_of_fingertips_gives_those_joints_alone(clean):
    tips = [8, 4]
    ours = CocoHandDataset(changed(clean, reordered(tips, ['IndexTip', 'ThumbTip'])))[0]
    assert np.flatnonzero(ours['keypoints_visible']).tolist() == [16, 20]
    true = CocoHandDataset(clean)[0]['keypoints']
    np.testing.assert_array_equal(ours['keypoints'][0, [16, 20]], true[0, [16, 20]])


def test_a_photograph_is_measured_upright(tmp_path):
    path, _ = write_coco(tmp_path)
    (exif := Image.Exif())[274] = 6
    Image.new('RGB', (40, 20)).save(tmp_path / 'turned.jpg', exif=exif)

    def listed(**size):
        return changed(path, lambda coco: coco['images'][0].update(size, file_name='turned.jpg'))

    assert len(CocoHandDataset(listed(width=20, height=40))) == 3
    with pytest.raises(InputError, match='upright it is 20 by 40'):
        CocoHandDataset(listed(width=40, height=20))


def test_a_file_with_no_categories_or_sizes_keeps_outside_joints_and_ignored_areas(clean):
    def change(coco):
        del coco['categories']
        coco['images'] = [dict(id=i['id'], file_name=i['file_name']) for i in coco['images']]
        outside = np.reshape(coco['annotations'][0]['keypoints'], (21, 3)) - (200, 0, 1)
        coco['annotations'] = [
            dict(image_id=7, keypoints=outside.ravel().tolist()),
            dict(image_id=7, bbox=[1, 2, 3, 4]),
            dict(coco['annotations'][1], iscrowd=1, bbox=[5, 6, 7, 8]),
        ]

    first, second, *others = CocoHandDataset(changed(clean, change), data_mode='bottomup')
    assert first['picture_keypoints'].shape == (1, 21, 2)
    assert first['picture_keypoints'].min() < 0
    assert first['ignored_boxes'].tolist() == [[1, 2, 4, 6]]
    assert second['ignored_boxes'].tolist() == [[5, 6, 12, 14]]
    assert [len(picture['picture_boxes']) for picture in others] == [0] * 5


def test_mmposes_rhd_file_names_its_joints_wrongly(real_data):
    with pytest.raises(InputError, match='tip to base'):
        CocoHandDataset(real_data / 'rhd_coco' / 'test_rhd.json')
