import numpy as np
import pytest
from fakes import random_hand
from mmpose.evaluation.functional import keypoint_auc, keypoint_mpjpe
from scipy.spatial.transform import Rotation

from mmhandlift.crop import joint_boxes
from mmhandlift.evaluation import protocol
from mmhandlift.evaluation.finder_metric import FinderMetric
from mmhandlift.evaluation.hand_metric import HandMetric
from mmhandlift.skeleton import MEAN_BONE_MM, bone_length, joint_names, to_layout

HAND = random_hand(np.random.default_rng(0))
RELATIVE = HAND - HAND[0]


def sample(name='set', off_px=(0, 0), lifted=RELATIVE, side=0, **labels):
    true = dict(
        keypoints=HAND[None, :, :2],
        keypoints_visible=np.ones((1, 21)),
        bboxes=np.array([[0.0, 0, 60, 20]]),
        joints_cam_mm=HAND[None],
        hand_side=np.array([0]),
    )
    predicted = dict(
        keypoints=true['keypoints'] + off_px,
        keypoints_3d=lifted[None] * MEAN_BONE_MM / bone_length(HAND),
        hand_side=np.array([side]),
    )
    return dict(dataset_name=name, gt_instances=true | labels, pred_instances=predicted)


def score(*samples, metric=HandMetric, **options):
    metric = metric(**options)
    metric.process(None, samples)
    return metric.evaluate(len(samples))


def test_a_perfect_model_scores_one_by_the_paper_and_less_by_mmpose():
    scores = score(sample())
    assert scores['set/auc_0_30px'] == scores['set/auc_20_50mm'] == 1
    assert scores['set/mmpose_auc'] == pytest.approx(0.95)
    assert scores['set/error_mean_mm'] == pytest.approx(0, abs=1e-9)


def test_2d_by_hand():
    scores = score(sample(off_px=(3, 4)))
    assert scores['set/epe_mean_px'] == scores['set/mmpose_epe_px'] == pytest.approx(5)
    # Of the 19 steps of 30/19 px, 15 lie above 5 px and one straddles it.
    assert scores['set/auc_0_30px'] == pytest.approx(15.5 / 19)
    # Of 0, 1.5, ..., 28.5 px, 16 lie above it.
    assert scores['set/mmpose_auc'] == pytest.approx(16 / 20)
    assert scores['set/pck_0.1_box'] == 1
    assert score(sample(off_px=(7, 0)))['set/pck_0.1_box'] == 0


def test_3d_by_hand():
    scores = score(sample(lifted=RELATIVE + np.array([0, 0, 28])))
    assert scores['set/error_mean_mm'] == scores['set/error_median_mm'] == pytest.approx(28)
    assert (scores['set/pck_25mm'], scores['set/pck_30mm']) == (0, 1)
    # 28 mm lies in the 11th step of 50/19 mm; the upper range has the last 11 steps.
    assert scores['set/auc_0_50mm'] == pytest.approx(8.5 / 19)
    assert scores['set/auc_20_50mm'] == pytest.approx(8.5 / 11)


def test_aligned_error_forgives_rotation_and_scale():
    scores = score(sample(lifted=1.3 * Rotation.from_rotvec((0, 1, 0)).apply(RELATIVE)))
    assert scores['set/error_mean_mm'] > 20
    assert scores['set/error_aligned_mm'] == pytest.approx(0, abs=1e-6)


def test_mpjpe_is_from_the_wrist_and_is_not_told_the_hands_size():
    scores = score(sample(lifted=RELATIVE + 9, joints_cam_mm=1.2 * HAND[None]))
    reach = np.linalg.norm(to_layout(HAND, 'coco') - to_layout(HAND, 'coco')[0], axis=1).mean()
    assert scores['set/mpjpe_mm'] == pytest.approx(reach * (1.2 - MEAN_BONE_MM / bone_length(HAND)))
    assert scores['set/pa_mpjpe_mm'] == pytest.approx(0, abs=1e-6)


def test_the_figures_that_mmpose_has_too_agree_with_its_own():
    rng = np.random.default_rng(1)
    samples = [
        sample('set', rng.normal(0, 9, (21, 2)), RELATIVE + rng.normal(0, 9, (21, 3)))
        for _ in range(9)
    ]
    flat, solid = (
        np.concatenate([each['pred_instances'][key] for each in samples])
        for key in ('keypoints', 'keypoints_3d')
    )
    true, shown, scores = np.array([HAND] * 9), np.ones((9, 21), bool), score(*samples)
    assert scores['set/mmpose_auc'] == pytest.approx(keypoint_auc(flat, true[..., :2], shown, 30))
    theirs = keypoint_mpjpe(to_layout(solid, 'coco'), to_layout(true, 'coco'), shown, 'procrustes')
    assert scores['set/pa_mpjpe_mm'] == pytest.approx(theirs)


