import json
import weakref

import cv2
import numpy as np
import pytest

from mmhandlift.errors import InputError
from mmhandlift.inference.hand import Hand
from mmhandlift.inference.network import Network
from mmhandlift.media.pictures import read_picture, write_picture
from mmhandlift.skeleton import MIDDLE_MCP, from_layout


@pytest.mark.parametrize('turn', [0.0, 1.0, -2.5])
@pytest.mark.parametrize('right', [False, True])
def test_a_hand_comes_back_in_the_pictures_frame(oracle, hands_of, turn, right):
    truth = oracle.hand(120, 95, right, turn)
    [[hand]] = hands_of(oracle.picture(truth))
    assert json.loads(json.dumps(hand)) == hand
    keys = {'keypoints', 'keypoint_scores', 'keypoints_3d', 'hand_side', 'bbox', 'bbox_score'}
    assert set(hand) == keys
    np.testing.assert_allclose(hand['keypoints'], truth.keypoints, atol=0.01)
    np.testing.assert_allclose(hand['keypoints_3d'], truth.joints_mm, atol=0.01)
    np.testing.assert_allclose(hand['bbox'], truth.box, atol=0.01)
    assert hand['hand_side'] == ('right' if right else 'left')


def test_the_second_look_is_the_crop_of_training(oracle, hands_of):
    truth = oracle.hand(120, 95, turn=1.0)
    hands_of(oracle.picture(truth))
    first, second = oracle.crops
    assert (first.angle, second.angle) == pytest.approx((0, 1), abs=0.03)
    np.testing.assert_allclose((second.x, second.y), truth.keypoints[MIDDLE_MCP], atol=0.125)


def test_one_look_can_be_asked_for(oracle, hands_of):
    assert hands_of(oracle.picture(oracle.hand(120, turn=1.0)), max_looks=1)[0]
    assert len(oracle.crops) == 1


@pytest.mark.parametrize('right', [True, False])
def test_a_doubtful_hand_is_seen_in_a_mirror_too_and_comes_back_as_it_was(oracle, hands_of, right):
    [[clear]] = hands_of(oracle.picture(oracle.hand(120, right=right, turn=1.0)))
    assert not any(crop.mirrored for crop in oracle.crops)
    doubtful = oracle.picture(oracle.hand(120, right=right, turn=1.0, joint_score=0.7))
    hands_of(doubtful, max_looks=2)
    assert not any(crop.mirrored for crop in oracle.crops)
    [[hand]] = hands_of(doubtful)
    assert oracle.crops[-1].mirrored
    assert hand['hand_side'] == clear['hand_side']
    for key in ('keypoints', 'keypoints_3d'):
        np.testing.assert_allclose(hand[key], clear[key], atol=0.02)


def test_both_networks_must_agree(oracle, hands_of):
    face = oracle.picture(oracle.hand(120, presence=0.3))
    hand = oracle.picture(oracle.hand(120))
    assert hands_of([oracle.picture(), face]) == [[], []]
    assert hands_of(hand, bbox_thr=0.95) == [[]]


def test_two_boxes_on_one_hand_merge_and_touching_hands_do_not(oracle, hands_of):
    left, right = oracle.hand(110, right=False), oracle.hand(126)
    oracle.extra_boxes = [[*(left.box + np.array([-9, -6, 1, 4])), 0.5]]
    picture = oracle.picture(left, right)
    assert [hand['hand_side'] for hand in hands_of(picture)[0]] == ['left', 'right']
    assert [hand['hand_side'] for hand in hands_of(picture, max_hands=1)[0]] == ['left']


@pytest.mark.parametrize(
    ('right', 'joint_score', 'same'), [(0.9, 0.9, True), (0.1, 0.4, True), (0.1, 0.9, False)]
)
def test_one_hand_read_in_two_ways_is_one(oracle, right, joint_score, same):
    keypoints, joints = oracle.hand(120).keypoints, np.zeros((21, 3))
    first = Hand(keypoints, np.ones(21), joints, joints, 0.9, 1, 1)
    second = Hand(keypoints[::-1] + 1, np.full(21, joint_score), joints, joints, right, 1, 1)
    assert first.distance(second) > 0.4
    assert first.duplicates(second) == second.duplicates(first) == same


