import numpy as np
import pytest

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import WEIGHTS
from foresight_isaac.core.weights import read_header
from foresight_isaac.forecast.linres import LinRes
from foresight_isaac.forecast.scope_people import ScopePeople
from foresight_isaac.forecast.tracks import Tracker, Tracks

NO_WALLS = np.empty((0, 4))


def walkers(rng, forecaster, count=5):
    lags = np.arange(1 - forecaster.history_steps, 1)[:, None] * forecaster.dt
    history = rng.uniform(-2, 2, (count, 1, 2)) + rng.normal(0, 0.8, (count, 1, 2)) * lags
    return Tracks(np.arange(count), history, np.full(count, -lags[0, 0]))


def test_histories_survive_odd_rates_gaps_and_shuffled_rows(rng):
    tracker, velocities = Tracker(8, 0.4), np.array([[1.0, 0.5], [-0.3, 0], [0, 1.2]])
    for time in np.sort(rng.uniform(0, 2, 40)):
        seen = rng.permutation(3)[:2]
        tracks = tracker.update(time, 10 + seen, velocities[seen] * time, ahead=0.1)
    times = time + 0.1 + np.arange(-7, 1)[:, None] * 0.4
    assert tracks.ids.tolist() == [10, 11, 12]
    np.testing.assert_allclose(tracks.history, velocities[:, None] * times, atol=1e-9)


def test_a_jump_restarts_a_track_and_a_lost_one_is_dropped():
    tracker, one = Tracker(4, 0.25), np.array([1])
    tracker.update(0.0, one, np.array([[0.0, 0]]))
    assert (tracker.update(0.1, one, np.array([[4.0, 0]])).history == [4, 0]).all()
    assert len(tracker.update(0.5, one[:0], np.empty((0, 2))).ids) == 1
    assert len(tracker.update(0.8, one[:0], np.empty((0, 2))).ids) == 0
    with pytest.raises(InputError, match="backwards"):
        tracker.update(0.0, one, np.zeros((1, 2)))


@pytest.mark.parametrize("kind", [LinRes, ScopePeople])
def test_forecasts_turn_and_move_with_the_world(rng, kind):
    forecaster, turn, shift = kind(), np.array([[0.6, -0.8], [0.8, 0.6]]), np.array([700, -40])
    tracks, robot, wall = (
        walkers(rng, forecaster),
        np.array([0.3, 0.2]),
        np.array([[-9, 3.0], [9, 3]]),
    )
    plain = forecaster(tracks, robot, wall.reshape(1, 4))
    moved_tracks = Tracks(tracks.ids, tracks.history @ turn.T + shift, tracks.ages)
    moved = forecaster(moved_tracks, turn @ robot + shift, (wall @ turn.T + shift).reshape(1, 4))
    plan = rng.normal(0, 1, (len(plain.times), 2))
    np.testing.assert_allclose(
        moved.means_given(plan @ turn.T), plain.means_given(plan) @ turn.T + shift, atol=1e-3
    )
    np.testing.assert_allclose(moved.covariances, turn @ plain.covariances @ turn.T, atol=1e-3)
    np.testing.assert_allclose(moved.weights.sum(1), 1)


@pytest.mark.parametrize("kind", [LinRes, ScopePeople])
def test_nobody_in_sight_gives_empty_tubes(rng, kind):
    assert len(kind()(walkers(rng, kind(), 0), np.zeros(2), NO_WALLS).means) == 0


def test_the_shipped_weights_are_small_and_say_how_they_were_made():
    paths = list(WEIGHTS.glob("*.safetensors"))
    assert {path.stem for path in paths} >= {"linres", "scope-people", "scope-arm"}
    assert sum(path.stat().st_size for path in paths) < 25e6
    for path in paths:
        assert read_header(path)["command"].startswith(f"foresight train {path.stem} ")
