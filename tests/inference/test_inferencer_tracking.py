import numpy as np
import pytest

from mmhandlift.errors import InputError


@pytest.fixture
def play(oracle, hands_of):
    """The hands of each frame of scenes at 30 frames a second."""
    return lambda scenes, **options: hands_of(
        [oracle.picture(*hands) for hands in scenes], fps=30, **options
    )


def ids(frames):
    return [[hand['track_id'] for hand in hands] for hands in frames]


def test_a_followed_hand_takes_one_look_a_frame_and_the_finder_rests(oracle, play):
    scenes = [[oracle.hand(60 + 2 * n, turn=n / 30)] for n in range(30)]
    frames = play(scenes, smooth=False)
    assert ids(frames) == [[0]] * 30
    assert oracle.searched == [0, 6, 12, 18, 24]
    assert len(oracle.crops) == 31
    for [hand], [truth] in zip(frames, scenes, strict=True):
        np.testing.assert_allclose(hand['keypoints'], truth.keypoints, atol=0.01)


def test_the_finder_never_runs_while_all_hands_wanted_are_followed(oracle, play):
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
    frames = play(scenes, smooth=False)
    assert ids(frames)[0] == ids(frames)[-1] == [0, 1]
    for hands, pair, x in zip(frames, pairs, offsets, strict=True):
        for hand in hands if x else []:
            truth = pair[hand['track_id']]
            np.testing.assert_allclose(hand['keypoints'], truth.keypoints, atol=0.01)
            assert (hand['hand_side'] == 'right') == truth.is_right


def test_a_hand_that_leaves_is_dropped_at_once_and_the_other_stays(oracle, play):
    scenes = [[oracle.hand(60), oracle.hand(200 + 4 * n, right=False)] for n in range(25)]
    assert ids(play(scenes)) == [[0, 1] if leaver.in_view else [0] for _, leaver in scenes]


@pytest.mark.parametrize(('absence', 'identity'), [(5, 0), (30, 1)])
def test_an_identity_outlasts_a_short_absence_only(oracle, play, absence, identity):
    here = [[oracle.hand(120)]] * 8
    assert ids(play(here + [[]] * absence + here))[-1] == [identity]


@pytest.mark.parametrize(
    ('joint_score', 'findable', 'kept'), [(0.9, False, [0]), (0.3, True, [0]), (0.3, False, [])]
)
def test_a_doubtful_hand_needs_the_finder(oracle, play, joint_score, findable, kept):
    later = oracle.hand(120, joint_score=joint_score, findable=findable)
    assert ids(play([[oracle.hand(120)]] + [[later]] * 8)) == [[0]] + [kept] * 8


def test_a_hand_that_outruns_its_crop_is_found_again_in_that_frame(oracle, play):
    assert ids(play([[oracle.hand(x)] for x in (40, 41, 42, 100, 160, 220)])) == [[0]] * 6


def test_frames_of_the_wrong_side_change_neither_side_nor_shape(oracle, play):
    scenes = [[oracle.hand(120, seen_right=not 10 <= n < 15)] for n in range(20)]
    for [hand] in play(scenes, smooth=False):
        assert hand['hand_side'] == 'right'
        np.testing.assert_allclose(hand['keypoints_3d'], scenes[0][0].joints_mm, atol=0.01)


def test_a_wrong_first_side_is_put_right(oracle, play):
    scenes = [[oracle.hand(120, seen_right=n > 0)] for n in range(8)]
    [hand] = play(scenes)[-1]
    assert (hand['track_id'], hand['hand_side']) == (0, 'right')
    np.testing.assert_allclose(hand['keypoints_3d'], scenes[0][0].joints_mm, atol=0.01)


@pytest.mark.parametrize('key', ['keypoints', 'keypoints_3d'])
def test_smoothing_cuts_jitter_threefold(oracle, play, key):
    oracle.noise_px = 0.25
    scenes = [[oracle.hand(120)]] * 70
    raw, smooth = (
        np.std([hands[0][key] for hands in play(scenes, smooth=smooth)[20:]], axis=0).mean()
        for smooth in (False, True)
    )
    assert raw > 3 * smooth


def test_smoothing_lags_under_two_frames(oracle, play):
    scenes = [[oracle.hand(40 + 5 * max(n - 5, 0))] for n in range(35)]
    for [hand], [truth] in zip(play(scenes), scenes, strict=True):
        assert np.abs(hand['keypoints'] - truth.keypoints).max() < 2 * 5


def test_given_boxes_are_the_identities_of_a_video(oracle, play):
    a, b = oracle.hand(60), oracle.hand(190, right=False)
    frames = play([[a, b], [a], [a, b]], bboxes=[b.box, a.box])
    assert ids(frames) == [[0, 1]] * 3
    assert [hand['hand_side'] for hand in frames[-1]] == ['left', 'right']
    assert not oracle.searched


def test_a_live_stream_is_not_read_ahead_and_may_reuse_its_buffer(oracle, inferencer):
    buffer = oracle.picture()

    def camera():
        while True:
            buffer[:] = oracle.picture(oracle.hand(120))
            yield buffer

    for count, result in zip(range(1, 4), inferencer(camera(), fps=10), strict=False):
        assert len(oracle.scenes) == 1 + count
        assert result['time'] == pytest.approx((count - 1) / 10)


def test_a_webcam_is_recorded_until_it_stops(oracle, inferencer, monkeypatch, tmp_path):
    pictures, events = [oracle.picture(oracle.hand(120))] * 3, []

    class Camera:
        def __init__(self, index):
            events.append(index)
            self.isOpened, self.get = lambda: index == 1, lambda _: 0.0

        def read(self):
            return (True, pictures.pop()) if pictures else (False, None)

        def release(self):
            events.append('released')

    monkeypatch.setattr('cv2.VideoCapture', Camera)
    with pytest.raises(InputError, match='webcam:1: the camera stopped after 3 frames'):
        list(inferencer('webcam:1', out_dir=tmp_path))
    assert (tmp_path / 'predictions/webcam.json').read_text().count('"track_id": 0') == 3
    with pytest.raises(InputError, match='webcam:0: no such camera'):
        list(inferencer('webcam'))
    assert events == [1, 'released', 0, 'released']