def test_mpjpe_scores_the_labelled_joints_of_a_hand_that_lacks_some():
    partial = np.where(np.arange(21)[:, None] == 20, np.nan, HAND)
    lifted = RELATIVE * bone_length(HAND) / MEAN_BONE_MM
    lifted[[4, 20]] += (0, 0, 20 * bone_length(HAND) / MEAN_BONE_MM)
    scores = score(sample(lifted=lifted, joints_cam_mm=partial[None]))
    assert scores['set/mpjpe_mm'] == pytest.approx(20 / 20)
    assert 'set/pa_mpjpe_mm' not in scores


def test_presence_is_scored_on_hands_and_on_empty_crops():
    empty = dict(keypoints_visible=np.zeros((1, 21)), hand_side=np.array([-1]))
    samples = [sample(), sample(), sample(**empty)]
    for each, presence in zip(samples, (0.9, 0.4, 0.1), strict=True):
        each['pred_instances']['presence'] = np.array([presence])
    scores = score(*samples)
    assert (scores['set/hands_accepted'], scores['set/empty_rejected']) == (0.5, 1)
    assert scores['set/epe_mean_px'] == 0


def test_a_stock_model_gets_2d_scores():
    stock = sample(off_px=(3, 4))
    del stock['dataset_name'], stock['gt_instances']['joints_cam_mm']
    stock['pred_instances'] = dict(keypoints=stock['pred_instances']['keypoints'])
    scores = score(stock)
    assert scores['hands/epe_mean_px'] == pytest.approx(5)
    assert not [key for key in scores if key.endswith(('mm', 'accuracy'))]


@pytest.mark.parametrize('order', ['stb', 'coco'])
def test_a_stock_model_scores_as_ours_does_in_any_named_order_and_from_any_box(order):
    box = joint_boxes(HAND[None, :, :2], np.array(True))
    off_px = np.linspace(0, 30, 42).reshape(21, 2)
    expected = score(sample(off_px=off_px, bboxes=box))
    assert 0.1 < expected['set/pck_0.1_box'] < 0.9
    stock = sample(off_px=off_px, bboxes=2 * box)
    ours = stock['pred_instances']['keypoints']
    stock['pred_instances']['keypoints'] = (ours if order == 'stb' else to_layout(ours, order))[
        :, ::-1
    ]
    assert score(stock, joint_names=joint_names(order)[::-1]) == pytest.approx(expected)


def test_figures_are_averages_over_joints_that_have_samples():
    errors = np.array([[1, 10, np.nan], [2, np.nan, np.nan], [9, np.nan, np.nan]])
    assert protocol.mean_error(errors) == (4 + 10) / 2
    assert protocol.median_error(errors) == (2 + 10) / 2
    assert protocol.pck_curve(errors, np.array([2, 10])) == pytest.approx([1 / 3, 1])


def test_each_dataset_gets_what_its_labels_allow():
    flat = dict(joints_cam_mm=np.full((1, 21, 3), np.nan), hand_side=np.array([-1]))
    unseen = np.where(np.arange(21) < 20, 100, 2)[:, None] * (1, 0)
    tips = sample('tips', unseen, keypoints_visible=np.eye(21)[20:], **flat)
    scores = score(sample('full'), tips, sample('full', side=1))
    assert scores['full/side_accuracy'] == 0.5
    assert scores['tips/epe_mean_px'] == pytest.approx(2)
    assert not [key for key in scores if key.startswith('tips/') and key.endswith(('mm', 'acy'))]


def test_a_prediction_that_is_not_a_number_counts_as_wrong():
    scores = score(sample(), sample(lifted=RELATIVE * np.nan))
    assert scores['set/pck_50mm'] == 0.5


def test_finder_by_hand():
    hands = np.array([[0.0, 0, 10, 10], [50, 50, 60, 60], [90, 90, 99, 99]])
    found = dict(bboxes=hands[[0, 0, 1]] + 1, bbox_scores=np.array([0.9, 0.8, 0.1]))
    picture = dict(dataset_name='set', gt_instances=dict(bboxes=hands), pred_instances=found)
    assert score(picture, metric=FinderMetric) == pytest.approx(
        {'set/false_boxes': 1, 'set/average_precision': (1 + 2 / 3) / 3, 'set/recall': 1 / 3}
    )
