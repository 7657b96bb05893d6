import inspect
import io
import json
import pickle
import threading
import weakref
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from mmhandlift import HandInferencer, bones, joint_names
from mmhandlift.errors import InputError
from mmhandlift.media.pictures import read_picture, write_picture
from mmhandlift.skeleton import from_layout


@pytest.mark.parametrize('right', [False, True])
def test_a_hand_is_a_plain_dict(oracle, hands_of, right):
    truth = oracle.hand(120, 95, right, 1.0)
    [[hand]] = hands_of(oracle.picture(truth))
    assert json.loads(json.dumps(hand)) == hand
    assert set(hand) == {
        *('keypoints', 'keypoint_scores', 'keypoints_3d', 'orientation', 'rotations'),
        *('hand_side', 'hand_side_score', 'bbox', 'bbox_score'),
    }
    np.testing.assert_allclose(hand['keypoints'], truth.keypoints, atol=0.1)
    np.testing.assert_allclose(hand['bbox'], truth.box, atol=0.1)
    assert (hand['hand_side'], hand['hand_side_score']) == ('right' if right else 'left', 0.95)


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


def test_given_boxes_keep_their_order_and_are_never_dropped(oracle, hands_of):
    a, b = oracle.hand(10), oracle.hand(190, right=False)
    boxes = [b.box.tolist(), [90, 10, 120, 40], a.box.tolist(), b.box.tolist()]
    assert a.box[0] < 0
    [hands] = hands_of(oracle.picture(a, b), bboxes=boxes)
    assert [hand['bbox'] for hand in hands] == boxes
    for index, truth in ((0, b), (2, a), (3, b)):
        np.testing.assert_allclose(hands[index]['keypoints'], truth.keypoints, atol=0.1)
    assert not oracle.searched


def test_each_picture_may_have_its_own_boxes(oracle, hands_of):
    a, b = oracle.hand(60), oracle.hand(190)
    results = hands_of([oracle.picture(a, b)] * 3, bboxes=[[a.box, b.box], [], [b.box]])
    assert [len(hands) for hands in results] == [2, 0, 1]
    np.testing.assert_allclose(results[2][0]['keypoints'], b.keypoints, atol=0.1)


def test_batches_and_workers_change_nothing(oracle, hands_of):
    pictures = [
        oracle.picture(*(oracle.hand(40 + 80 * k + n) for k in range(n % 3))) for n in range(7)
    ]
    alone = [hands_of(picture)[0] for picture in pictures]
    assert [len(hands) for hands in alone] == [n % 3 for n in range(7)]
    assert hands_of(pictures, batch_size=3, workers=1) == alone
    assert hands_of(pictures, batch_size=2, workers=3) == alone


def test_arrays_of_other_depths_and_layouts(oracle, hands_of):
    picture = oracle.picture(oracle.hand(120))
    strided = picture[..., ::-1].copy()[..., ::-1]
    others = [cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA), picture.astype(np.uint16) * 257, strided]
    assert hands_of(others) == hands_of(picture) * 3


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
        ({'bboxes': [[1, 2, 3, 4, 80]]}, 'a score from 0 to 1'),
        ({'color': 'hsv'}, 'color'),
        ({'workers': 0}, 'workers'),
        ({'kpt_thr': None}, 'kpt_thr'),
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
    with pytest.raises(TypeError, match='out_dir'):
        inferencer.tracker(out_dir='results')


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
    with pytest.warns(UserWarning, match=r'b\.png'):
        assert [result['source'][-5:] for result in inferencer(tmp_path)] == ['a.png', 'c.png']
    named = inferencer(sorted(tmp_path.iterdir()))
    assert next(named)['source'].endswith('a.png')
    with pytest.raises(InputError, match=r'b\.png'):
        next(named)


def test_a_missing_file_among_several_is_reported(oracle, inferencer, tmp_path):
    write_picture(tmp_path / 'b.png', oracle.picture())
    with pytest.warns(UserWarning, match=r'a\.png: no such file'):
        [result] = inferencer([tmp_path / 'a.png', tmp_path / 'b.png'])
    assert result['source'].endswith('b.png')


def test_a_fifth_column_is_the_score_of_a_box(oracle, hands_of):
    truth = oracle.hand(120)
    picture = oracle.picture(truth)
    [[plain]] = hands_of(picture, bboxes=truth.box)
    assert plain['bbox_score'] == 1
    assert hands_of(picture, bboxes=np.array([[*truth.box, 0.25]])) == [
        [plain | {'bbox_score': 0.25}]
    ]


def test_pil_images_encoded_bytes_and_rgb_arrays(oracle, hands_of):
    picture = oracle.picture(oracle.hand(120))
    image = Image.fromarray(picture[..., ::-1])
    image.save(encoded := io.BytesIO(), 'png')
    others = [image, encoded.getvalue(), np.asarray(image)]
    assert hands_of(others, color='rgb') == hands_of(picture) * 3


