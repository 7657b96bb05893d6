import numpy as np
import pytest

from mmhandlift.inference.detector import NetworkDetector
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.tracker import Tracker
from mmhandlift.skeleton import MEAN_BONE_MM


@pytest.fixture
def play(oracle):
    """The hands of each frame of scenes at 30 frames a second."""

    def play(scenes, **limits):
        pose, finder = oracle.networks.values()
        tracker = Tracker(TopDownEstimator(pose, NetworkDetector(finder), **limits))
        return [tracker.step(oracle.picture(*hands), n / 30) for n, hands in enumerate(scenes)]

    return play


def ids(frames):
    return [[hand.track_id for hand in hands] for hands in frames]


def test_a_followed_hand_takes_one_pass_a_frame_and_the_detector_rests(oracle, play):
    scenes = [[oracle.hand(60 + 2 * n, turn=n / 30)] for n in range(30)]
    frames = play(scenes)
    assert ids(frames) == [[0]] * 30
    assert oracle.searched == [0, 6, 12, 18, 24]
    assert len(oracle.crops) == 31
    for [hand], [truth] in zip(frames, scenes, strict=True):
        np.testing.assert_allclose(hand.keypoints_px, truth.keypoints, atol=0.1)


def test_the_detector_never_runs_while_all_hands_wanted_are_followed(oracle, play):
    assert ids(play([[oracle.hand(60), oracle.hand(190)]] * 15, max_hands=1)) == [[0]] * 15
    assert oracle.searched == [0]


@pytest.mark.parametrize('arrival', [7, 9, 12])
def test_a_new_hand_is_caught_within_a_quarter_of_a_second(oracle, play, arrival):
    first, second = oracle.hand(60), oracle.hand(190, right=False)
    seen = ids(play([[first, second][: 1 + (n >= arrival)] for n in range(22)]))
    caught = seen.index([0, 1])
    assert 0 <= (caught - arrival) / 30 <= 0.25
    assert seen == [[0]] * caught + [[0, 1]] * (22 - caught)


@pytest.mark.parametrize('speed', [2, 5])
@pytest.mark.parametrize('same_side', [False, True])
@pytest.mark.parametrize('hidden_within', [0, 20])
def test_crossing_hands_keep_their_identities(oracle, play, speed, same_side, hidden_within):
    offsets = range(-50, 51, speed)
    pairs = [(oracle.hand(128 + x), oracle.hand(128 - x, 113, same_side)) for x in offsets]
    scenes = [
        pair[: 1 + (abs(2 * x) >= hidden_within)] for pair, x in zip(pairs, offsets, strict=True)
    ]
    frames = play(scenes)
    assert ids(frames)[0] == ids(frames)[-1] == [0, 1]
    for hands, pair, x in zip(frames, pairs, offsets, strict=True):
        for hand in hands if x else []:
            truth = pair[hand.track_id]
            np.testing.assert_allclose(hand.keypoints_px, truth.keypoints, atol=0.1)
            assert hand.is_right == truth.is_right


def test_a_hand_that_leaves_is_dropped_at_once_and_the_other_stays(oracle, play):
    scenes = [[oracle.hand(60), oracle.hand(200 + 4 * n, right=False)] for n in range(25)]
    assert ids(play(scenes)) == [[0, 1] if leaver.in_view else [0] for _, leaver in scenes]


@pytest.mark.parametrize(('absence', 'identity'), [(5, 0), (30, 1)])
def test_an_identity_outlasts_a_short_absence_only(oracle, play, absence, identity):
    here = [[oracle.hand(120)]] * 8
    assert ids(play(here + [[]] * absence + here))[-1] == [identity]


def test_a_hand_that_outruns_its_crop_is_found_again_in_that_frame(oracle, play):
    assert ids(play([[oracle.hand(x)] for x in (40, 41, 42, 100, 160, 220)])) == [[0]] * 6


def test_frames_of_the_wrong_side_change_neither_side_nor_shape(oracle, play):
    scenes = [[oracle.hand(120, seen_right=not 10 <= n < 15)] for n in range(20)]
    for [hand] in play(scenes):
        assert hand.is_right
        np.testing.assert_allclose(MEAN_BONE_MM * hand.joints, scenes[0][0].joints_mm, atol=0.1)


def test_a_wrong_first_side_is_put_right(oracle, play):
    scenes = [[oracle.hand(120, seen_right=n > 0)] for n in range(8)]
    [hand] = play(scenes)[-1]
    assert (hand.track_id, hand.is_right) == (0, True)
    np.testing.assert_allclose(MEAN_BONE_MM * hand.joints, scenes[0][0].joints_mm, atol=0.1)


@pytest.mark.parametrize(
    ('joint_score', 'findable', 'kept'), [(0.9, False, [0]), (0.3, True, [0]), (0.3, False, [])]
)
def test_a_hand_that_is_not_clear_needs_the_detector(oracle, play, joint_score, findable, kept):
    later = oracle.hand(120, joint_score=joint_score, findable=findable)
    assert ids(play([[oracle.hand(120)]] + [[later]] * 8))[6:] == [kept] * 3
    assert oracle.searched[:2] == [0, 6]


def test_a_hand_that_enters_far_from_where_another_left_is_new(oracle, play):
    leaving = [[oracle.hand(215 + 12 * n)] for n in range(6)]
    assert ids(play(leaving + [[oracle.hand(150)]] * 2))[-1] == [1]


def test_the_score_of_a_side_is_the_share_of_its_votes(oracle, play):
    frames = play([[oracle.hand(120, seen_right=n < 20 or n % 2 == 0)] for n in range(40)])
    assert frames[19][0].p_right == pytest.approx(0.95)
    assert frames[-1][0].p_right == pytest.approx(0.73, abs=0.02)


@pytest.mark.parametrize(
    ('other', 'count'),
    [({'joint_score': 0.5}, 1), ({'joint_score': 0.5, 'right': False}, 1), ({'right': False}, 2)],
)
def test_only_a_clear_hand_on_top_of_another_is_a_second_track(oracle, play, other, count):
    first, second = oracle.hand(120), oracle.hand(143, 100, **other)
    assert ids(play([[first]] + [[first, second]] * 7))[-1] == list(range(count))


def test_a_hand_that_is_a_blur_while_it_moves_keeps_its_identity(oracle, play):
    small = [[oracle.hand(x, depth_mm=1400)] if x else [] for x in (60, 60, 0, 0, 0, 0, 135)]
    assert ids(play(small))[-1] == [0]


def test_the_detector_rests_again_soon_after_a_hand_has_gone(oracle, play):
    stays = oracle.hand(60)
    play([[stays, oracle.hand(190)]] + [[stays]] * 25)
    assert oracle.searched == [*range(11), 16, 22]
