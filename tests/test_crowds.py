import numpy as np
import pytest

from foresight_isaac.api import BaseObservation, Command, InputError, load_scenario, run_episode
from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.orca_planner import OrcaPlanner
from foresight_isaac.scenario.catalogue import suites
from foresight_isaac.sim.oracle import ORACLES, run_oracle
from foresight_isaac.sim.sensing import Sensor
from foresight_isaac.sim.social import frozen_time, jerk_rms
from tests.test_episodes import EMPTY, Scripted, standing

STILL = Command(velocity=np.zeros(2))


def test_crowd16_has_sixteen_scenes_that_can_be_drawn():
    names = suites()["crowd16"]
    assert len(names) == 16
    assert all(load_scenario(name).layout(seed).population for name in names for seed in (0, 1))


@pytest.mark.parametrize("model", ["orca", "social-force", "srfm"])
def test_corridor_90_stays_full_of_oncoming_people(model):
    keys = {"crowd.model": model, "timeout_s": 15}
    people = run_episode("corridor-90", "blind", 0, keys).trace["people"]
    steps = np.diff(people[..., 0], axis=0)
    assert (~np.isnan(people[10:, :, 0])).sum(1).min() >= 85  # An arrival waits for a free spot.
    assert (steps < 0).sum() > 0.97 * np.isfinite(steps).sum()


def test_tracking_errors_have_the_stated_size():
    tracking = {"noise": 0.05, "missed": 0.2, "missed_s": 0.5}
    layout = load_scenario("corridor", {"crowd.tracking": tracking}).layout(0)
    sensor, everyone = Sensor(layout), np.arange(layout.population)
    seen = np.full((600, len(everyone), 2), np.nan)
    for frame in seen:
        ids, points = sensor.detect(np.zeros(2), everyone, np.zeros_like(frame), layout.walls)
        frame[ids] = points
    lost = np.isnan(seen[..., 0])
    assert np.nanstd(seen) == pytest.approx(0.05, rel=0.03)
    assert lost.mean() == pytest.approx(0.2, rel=0.1)
    assert lost.sum() / (lost[1:] & ~lost[:-1]).sum() == pytest.approx(5, rel=0.1)


def detections(keys, command=STILL):
    seen = []
    run = run_episode("corridor", Scripted(lambda o: seen.append(o) or command), 0, keys)
    return seen, run.trace


def test_every_planner_gets_the_same_errors_and_the_trace_keeps_the_truth():
    keys = standing([8, 1], [12, 3]) | {"crowd.tracking": {"noise": 0.1, "missed": 0.3}}
    keys["timeout_s"] = 3
    (waiting, trace), (moving, _) = detections(keys), detections(keys, Command(velocity=[1, 0]))
    np.testing.assert_equal([o.people for o in waiting], [o.people for o in moving])
    assert len({len(o.people) for o in waiting}) > 1
    assert (trace["people"] == [[8, 1], [12, 3]]).all()


def test_walls_hide_people():
    keys = standing([8, 1], [8, 4]) | {"walls": [[5, 0, 5, 2]], "crowd.tracking.occlusion": True}
    assert detections(keys | {"timeout_s": 0.2})[0][-1].people.tolist() == [[8, 4]]


def test_jerk_and_freezing_follow_their_definitions():
    times = np.arange(100) * 0.1
    assert jerk_rms(np.outer(times**3, [0.3, 0.4]), 0.1) == pytest.approx(3.0)
    dithering = np.where((times > 3) & (times < 7), 0.2 * (-1) ** np.arange(100), 1.0)
    path = np.outer(np.cumsum(dithering) * 0.1, [1, 0])
    assert frozen_time(path, 0.1, 1.3) == pytest.approx(4.0, abs=0.25)
    assert frozen_time(np.outer(times, [0.2, 0]), 0.1, 1.3) == 0


def test_time_in_personal_space_is_the_chord_over_the_speed():
    details = run_episode("corridor", "blind", 0, standing([12, 3.05])).result.details
    chord = 2 * np.sqrt(1.05**2 - 0.8**2)
    assert details["personal_space_s"] == pytest.approx(chord / 1.3, abs=0.03)


