import json

import numpy as np
import pytest
from fakes import write_coco

from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.datasets.mix import HandMix
from mmhandlift.datasets.mmpose_hands import MMPoseHandDataset
from mmhandlift.errors import InputError
from mmhandlift.skeleton import to_layout
from mmhandlift.synth import Placement, Renderer


def edit(path, change):
    coco = json.loads(path.read_text())
    change(coco['annotations'])
    path.write_text(json.dumps(coco))


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-8-sig', 'utf-16'])
def test_reads_a_file_as_windows_saves_it(tmp_path, encoding):
    path, hands = write_coco(tmp_path)
    path.write_bytes(path.read_text().replace('/', r'\\').encode(encoding))
    dataset = CocoHandDataset(path)
    assert [int(sample['hand_side'][0]) for sample in dataset] == [0, 1, 0]
    assert dataset[2]['img_path'] == str(tmp_path / 'pictures' / '2.png')
    np.testing.assert_allclose(dataset[2]['joints_cam_mm'][0], hands[2], atol=1e-3)


def test_plain_coco_has_no_side_or_3d_and_a_hand_with_no_joints_is_left_out(tmp_path):
    def strip(annotations):
        del annotations[0]['hand_type'], annotations[0]['joint_cam']
        annotations[1]['keypoints'] = [0] * 63

    path, _ = write_coco(tmp_path)
    edit(path, strip)
    dataset = CocoHandDataset(path)
    assert [int(sample['hand_side'][0]) for sample in dataset] == [-1, 0]
    assert np.isnan(dataset[0]['joints_cam_mm']).all()


def test_a_hand_with_only_a_box_is_still_a_hand_to_the_finder(tmp_path):
    path, _ = write_coco(tmp_path)
    edit(path, lambda annotations: annotations[1].update(keypoints=None, bbox=[10, 20, 30, 40]))
    picture = CocoHandDataset(path, data_mode='bottomup')[1]
    assert picture['picture_boxes'].tolist() == [[10, 20, 40, 60]]


def test_hands_with_few_joints_can_be_left_out_and_still_have_their_box(tmp_path):
    def change(annotations):
        annotations[1].update(image_id=7, keypoints=annotations[1]['keypoints'][:15] + [0] * 48)

    path, _ = write_coco(tmp_path)
    edit(path, change)
    assert [len(hand['picture_boxes']) for hand in CocoHandDataset(path, min_joints=11)] == [2, 1]


def test_sides_can_be_ignored(tmp_path):
    path, _ = write_coco(tmp_path)
    assert {sample['hand_side'][0] for sample in CocoHandDataset(path, sides=False)} == {-1}


def test_palms_and_backs_can_be_chosen(tmp_path):
    renderer, away = Renderer(faults=False), np.diag([-1, 1, -1])
    views = [(side, turned) for side in ('left', 'right') for turned in (np.eye(3), away)]
    annotations = []
    for side, turned in views:
        placed = Placement(renderer.sample_pose(0), side, (0, 0, 500), turned)
        [hand] = renderer.render_hands([placed], 0, (64, 64)).hands
        rows = np.column_stack([to_layout(hand.keypoints_px, 'coco'), np.ones(21)])
        annotations.append(dict(image_id=1, keypoints=rows.tolist(), hand_type=side))
    annotations.append(dict(annotations[0], hand_type=None))
    path = tmp_path / 'labels.json'
    path.write_text(json.dumps(dict(images=[dict(id=1, file_name='a')], annotations=annotations)))
    every = [each['keypoints'] for each in CocoHandDataset(path, pictures=False)]
    for facing, wanted in dict(palm=every[0:4:2], back=every[1:4:2]).items():
        chosen = list(CocoHandDataset(path, pictures=False, facing=facing))
        np.testing.assert_array_equal([each['keypoints'] for each in chosen], wanted)
        assert len(chosen[0]['picture_boxes']) == len(every)
    with pytest.raises(InputError, match="not 'front'"):
        CocoHandDataset(path, facing='front')
    with pytest.raises(InputError, match='topdown'):
        CocoHandDataset(path, pictures=False, facing='palm', data_mode='bottomup')


def test_whole_pictures_have_all_their_hands(tmp_path):
    path, _ = write_coco(tmp_path)
    edit(path, lambda annotations: annotations[2].update(image_id=7))
    pictures, hands = CocoHandDataset(path, data_mode='bottomup'), CocoHandDataset(path)
    assert [len(picture['picture_boxes']) for picture in pictures] == [2, 1, 0, 0]
    np.testing.assert_array_equal(pictures[0]['picture_boxes'][1], hands[2]['bbox'][0])


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        (dict(keypoints=[1] * 51), 'annotation 1 has 17 joints'),
        (dict(hand_type='both'), "annotation 1 has hand_type 'both'"),
        (dict(image_id=99), 'annotation 1 names an image'),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, change, message):
    path, _ = write_coco(tmp_path)
    edit(path, lambda annotations: annotations[1].update(change))
    with pytest.raises(InputError, match=rf'labels\.json.*{message}'):
        CocoHandDataset(path)


@pytest.mark.filterwarnings('ignore:The metainfo config file')
@pytest.mark.usefixtures('mmpose_scope')
def test_mmposes_datasets_are_matched_by_joint_name(tmp_path):
    path, _ = write_coco(tmp_path)
    ours = CocoHandDataset(path)[0]['keypoints'][0]
    files = dict(data_root=str(tmp_path), ann_file='labels.json')
    base_first = MMPoseHandDataset(dict(files, type='OneHand10KDataset'))[0]['keypoints'][0]
    tip_first = MMPoseHandDataset(dict(files, type='Rhd2DDataset'))[0]['keypoints'][0]
    np.testing.assert_allclose(base_first, ours, atol=1e-3)
    np.testing.assert_allclose(tip_first[1:5], ours[4:0:-1], atol=1e-3)
    with pytest.raises(InputError, match='MMPoseHandDataset'):
        HandMix(dict(theirs=dict(files, type='OneHand10KDataset')))