def test_given_boxes_keep_their_order_and_are_never_dropped(oracle, hands_of):
    a, b = oracle.hand(10), oracle.hand(190, right=False)
    boxes = [b.box.tolist(), [90, 10, 120, 40], a.box.tolist(), b.box.tolist()]
    assert a.box[0] < 0
    [hands] = hands_of(oracle.picture(a, b), bboxes=boxes)
    assert [hand['bbox'] for hand in hands] == boxes
    for index, truth in ((0, b), (2, a), (3, b)):
        np.testing.assert_allclose(hands[index]['keypoints'], truth.keypoints, atol=0.01)
    assert not oracle.searched


def test_each_picture_may_have_its_own_boxes(oracle, hands_of):
    a, b = oracle.hand(60), oracle.hand(190)
    results = hands_of([oracle.picture(a, b)] * 3, bboxes=[[a.box, b.box], [], [b.box]])
    assert [len(hands) for hands in results] == [2, 0, 1]
    np.testing.assert_allclose(results[2][0]['keypoints'], b.keypoints, atol=0.01)


def test_batches_change_nothing(oracle, hands_of):
    pictures = [
        oracle.picture(*(oracle.hand(40 + 80 * k + n) for k in range(n % 3))) for n in range(7)
    ]
    alone = [hands_of(picture)[0] for picture in pictures]
    assert [len(hands) for hands in alone] == [n % 3 for n in range(7)]
    assert hands_of(pictures, batch_size=3) == alone


def test_large_pictures_are_held_one_at_a_time(oracle, hands_of, tmp_path, monkeypatch):
    for n in range(7):
        picture = oracle.picture(oracle.hand(60 + 10 * n))
        write_picture(tmp_path / f'{n}.png', picture if n in (2, 3, 4) else picture[:-1])
    together = hands_of(tmp_path)
    monkeypatch.setattr('mmhandlift.pipeline._OVERLAP_PIXELS', picture.size // 3 - 1)
    seen, held = [], []

    def read(path):
        held.append(sum(earlier() is not None for earlier in seen))
        image = read_picture(path)
        seen.append(weakref.ref(image))
        return image

    monkeypatch.setattr('mmhandlift.media.sources.read_picture', read)
    assert hands_of(tmp_path) == together
    assert held == [0, 1, 0, 0, 0, 0, 1]


def test_position_is_right_to_a_millimetre_and_follows_the_bone(oracle, hands_of):
    truths = [oracle.hand(60, 90, turn=0.4, depth_mm=700), oracle.hand(200, 120, right=False)]
    picture = oracle.picture(*truths)
    [hands] = hands_of(picture, intrinsics=oracle.camera)
    [small] = hands_of(picture, intrinsics=(300, 310, 127, 97), bone_length=30)
    for hand, scaled, truth in zip(hands, small, truths, strict=True):
        assert np.linalg.norm(hand['position'] - truth.position_mm) < 1
        for key in ('position', 'keypoints_3d'):
            np.testing.assert_allclose(scaled[key], 0.75 * np.array(hand[key]), atol=0.01)


def test_mirrored_swaps_the_side_alone(oracle, hands_of):
    picture = oracle.picture(oracle.hand(120))
    [[plain]] = hands_of(picture, angles=True)
    assert hands_of(picture, angles=True, mirrored=True) == [[plain | {'hand_side': 'left'}]]
    assert plain['angles']['middle_pip_flexion'] == pytest.approx(np.degrees(0.3), abs=0.2)


@pytest.mark.parametrize('order', ['coco', 'mediapipe'])
def test_wrist_first_order(oracle, hands_of, order):
    truth = oracle.hand(120)
    [[hand]] = hands_of(oracle.picture(truth), joint_order=order)
    joints = np.array(hand['keypoints_3d'])
    np.testing.assert_allclose(joints[:2], [(0, 42, 0), (25, 22, 0)], atol=0.01)
    keypoints = from_layout(np.array(hand['keypoints']), 'coco')
    np.testing.assert_allclose(keypoints, truth.keypoints, atol=0.01)


def test_arrays_of_other_depths_and_layouts(oracle, hands_of):
    picture = oracle.picture(oracle.hand(120))
    strided = picture[..., ::-1].copy()[..., ::-1]
    others = [cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA), picture.astype(np.uint16) * 257, strided]
    assert hands_of(others) == hands_of(picture) * 3


