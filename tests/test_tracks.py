import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline

from foresight_isaac.forecast import tracks
from foresight_isaac.forecast.tracks import Tracker

TIMES = 0.1 * np.arange(40)


def followed(detections, smooth):
    tracker = Tracker(5, 0.2, smooth)
    for time, points in zip(TIMES, detections, strict=True):
        history = tracker.update(time, np.arange(len(points)), points).history
    return tracker, history


def test_smoothing_measures_the_noise_and_steadies_the_velocity(rng):
    velocities = rng.normal(size=(30, 2))
    detections = TIMES[:, None, None] * velocities + rng.normal(0, 0.08, (40, 30, 2))
    (_, raw), (tracker, smooth) = followed(detections, False), followed(detections, True)
    assert tracker.noise == pytest.approx(0.08, rel=0.15)
    errors = [np.std((each[:, -1] - each[:, -2]) / 0.2 - velocities) for each in (raw, smooth)]
    assert errors[1] < 0.4 * errors[0]


def test_exact_detections_stay_exact_through_a_sharp_turn():
    path = np.column_stack([np.minimum(TIMES, 3.6), np.maximum(TIMES - 3.6, 0)])[:, None]
    np.testing.assert_array_equal(followed(path, True)[1], followed(path, False)[1])


def test_the_smoother_is_a_cubic_smoothing_spline(rng):
    times = np.sort(rng.uniform(0, 4, 40))
    track = np.column_stack([times, rng.normal(0, 0.05, (40, 2)) + np.cos(times)[:, None]])
    spline = make_smoothing_spline(times, track[:, 1], lam=0.05**2 / tracks._WANDER)
    tracks._smooth(track, 0.05)
    np.testing.assert_allclose(track[10:, 1], spline(times[10:]), atol=1e-3)