@pytest.mark.parametrize("compliance", [0.0, 0.5])
def test_the_delay_to_people_is_measured_against_a_run_without_the_robot(compliance):
    flow = {"count": 1, "start": [6, 3], "goal": [-9, 3], "compliance": compliance}
    keys = {"crowd.model": "srfm", "crowd.flows": [flow], "timeout_s": 25, "walls": []}

    def run(place):
        result, trace, _ = run_episode(
            "corridor", Scripted(lambda _: STILL), 0, keys | {"robot.start": place}
        )
        return result.details["people_delay_s"], np.isnan(trace["people"][:, 0, 0]).argmax() / 10

    (delay, left_at), (_, left_alone_at) = run([1, 2.25]), run([100, 2.25])
    assert delay == pytest.approx(left_at - left_alone_at)
    assert (delay > 0.3) == bool(compliance)


def test_a_differential_base_never_moves_sideways_or_turns_too_fast():
    keys = EMPTY | {"robot.drive": "differential", "robot.heading": 2.0, "walls": []}
    result, trace, _ = run_episode("corridor", "blind", 0, keys)
    steps, heading = np.diff(trace["robot"], axis=0) @ [1, 1j], trace["heading"]
    assert (result.outcome, heading[0]) == ("success", 2.0)
    assert np.abs((steps * np.exp(-0.5j * (heading[1:] + heading[:-1]))).imag).max() < 1e-3
    assert np.abs(np.diff(heading)).max() <= 0.1 * 2.0 + 1e-9
    assert np.abs(np.diff(heading[:-1], 2)).max() <= 0.01 * 4.0 + 1e-9


def test_a_trace_too_large_to_hold_is_refused():
    keys = {"timeout_s": 3600, "robot.rate_hz": 250}
    with pytest.raises(InputError, match="timeout_s: a trace of"):
        load_scenario("corridor", keys).layout(0)


def test_orcas_velocity_is_clear_of_a_steady_person_for_its_whole_horizon(rng):
    cfg, swerves = BaseControlCfg(), 0
    planner, times = OrcaPlanner(cfg), np.linspace(0, cfg.orca.horizon_s, 50)[:, None]
    for _ in range(40):
        person, pace = rng.uniform([1, -1], [2.5, 1]), rng.uniform(-1, 0.5, 2)
        planner.reset()
        for time in np.linspace(-1, 0, 11):
            robot = {"position": [0, 0], "velocity": [1, 0], "goal": [9, 0]}
            command = planner.step(
                BaseObservation(time=time, people=[person + time * pace], **robot)
            )
        gaps = np.linalg.norm(person + times * (pace - command.velocity), axis=1) - 0.55
        assert command.feasible
        assert gaps.min() > cfg.orca.person_margin - 1e-6
        swerves += gaps.min() < cfg.orca.person_margin + 0.01
    assert swerves > 5, "the constraint should often be the tight one"


def test_the_true_future_is_what_then_happens():
    forecasts = []

    def recording(cfg):
        planner = ORACLES["qp"](cfg)
        step = planner.step
        planner.step = lambda seen: forecasts.append(step(seen)) or forecasts[-1]
        return planner

    keys = {"timeout_s": 4, "crowd.flows[0].compliance": 0, "crowd.flows[0].turns_per_min": 20}
    keys["crowd.flows[0].start"] = [5, 0.5, 9, 4]
    (run,) = run_oracle(load_scenario("corridor", keys), recording, [0])
    foreseen, truth = forecasts[5].tubes.means[:, 0, 7], run.trace["people"][25]
    assert len(foreseen) > 3
    assert np.nanmin(np.linalg.norm(foreseen[:, None] - truth, axis=-1), axis=1).max() < 1e-6


def test_the_search_crosses_a_crowd_that_holds_orca_back():
    scenario = load_scenario("crowd16-stubborn")
    assert not run_episode(scenario, "orca", 1).result.reached
    assert next(run_oracle(scenario, "search", [1])).result.outcome == "success"
