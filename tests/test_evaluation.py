import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2, multivariate_normal

from foresight_isaac.cli.main import main
from foresight_isaac.forecast.config import ForecasterCfg
from foresight_isaac.forecast.delayed import Delayed
from foresight_isaac.forecast.forecasters import make_forecaster
from foresight_isaac.forecast.people_kalman import PRIOR_POSITION_M, PRIOR_SPEED, PeopleKalman
from foresight_isaac.forecast.tracks import Tracker, Tracks
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.scope.regions import density_levels, representatives
from foresight_isaac.training.evaluation import WindowCfg, evaluate, forecasts
from foresight_isaac.training.scope_people import windows

NO_WALLS, NOWHERE = np.empty((0, 4)), np.array([1e3, 1e3])


def crowd(rng, people=4, samples=30, dt=0.4, acceleration=0.15, noise=0.0):
    """Walkers whose velocity is a random walk, which is the Kalman filter's own model."""
    fine = np.sqrt(dt / 20) * acceleration * rng.normal(size=(people, 20 * samples, 2))
    velocities = rng.normal(0, 0.7, (people, 1, 2)) + fine.cumsum(1)
    paths = rng.uniform(-3, 3, (people, 1, 2)) + (velocities.cumsum(1) * dt / 20)[:, ::20]
    paths += rng.normal(0, noise, paths.shape)
    return Recording([np.column_stack([np.arange(samples) * dt, p]) for p in paths], 1 / dt, "m")


def write(path, recording):
    rows = [[t, n, x, y] for n, track in enumerate(recording.tracks) for t, x, y in track]
    np.savetxt(path, rows, "%.4f", ",", header="time_s,id,x,y", comments="")
    return str(path)