def test_a_known_camera_aims_the_crops_and_results_stay_in_its_frame(oracle, hands_of):
    true = oracle.hand(30)
    [[hand]] = hands_of(oracle.picture(true), intrinsics=oracle.camera)
    assert all(crop.axes[2, 0] < -0.25 for crop in oracle.crops)
    np.testing.assert_allclose(hand['keypoints_3d'], true.joints_mm, atol=0.01)


def test_the_drawing_is_returned_as_rgb_and_the_input_is_untouched(oracle, inferencer):
    picture = oracle.picture(oracle.hand(120))
    before = picture.copy()
    [drawing] = next(inferencer(picture, return_vis=True))['visualization']
    assert drawing[0, 479].tolist() == picture[0, -1, ::-1].tolist()
    np.testing.assert_array_equal(picture, before)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'bboxes': [[10, 10, 10, 50]]}, 'empty or inverted'),
        ({'bboxes': [[50, 50, 10, 90]]}, 'empty or inverted'),
        ({'bboxes': [[1, 2, 3]]}, 'four finite numbers'),
        ({'bboxes': [[1, 2, 3, np.nan]]}, 'four finite numbers'),
        ({'bboxes': 'all'}, 'four finite numbers'),
        ({'bboxes': [[[1, 2, 3, 4]], []]}, '2 lists of boxes for 1 inputs'),
        ({'bboxes': [300, 0, 400, 50]}, 'outside its 256x192'),
        ({'intrinsics': (0, 300, 1, 1)}, 'intrinsics'),
        ({'intrinsics': [[300, 0, 0], [0, 300, 0], [127, 97, 1]]}, 'intrinsics'),
        ({'bone_length': -3}, 'bone_length'),
        ({'batch_size': 1.5}, 'batch_size'),
        ({'bbox_thr': 30}, 'bbox_thr'),
        ({'joint_order': 'mano'}, 'joint_order'),
        ({'csv': 'a.jpg'}, r'must end in \.csv'),
    ],
)
def test_bad_options(oracle, hands_of, options, message):
    with pytest.raises(InputError, match=message):
        hands_of(oracle.picture(), **options)


def test_a_misspelt_keyword_fails_at_the_call(oracle, inferencer):
    with pytest.raises(TypeError, match='outdir'):
        inferencer(oracle.picture(), outdir='results')


@pytest.mark.parametrize(
    ('inputs', 'message'),
    [
        (np.zeros((9, 9, 3), np.float32), 'float32'),
        (np.zeros((3, 9, 9), np.uint8), r'shape \(3, 9, 9\)'),
        (np.zeros((0, 9, 3), np.uint8), 'shape'),
        (None, 'NoneType'),
        ('missing.jpg', 'missing.jpg: no such file'),
        ('rtsp://camera.invalid/a?b', 'no such file'),
        (iter([np.zeros((9, 9, 3), np.uint8)]), 'needs fps'),
    ],
)
def test_bad_inputs(hands_of, inputs, message):
    with pytest.raises(InputError, match=message):
        hands_of(inputs)


def test_one_bad_file_does_not_stop_a_folder(oracle, inferencer, tmp_path):
    for name in 'abc':
        write_picture(tmp_path / f'{name}.png', oracle.picture(oracle.hand(120)))
    (tmp_path / 'b.png').write_bytes((tmp_path / 'b.png').read_bytes()[:300])
    with pytest.warns(UserWarning, match=r'b\.png.*truncated'):
        assert [result['source'][-5:] for result in inferencer(tmp_path)] == ['a.png', 'c.png']
    named = inferencer(sorted(tmp_path.iterdir()))
    assert next(named)['source'].endswith('a.png')
    with pytest.raises(InputError, match=r'b\.png'):
        next(named)


def test_a_network_that_gives_nan_is_an_error(oracle, inferencer):
    inferencer._pose = Network(lambda crops: [x * np.nan for x in oracle.estimate(crops)], 48)
    with pytest.raises(InputError, match='NaN'):
        next(inferencer(oracle.picture(oracle.hand(120))))
