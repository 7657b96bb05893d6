import numpy as np
import pytest

from mmhandlift.kinematics.smoothing import REST_CUTOFF_HZ, OneEuro


def smoothed(times_s, values, size=1.0):
    smooth = OneEuro()
    pairs = zip(times_s, values, strict=True)
    return np.array([smooth(np.array([[value]]), time_s, size)[0, 0] for time_s, value in pairs])


def test_it_goes_by_time_and_not_by_frames():
    even, uneven = np.linspace(0, 1, 241), np.linspace(0, 1, 61) ** 2
    rested = (np.concatenate([np.linspace(-200, -1, 20000), times]) for times in (even, uneven))
    ends = [smoothed(times, 1e-6 * (times > 0))[-1] / 1e-6 for times in rested]
    assert ends[0] == pytest.approx(1 - np.exp(-2 * np.pi * REST_CUTOFF_HZ), rel=0.02)
    assert ends[1] == pytest.approx(ends[0], rel=0.02)


def test_a_first_frame_that_is_off_is_soon_outvoted():
    values = 0.01 * (np.arange(10) == 0)
    assert smoothed(np.arange(10) / 30, values)[-1] == pytest.approx(values.mean(), rel=0.05)


def test_a_near_hand_and_a_far_one_are_smoothed_alike():
    times = np.arange(30) / 30
    far, near = (smoothed(times, size * np.sin(5 * times), size) / size for size in (20, 900))
    np.testing.assert_allclose(far, near)