def command(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("name", ["scope", "kalman", "linres", "social-force", "constant-velocity"])
def test_changing_future_frames_changes_no_forecast(rng, name):
    """Steps of 0.25 s fall between the samples, where interpolation could read the next one."""
    recording, now = crowd(rng), 4.0
    moved = [track + (track[:, :1] > now + 0.01) * [0, 0.3, -0.2] for track in recording.tracks]
    forecaster, cfg = make_forecaster(name, ForecasterCfg()), WindowCfg(horizon=8, dt=0.25)
    before, after = (
        list(forecasts(forecaster, one, cfg))
        for one in (recording, replace(recording, tracks=moved))
    )
    same = [
        np.array_equal(a.tubes.means, b.tubes.means)
        and np.array_equal(a.tubes.covariances, b.tubes.covariances)
        for a, b in zip(before, after, strict=True)
    ]
    assert same[:7] == [True] * 6 + [False]  # From 2.0 s to 4.0 s, and then 4.4 s.
    assert not np.allclose(before[5].truth, after[5].truth)


def test_training_inputs_do_not_depend_on_later_frames(rng):
    recording = crowd(rng, samples=20)
    moved = [track + (track[:, :1] > 2.9) * [0, 0.3, 0] for track in recording.tracks]
    before, after = windows(recording), windows(replace(recording, tracks=moved))
    np.testing.assert_array_equal(before.features, after.features)
    np.testing.assert_array_equal(before.items, after.items)
    assert not np.allclose(before.trajectories, after.trajectories)


@pytest.mark.parametrize("seen", [1, 3, 8])
def test_the_kalman_forecast_is_the_recursive_filters(rng, seen):
    history, dt, q, r = rng.normal(0.4, 0.1, (8, 2)).cumsum(0), 0.4, 0.2, 0.03
    step = np.array([[1, dt], [0, 1]])
    noise = q**2 * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
    state, spread = np.array([history[-1], [0, 0]]), np.diag([PRIOR_POSITION_M, PRIOR_SPEED]) ** 2
    for point in history[-seen:]:
        gain = spread[:, 0] / (spread[0, 0] + r**2)
        state, spread = state + np.outer(gain, point - state[0]), spread - np.outer(gain, spread[0])
        state, spread = step @ state, step @ spread @ step.T + noise
    tracks = Tracks(np.arange(1), history[None], np.array([dt * (seen - 1)]))
    tubes = PeopleKalman(q, r)(tracks, NOWHERE, NO_WALLS)
    for mean, covariance in zip(tubes.means[0, 0], tubes.covariances[0, 0], strict=True):
        np.testing.assert_allclose(mean, state[0], atol=1e-6)
        np.testing.assert_allclose(covariance, (spread[0, 0] + r**2) * np.eye(2), atol=1e-6)
        state, spread = step @ state, step @ spread @ step.T + noise


def test_the_true_model_is_calibrated_and_scores_its_own_entropy(rng):
    forecaster, recording = PeopleKalman(0.15, 0.02), crowd(rng, 600, 20, noise=0.02)
    scores = evaluate(forecaster, [recording], WindowCfg())
    joint = next(forecasts(forecaster, recording, WindowCfg())).tubes.joint[0, 0]
    low, high = scores["intervals"]["nll"]
    assert scores["windows"] == 600
    assert low < multivariate_normal(cov=joint).entropy() < high < low + 0.7
    for level, held in scores["coverage"].items():
        assert held == pytest.approx(float(level), abs=0.04)
    assert scores["min_fde"] < 0.35 * scores["fde"]


def test_density_levels_agree_with_chi_squared_and_with_sampling(rng):
    roots, truth = (
        np.tril(rng.normal(0, 0.5, (2, 3, 3))) + np.eye(3),
        rng.normal(0, 1.3, (40, 1, 3)),
    )
    means, covariances = np.array([[0, 0, 0], [2.5, 0, 1.0]]), roots @ roots.swapaxes(1, 2)

    def levels(weights):
        parts = weights, means[:, None], covariances[:, None]
        return density_levels(*(np.repeat([part], 40, 0) for part in parts), truth)[:, 0]

    distances = np.square(np.linalg.solve(roots[0], truth[:, 0].T)).sum(0)
    np.testing.assert_allclose(levels([1.0, 0]), chi2.cdf(distances, 3), atol=0.006)
    modes = [multivariate_normal(*mode, seed=0) for mode in zip(means, covariances, strict=True)]
    draws = np.vstack([modes[0].rvs(14_000), modes[1].rvs(6000), truth[:, 0]])
    density = 0.7 * modes[0].pdf(draws) + 0.3 * modes[1].pdf(draws)
    sampled = (density[:-40, None] > density[-40:]).mean(0)
    np.testing.assert_allclose(levels([0.7, 0.3]), sampled, atol=0.04)


def test_twenty_representatives_beat_twenty_draws(rng):
    ramp = np.linspace(0.25, 1, 4)[:, None]
    means, spreads = np.array([[3, 2.0] * ramp, [3, -2.0] * ramp]), np.array([0.3, 0.6])

    def draw(*shape):
        modes = (rng.random(shape) < 0.25).astype(int)
        return means[modes] + spreads[modes][..., None, None] * ramp * rng.normal(
            size=(*shape, 1, 2)
        )

    reach = spreads[:, None, None, None] * ramp[..., None] * np.eye(2)
    chosen = representatives(np.array([[0.75, 0.25]]), means[None], reach[None], 20)
    truth = draw(3000, 1)
    ours, drawn = (
        np.linalg.norm(g - truth, axis=-1).mean(2).min(1) for g in (chosen, draw(3000, 20))
    )
    assert ours.mean() < 0.82 * drawn.mean()


def test_tubes_at_other_times_follow_a_straight_walk(rng):
    history = np.arange(-7, 1)[None, :, None] * [0.4, 0.2]
    tubes = PeopleKalman(0.15, 0.01)(
        Tracks(np.arange(1), history, np.full(1, 2.8)), NOWHERE, NO_WALLS
    )
    np.testing.assert_allclose(tubes.at(tubes.times[:5]).joint, tubes.joint[..., :10, :10])
    times = np.arange(1, 24) * 0.25
    for moved in (tubes.at(times), replace(tubes, joint=None).at(times)):
        np.testing.assert_allclose(moved.means[0, 0], np.outer(times, [1, 0.5]), rtol=0.05)
        np.testing.assert_allclose(moved.covariances[0, 0, 7], tubes.covariances[0, 0, 4])
    assert np.linalg.eigvalsh(tubes.at(times).joint).min() > 1e-7


def test_a_delayed_forecast_knows_only_what_was_seen_when_it_was_begun():
    """Someone stops at 2 s. Forecasts begin every 0.8 s, so the first to know arrives at 3.2 s."""
    delayed = Delayed(make_forecaster("constant-velocity", ForecasterCfg()), 0.7)
    tracker, ends = Tracker(2, 0.4), []
    for time in np.arange(9) * 0.4:
        tracks = tracker.update(time, np.arange(1), np.array([[min(time, 2.0), 0]]))
        tubes = delayed(tracks, NOWHERE, NO_WALLS)
        ends.append(tubes.means[0, 0, 0, 0])
    np.testing.assert_allclose(ends[4:], [2.0, 2.4, 2.8, 3.2, 2.0], atol=1e-9)


@pytest.mark.parametrize(
    ("seen_s", "noise", "missed"), [(0.0, 0, 0), (0.4, 0, 0), (3.0, 0.05, 0), (3.0, 0.02, 0.4)]
)
def test_short_noisy_and_broken_tracks_still_give_a_sensible_tube(rng, seen_s, noise, missed):
    tracker, scope = Tracker(8, 0.4), make_forecaster("scope", ForecasterCfg())
    starts, angles = 50.0 * np.arange(60)[:, None] * [1, 0], rng.uniform(0, 7, 60)
    velocities = rng.uniform(0.6, 1.4, (60, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    for time in np.arange(-seen_s, 0.01, 0.1):
        ids = np.flatnonzero((rng.random(60) >= missed) | (time > -0.05))
        points = starts + time * velocities + rng.normal(0, noise, (60, 2))
        tracks = tracker.update(time, ids, points[ids])
    tubes = scope(tracks, NOWHERE, NO_WALLS).at(np.array([2.0]))
    truth = (starts + 2 * velocities)[:, None]
    assert (
        density_levels(tubes.weights, tubes.means, tubes.covariances, truth) < 0.97
    ).mean() > 0.8
    deviations = np.sqrt(np.einsum("nk,nktaa->n", tubes.weights, tubes.covariances) / 2)
    assert deviations.max() < (0.8 if seen_s else 2.5)


def test_constant_velocity_reproduces_the_known_errors(shared_data, capsys):
    files = [shared_data / "eth_ucy" / f"{name}.txt" for name in ("biwi_eth", "crowds_zara01")]
    scores = command(capsys, "evaluate", "constant-velocity", *files)
    found = [
        (s["windows"], round(s["ade"], 3), round(s["fde"], 3)) for s in scores["scenes"].values()
    ]
    assert found == [(364, 1.075, 2.282), (2356, 0.427, 0.952)]
    assert scores["ade"] == pytest.approx((1.075 + 0.427) / 2, abs=1e-3)


def test_calibrating_on_one_day_gives_tubes_that_hold_on_another(rng, tmp_path, capsys):
    monday, tuesday, few = (
        write(tmp_path / f"{people}.csv", crowd(rng, people, 50, acceleration=0.02, noise=0.01))
        for people in (45, 46, 25)
    )
    weights = tmp_path / "hall.safetensors"
    assert main(["calibrate", few, "--out", str(weights)]) == 2
    assert "needs 30 people" in capsys.readouterr().err
    command(capsys, "calibrate", monday, "--out", weights)
    before, after = (
        command(capsys, "evaluate", "scope", tuesday, *more)
        for more in ([], ["--weights", weights])
    )
    assert abs(after["coverage_90"] - 0.9) < 0.05 < abs(before["coverage_90"] - 0.9)
    assert after["ade"] == before["ade"]


def test_people_who_stand_for_long_do_not_narrow_the_tubes(rng, tmp_path, capsys):
    times = np.arange(0, 400, 0.4)
    desks = [np.column_stack([times, rng.normal(n, 0.005, (1000, 2))]) for n in range(5)]
    files = [
        write(tmp_path / "hall.csv", crowd(rng, 40)),
        write(tmp_path / "desks.csv", Recording(desks, 2.5, "m")),
    ]
    options = "--unit", "m", "--out", tmp_path / "w.safetensors", "--force"
    alone, both = (command(capsys, "calibrate", *files[:n], *options) for n in (1, 2))
    assert alone == both


def test_the_shipped_tubes_beat_the_kalman_filter_on_people_they_never_saw(shared_data, capsys):
    recording = shared_data / "eth_ucy" / "crowds_zara02.txt"
    scope, kalman = (
        command(capsys, "evaluate", name, recording, "--stride", 10) for name in ("scope", "kalman")
    )
    assert scope["windows"] == kalman["windows"]
    assert scope["nll"] < kalman["nll"]
    assert scope["min_ade"] < kalman["min_ade"]
    assert 0.85 < scope["coverage_90"] < 0.96


def test_a_run_is_not_resumed_on_other_hands_in_a_file_of_the_same_name(
    tmp_path, capsys, monkeypatch
):
    hands, out = tmp_path / "hands.csv", tmp_path / "hand.safetensors"

    def train(height, checkpoints):
        def interrupted(job):
            for name in checkpoints:
                (tmp_path / f"{out.name}.unfinished" / name).touch()
            raise KeyboardInterrupt

        monkeypatch.setattr("foresight_isaac.training.scope_hand.train", interrupted)
        hands.write_text("x,y,z\n" + f"0,0,{height}\n" * 100)
        return main(["train", "scope-hand", "--data", str(hands), "--out", str(out)])

    assert train(0.1, []) == 130  # Nothing was stored, so other data may follow.
    assert train(0.2, ["0.pt"]) == train(0.2, []) == 130
    assert train(0.3, []) == 2
    assert "unfinished run" in capsys.readouterr().err


def test_a_user_trains_on_their_recording_is_interrupted_resumes_and_evaluates(
    rng, tmp_path, capsys, monkeypatch
):
    pieces = [crowd(rng, 3, 40).tracks for _ in range(10)]
    tracks = [track + np.array([16 * n, 0, 0]) for n, piece in enumerate(pieces) for track in piece]
    data = write(tmp_path / "hall.csv", Recording(tracks, 2.5, "m"))
    train = ["train", "scope-people", "--only-data", "--data", data, "--scale", "0.005"]
    train += ["--set", "width=16", "--set", "hold_coverage=false", "--out"]
    whole, resumed = tmp_path / "whole.safetensors", tmp_path / "resumed.safetensors"
    command(capsys, *train, whole)

    def interrupting(steps, description):
        for step in steps:
            if step == 9:
                raise KeyboardInterrupt
            yield step

    monkeypatch.setattr("foresight_isaac.training.checkpoints._EVERY_S", 0)
    monkeypatch.setattr("foresight_isaac.training.fitting.progress", interrupting)
    assert main([*train, str(resumed)]) == 130
    assert main([*train, str(resumed), "--seed", "1"]) == 2
    assert "unfinished run" in capsys.readouterr().err
    monkeypatch.setattr(
        "foresight_isaac.training.fitting.progress",
        lambda steps, name: steps if name != "Backbone" or steps[0] == 9 else pytest.fail(name),
    )
    command(capsys, *train, resumed)
    assert not list(tmp_path.glob("*.unfinished"))
    plot = tmp_path / "calibration.png"
    first = command(capsys, "evaluate", "scope", data, "--weights", whole, "--plot", plot)
    assert first == command(capsys, "evaluate", "scope", data, "--weights", resumed)
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["kalmann"], "kalman"),
        (["linres", "--horizon", "12", "--dt", "0.4"], "sees 2 s ahead"),
        (["kalman", "--dt", "-1"], "dt"),
        (["kalman", "--weights", "x.safetensors"], "takes none"),
        (["kalman", "--robot-speed", "0.2"], "nobody is tracked"),
        (["scope", "--set", "modes=50"], "only 6 modes"),
    ],
)
def test_bad_options_are_named(rng, tmp_path, capsys, words, complaint):
    assert main(["evaluate", words[0], write(tmp_path / "a.csv", crowd(rng)), *words[1:]]) == 2
    assert complaint in capsys.readouterr().err
