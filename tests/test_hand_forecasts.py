"""SCOPE's forecasts of palms, and the recordings that it learns from."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import Hand
from foresight_isaac.forecast.kalman import HandKalman
from foresight_isaac.forecast.palm_history import PalmViews
from foresight_isaac.forecast.scope_hand import ScopeHand
from foresight_isaac.recordings.wrists import HandTrack, read_trials
from foresight_isaac.scope.model import Scope
from foresight_isaac.training.hand_scores import score_hands
from foresight_isaac.training.scope_hand import split

AHEAD = np.array([0.0, 0.3, 0.6, 1.5, 3.0])
TIMES = np.arange(0, 1.6, 1 / 30)


@pytest.fixture(scope="module")
def model():
    return Scope.load("scope-hand")


def reach(times):
    """A second at rest, and then 0.8 m along x in 1.5 s, with minimum jerk."""
    phase = np.clip((times - 1) / 1.5, 0, 1)
    return np.outer(phase**3 * (10 - 15 * phase + 6 * phase**2), [0.8, 0, 0])


def hand(palm, **fields):
    return Hand(id=3, palm=palm, elbow=palm, covariance=0.005**2 * np.eye(3), **fields)


def watch(forecaster, palms, age=0.0):
    for time, palm in zip(TIMES, palms, strict=True):
        tubes = forecaster(time + age, [hand(palm, age=age)], AHEAD)
    return tubes


def expected(tubes):
    return np.tensordot(tubes.weights[0], tubes.means[0], 1)


@pytest.mark.parametrize(("age", "samples"), [(0, None), (0.12, None), (0, 256)])
def test_a_reach_is_carried_on_from_when_it_was_seen(model, rng, age, samples):
    tubes = watch(
        ScopeHand(model, samples), reach(TIMES) + rng.normal(0, 0.005, (len(TIMES), 3)), age
    )
    truth = reach(TIMES[-1] + age + AHEAD)
    errors, still = (np.linalg.norm(x - truth, axis=1) for x in (expected(tubes), tubes.origins))
    assert errors[0] < 0.04
    assert (errors[1:] < still[1:] / 2).all()


def test_turning_the_room_turns_the_forecast(model, rng):
    palms = reach(TIMES) + rng.normal(0, 0.005, (len(TIMES), 3))
    turn = Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix()
    plain, turned = (watch(ScopeHand(model), each) for each in (palms, palms @ turn.T + 2))
    np.testing.assert_allclose(turned.means, plain.means @ turn.T + 2, atol=2e-3)
    np.testing.assert_allclose(turned.covariances, turn @ plain.covariances @ turn.T, atol=2e-3)


@pytest.mark.parametrize("frames", [1, 2, 40])
def test_a_hand_that_has_not_moved_is_expected_to_stay_for_a_moment(model, frames):
    forecaster = ScopeHand(model)
    for time in TIMES[:frames]:
        tubes = forecaster(time, [hand(np.ones(3))], AHEAD)
    assert np.linalg.norm(tubes.means[0, 0, 1] - 1) < 0.03
    assert np.linalg.eigvalsh(tubes.covariances).min() > 0
    assert tubes.weights.sum() == pytest.approx(1)
    assert forecaster(2.0, [], AHEAD).means.shape == (0, *tubes.means.shape[1:])


@pytest.mark.parametrize("learned", [False, True])
def test_a_lost_hand_is_taken_to_go_on_and_not_to_stop(model, learned):
    forecaster, palms = ScopeHand(model) if learned else HandKalman(), reach(TIMES)
    watch(forecaster, palms)
    for lost in np.arange(1, 7) / 30:
        remembered = replace(hand(palms[-1]), radius=0.1 + 1.6 * lost)
        tubes = forecaster(TIMES[-1] + lost, [remembered], AHEAD)
    assert expected(tubes)[0, 0] > palms[-1, 0] + 0.08


def test_a_view_depends_on_no_later_frame_nor_on_any_before_it_was_found(rng):
    times, palms = np.cumsum(rng.uniform(0.02, 0.1, 300)), rng.normal(size=(300, 3))
    whole = PalmViews.of(times, palms, np.array([200]), times[[120]])
    part = PalmViews.of(times[120:201], palms[120:201], np.array([80]), times[[120]])
    for one, other in zip(whole, part, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-6)


def test_the_scores_of_a_steady_hand_are_known(model):
    times = np.arange(0, 3.5, 1 / 30)
    scores, _, moving = score_hands(model, [HandTrack(times, np.outer(times, [0.2, 0, 0]))])
    still = scores["hold-still"]
    assert (still["ade"], still["fde"]) == (pytest.approx(0.175), pytest.approx(0.3))
    variances = (0.2 * 0.25 * np.arange(1, 7)) ** 2 / 3
    assert still["nll"] == pytest.approx(1.5 * (1 + np.log(2 * np.pi * variances).mean()), abs=1e-3)
    assert scores["constant-velocity"]["ade"][1:] == pytest.approx(0, abs=1e-9)
    assert moving.tolist() == [False] + [True] * (len(moving) - 1)


def test_a_held_out_real_hand_is_likelier_than_under_any_baseline(model, shared_data):
    times, palms = split(list(read_trials([shared_data / "wrist-assembly"]).values()))[2][0][1]
    scores, *_ = score_hands(model, [HandTrack(times[:400], palms[:400])])
    ours = scores.pop("scope")
    assert ours["nll"].mean() < min(other["nll"].mean() for other in scores.values())
    assert ours["ade"].mean() < scores["constant-velocity"]["ade"].mean()


def test_columns_gaps_and_units_are_read(tmp_path):
    rows = [f"{k / 20},{k},2,3,0.5,{'nan' if k % 9 else 7},8,9" for k in range(100)]
    (tmp_path / "a.csv").write_text("\n".join(["t,lx,ly,lz,q0,Rx,Ry,Rz", *rows[:-1], "5,,,,,,,"]))
    with pytest.raises(InputError, match="at least 4 frames a second"):
        read_trials([tmp_path], unit="cm")
    (tmp_path / "a.csv").write_text("\n".join(["t,x,y,z", *rows[:-1], "5,,,"]))
    ((track,),) = read_trials([tmp_path], unit="cm").values()
    assert (len(track.times), track.times[40]) == (99, 2)
    assert track.palms[40] == pytest.approx([0.4, 0.02, 0.03])
    with pytest.raises(InputError, match="check --unit"):
        read_trials([tmp_path])


@pytest.mark.parametrize(("separator", "decimal"), [(";", ","), ("\t", ","), ("\t", ".")])
def test_a_spreadsheets_hands_are_the_same(tmp_path, separator, decimal):
    palms = reach(np.arange(0, 4, 1 / 30))
    rows = [separator.join(map(str, row)).replace(".", decimal) for row in ["xyz", *palms]]
    (tmp_path / "a.csv").write_bytes("\r\n".join(rows).encode("utf-8-sig"))
    ((track,),) = read_trials([tmp_path]).values()
    np.testing.assert_array_equal(track.palms, palms)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n", "line 1: expected a header"),
        ("x,y,z\n1,2,3\n1,b,3", "line 3"),
        ("x,y,z\n1,2", "fewer cells"),
        ("x,y,z\n", "no hand is seen"),
    ],
)
def test_a_bad_recording_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_trials([tmp_path / "a.csv"])


def test_no_trial_is_in_two_splits():
    parts = split(range(20))
    assert [len(part) for part in parts] == [12, 2, 6]
    assert sorted(trial for part in parts for trial in part) == list(range(20))


def test_training_gives_weights_that_forecast(cli):
    for name in "abc":
        rows = [",".join(map(str, palm)) for palm in reach(np.arange(0, 4, 1 / 30))]
        Path(f"{name}.csv").write_text("\n".join(["x,y,z", *rows]))
    options = "--data", ".", "--scale", 0.001, "--out", "hand.safetensors", "--json"
    status, out, _ = cli("train", "scope-hand", *options)
    assert status == 0
    assert np.isfinite(json.loads(out)["held_out"]["recorded"]["scope"]["nll"])
    assert np.isfinite(watch(ScopeHand("hand.safetensors"), reach(TIMES)).covariances).all()