def test_the_camera_and_the_bone_reach_the_result(oracle, hands_of):
    truth = oracle.hand(60, 90, turn=0.4, depth_mm=700)
    picture = oracle.picture(truth)
    [[hand]] = hands_of(picture, intrinsics=oracle.camera)
    [[small]] = hands_of(picture, intrinsics=(300, 310, 127, 97), bone_length=30)
    assert hand['position'] == pytest.approx(truth.position_mm, rel=0.05)
    for key in ('position', 'keypoints_3d'):
        np.testing.assert_allclose(small[key], 0.75 * np.array(hand[key]), atol=0.01)


def test_mirrored_swaps_the_side_alone(oracle, hands_of):
    picture = oracle.picture(oracle.hand(120))
    [[plain]] = hands_of(picture, angles=True)
    assert len(plain['angles']) >= 20
    assert hands_of(picture, angles=True, mirrored=True) == [[plain | {'hand_side': 'left'}]]


@pytest.mark.parametrize('order', ['coco', 'mediapipe'])
def test_names_and_bones_describe_each_order(oracle, hands_of, order):
    picture = oracle.picture(oracle.hand(120))
    [[ours]], [[theirs]] = hands_of(picture), hands_of(picture, joint_order=order)
    keypoints = from_layout(np.array(theirs['keypoints']), 'coco')
    np.testing.assert_allclose(keypoints, ours['keypoints'], atol=0.001)
    names = joint_names(order)
    for name in names[1:]:
        assert (
            theirs['keypoints'][names.index(name)] == ours['keypoints'][joint_names().index(name)]
        )
    named = {(names[parent], names[child]) for parent, child in bones(order)}
    assert {('wrist', 'thumb_cmc'), ('wrist', 'little_mcp'), ('index_dip', 'index_tip')} < named
    with pytest.raises(InputError, match='mano'):
        bones('mano')


def test_keywords_are_in_the_signatures_and_the_constructor_sets_their_defaults(oracle):
    for function in (HandInferencer, HandInferencer.__call__, HandInferencer.tracker):
        assert inspect.signature(function).parameters['joint_order'].default == 'stb'
    inferencer = HandInferencer(**oracle.networks, max_hands=1)
    picture = oracle.picture(oracle.hand(60), oracle.hand(190))
    assert len(next(inferencer(picture))['predictions'][0]) == 1
    assert len(next(inferencer(picture, max_hands=None))['predictions'][0]) == 2
    assert len(inferencer.tracker().update(picture)) == 1


def test_an_inferencer_is_pickled_with_its_options():
    picture = np.full((60, 80, 3), 99, np.uint8)
    inferencer = HandInferencer(bboxes=[5, 5, 50, 50], max_looks=1)
    [result] = inferencer(picture)
    assert result['predictions'][0]
    assert list(pickle.loads(pickle.dumps(inferencer))(picture)) == [result]


@pytest.mark.parametrize(
    'style', [{'kpt_thr': 0.95}, {'draw_bbox': True}, {'radius': 9}, {'thickness': 7}]
)
def test_mmposes_drawing_keywords_change_the_drawing(oracle, inferencer, style):
    picture = oracle.picture(oracle.hand(120))
    plain, styled = (next(inferencer(picture, return_vis=True, **each)) for each in ({}, style))
    assert (plain['visualization'][0] != styled['visualization'][0]).any()


@pytest.mark.parametrize('clips', [False, True])
def test_workers_run_at_the_same_time_and_results_keep_their_order(oracle, tmp_path, clips):
    for n in range(3):
        if clips:
            oracle.video(tmp_path / f'{n}.mov', [[oracle.hand(60 + 50 * n)]] * 4)
        else:
            write_picture(tmp_path / f'{n}.png', oracle.picture(oracle.hand(60 + 50 * n)))
    barrier = threading.Barrier(3, timeout=30)

    def find_together(images):
        barrier.wait()
        return oracle.find(images)

    in_turn = list(HandInferencer(**oracle.networks)(tmp_path, workers=1))
    finder = replace(oracle.networks['finder'], run=find_together)
    assert (
        list(HandInferencer(oracle.networks['model'], finder=finder)(tmp_path, workers=3))
        == in_turn
    )
    assert len(in_turn) == (12 if clips else 3)


@pytest.mark.parametrize('workers', [1, 4])
def test_large_pictures_are_held_one_at_a_time(oracle, hands_of, tmp_path, monkeypatch, workers):
    for n in range(5):
        write_picture(tmp_path / f'{n}.png', oracle.picture(oracle.hand(60 + 10 * n)))
    together = hands_of(tmp_path)
    for limit in ('_BATCH_PIXELS', '_CALL_PIXELS'):
        monkeypatch.setattr(f'mmhandlift.pipeline.{limit}', 256 * 192)
    seen, held = [], []

    def read(path):
        held.append(sum(earlier() is not None for earlier in seen))
        image = read_picture(path)
        seen.append(weakref.ref(image))
        return image

    monkeypatch.setattr('mmhandlift.media.sources.read_picture', read)
    assert hands_of(tmp_path, workers=workers) == together
    assert held == [0] * 5
