import json
import threading

import cv2
import numpy as np
import pytest
from PIL import Image

from mmhandlift.errors import InputError
from mmhandlift.media.pictures import rescale_points


def who(hands):
    return [(hand['track_id'], hand['hand_side']) for hand in hands]


@pytest.fixture
def pair(oracle):
    """Frame n of two hands that approach each other."""
    return lambda n: [oracle.hand(60 + 2 * n), oracle.hand(200 - 3 * n, right=False)]


def test_frame_by_frame_gives_the_hands_of_the_file(oracle, inferencer, pair, tmp_path):
    times_s = [0, 0.03, 0.04, 0.2, 0.25, 0.31, 0.5]
    path = oracle.video(tmp_path / 'a.mov', list(map(pair, range(7))), times_s)
    options = {'angles': True, 'intrinsics': oracle.camera, 'joint_order': 'mediapipe'}
    tracker = inferencer.tracker(color='rgb', **options)
    for n, result in enumerate(inferencer(path, **options)):
        rgb = oracle.picture(*pair(n))[..., ::-1]
        hands = tracker.update(Image.fromarray(rgb) if n % 2 else rgb, time=1.7e9 + times_s[n])
        assert who(hands) == who(result['predictions'][0]) == [(0, 'right'), (1, 'left')]
        for hand, same in zip(hands, result['predictions'][0], strict=True):
            for key in ('keypoints', 'keypoints_3d', 'position'):
                np.testing.assert_allclose(hand[key], same[key], atol=0.01)


@pytest.mark.parametrize(
    ('bad', 'message'),
    [
        ({'frame': None}, 'NoneType'),
        ({'frame': b'half a picture'}, 'frame'),
        ({'frame': np.zeros((9, 9, 3))}, 'float64'),
        ({'time': float('nan')}, 'time is nan'),
        ({'time': '1'}, "time is '1'"),
        ({'time': 4.0}, 'in order'),
    ],
)
def test_a_bad_frame_raises_and_changes_nothing(oracle, inferencer, pair, bad, message):
    first, second = oracle.picture(*pair(0)), oracle.picture(*pair(1))
    tracker, undisturbed = inferencer.tracker(), inferencer.tracker()
    assert tracker.update(first, time=5) == undisturbed.update(first, time=5)
    with pytest.raises(InputError, match=message):
        tracker.update(**{'frame': second, 'time': 9} | bad)
    assert tracker.update(second, time=5.1) == undisturbed.update(second, time=5.1)


@pytest.mark.parametrize('times_s', [(1, 1, 1), (0, 0.01, 3600), (None,) * 3, np.arange(3)])
def test_any_timing_keeps_the_hands(oracle, inferencer, pair, times_s):
    tracker = inferencer.tracker()
    for n, time_s in enumerate(times_s):
        hands = tracker.update(oracle.picture(*pair(n)), time=time_s)
        assert who(hands) == [(0, 'right'), (1, 'left')]
        json.dumps(hands, allow_nan=False)


@pytest.mark.parametrize('scale', [0.5, 3])
def test_a_change_of_size_keeps_identities_sides_and_position(oracle, inferencer, pair, scale):
    tracker, picture = inferencer.tracker(intrinsics=oracle.camera), oracle.picture(*pair(0))
    resized = cv2.resize(picture, None, fx=scale, fy=scale)
    before = tracker.update(picture, time=0)
    for n, frame in enumerate([resized, resized, picture], 1):
        hands = tracker.update(frame, time=n / 30)
        assert who(hands) == who(before)
        for hand, same in zip(hands, before, strict=True):
            keypoints = rescale_points(np.array(hand['keypoints']), frame, picture)
            np.testing.assert_allclose(keypoints, same['keypoints'], atol=1)
            np.testing.assert_allclose(hand['position'], same['position'], atol=10)
    assert oracle.searched == [0]


@pytest.mark.parametrize('key', ['keypoints', 'keypoints_3d'])
def test_smoothing_cuts_jitter_threefold(oracle, hands_of, key):
    oracle.noise_px = 0.25
    frames = [oracle.picture(oracle.hand(120))] * 70
    raw, smooth = (
        np.std([hands[0][key] for hands in hands_of(frames, fps=30, smooth=each)[20:]], 0).mean()
        for each in (False, True)
    )
    assert raw > 3 * smooth


def test_smoothing_lags_under_two_frames(oracle, inferencer):
    tracker = inferencer.tracker()
    for n in range(35):
        truth = oracle.hand(40 + 5 * max(n - 5, 0))
        [hand] = tracker.update(oracle.picture(truth), time=n / 30)
        assert np.abs(hand['keypoints'] - truth.keypoints).max() < 2 * 5


def test_given_boxes_are_the_identities_of_a_video(oracle, hands_of):
    a, b = oracle.hand(60), oracle.hand(190, right=False)
    pictures = [oracle.picture(*hands) for hands in ([a, b], [a], [a, b])]
    frames = hands_of(pictures, fps=30, bboxes=[b.box, a.box])
    assert list(map(who, frames)) == [[(0, 'left'), (1, 'right')]] * 3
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
    pictures, wanted = [oracle.picture(oracle.hand(120))] * 3, threading.Semaphore()

    class Camera:
        def __init__(self, index):
            self.isOpened, self.get, self.release = lambda: True, lambda _: 0.0, lambda: None

        def read(self):
            wanted.acquire(timeout=30)
            return (True, pictures.pop()) if pictures else (False, None)

    monkeypatch.setattr('cv2.VideoCapture', Camera)
    errors = []
    for _ in inferencer('webcam', out_dir=tmp_path, on_error=errors.append):
        wanted.release()
    assert 'the camera stopped' in str(*errors)
    assert (tmp_path / 'predictions/webcam.json').read_text().count('"track_id": 0') == 3
