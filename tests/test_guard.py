from types import SimpleNamespace

import numpy as np
import pytest

from foresight_isaac.api import (
    BaseControlCfg,
    BaseObservation,
    Command,
    load_scenario,
    make_controller,
    run_episode,
)
from foresight_isaac.control.arm.cell import Cell
from foresight_isaac.control.base.planner import WallLimits
from foresight_isaac.control.drives import ArmDrive, Motion, base_drive
from foresight_isaac.control.guard import Guarded
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.planar import path_distance

ROOM = [[0, 0, 3, 0], [3, 0, 3, 5], [3, 5, 0, 5], [0, 5, 0, 0], [1.8, 1, 2.2, 2]]


class Reckless:
    """Holds a random, far too fast command for a random time."""

    def __init__(self, change_rate):
        self.change_rate = change_rate

    def reset(self, seed=0):
        self.rng, self.velocity = np.random.default_rng(seed), None

    def step(self, observation):
        if self.velocity is None or self.rng.random() < self.change_rate:
            self.velocity = self.rng.normal(0, 4, len(observation.position))
        return Command(velocity=self.velocity)


def base_run(seed, guard=True, **robot):
    keys = {"walls": ROOM, "crowd.flows": [], "timeout_s": 20}
    scenario = load_scenario("corridor", keys | {f"robot.{k}": v for k, v in robot.items()})
    cfg = scenario.settings
    controller = Guarded(Reckless(0.08), base_drive(cfg.robot), WallLimits(cfg) if guard else None)
    return run_episode(scenario, controller, seed)


@pytest.mark.parametrize(
    "robot",
    [
        {},
        {"delay_s": 0.25},
        {"max_accel": 0.5},
        {"rate_hz": 2.5, "max_accel": 10},
        {"rate_hz": 30, "delay_s": 0.01, "max_speed": 3},
        {"drive": "differential"},
        {"drive": "differential", "delay_s": 0.25, "rate_hz": 5, "max_turn_accel": 1},
    ],
)
def test_no_command_drives_the_base_into_a_wall(robot):
    results = [base_run(seed, **robot).result for seed in range(5)]
    for result in results:
        assert 0 < result.min_clearance_m < 0.2
        assert result.guard_interventions > 0
    assert sum(result.path_m for result in results) > 10


def test_without_the_guard_walls_stop_the_base_and_the_judge_sees_it():
    result, trace, _ = base_run(0, guard=False)
    assert result.outcome == "collision"
    assert (trace["robot"] > 0.2).all()
    assert (trace["robot"] < [2.8, 4.8]).all()
    assert np.linalg.norm(np.diff(trace["robot"], axis=0), axis=1).max() <= 0.13 + 1e-6


@pytest.mark.parametrize("delay", [0, 0.04])
def test_no_command_drives_the_arm_into_the_shelf_itself_or_a_limit(delay):
    keys = {"timeout_s": 10, "robot.max_link_speed": 1.0, "robot.delay_s": delay, "errors": {}}
    scenario, closest = load_scenario("shelf", keys), np.inf
    cfg = scenario.settings
    for seed in range(4):
        result, trace, _ = run_episode(
            scenario, Guarded(Reckless(0.02), ArmDrive(cfg.robot), Cell(cfg)), seed
        )
        assert result.contacts == 0
        assert (trace["robot"][:, :7] > panda.LOWER + 0.01).all()
        assert (trace["robot"][:, :7] < panda.UPPER - 0.01).all()
        closest = min(closest, result.min_clearance_m)
    assert closest < 0.02


def test_the_world_holds_the_arm_to_its_link_speed():
    _, trace, _ = run_episode("shelf", Reckless(0.03), 1, {"timeout_s": 2})
    tool = np.array([panda.tool_point(q[:7].copy()) for q in trace["robot"]])
    assert 0.1 < np.linalg.norm(np.diff(tool, axis=0), axis=1).max() / 0.02 <= 0.255


def test_a_wall_seen_too_late_gets_full_braking():
    controller = make_controller("mppi")
    seen = BaseObservation(
        time=0, position=[0, 0], velocity=[1.3, 0], goal=[8, 0], walls=[[0.4, -3, 0.4, 3]]
    )
    assert not controller.step(seen).velocity.any()


def least_gap(robot, wall, velocities):
    """For a base at top speed along x, whose planner asks for these."""
    cfg, asked = BaseControlCfg(robot=robot), iter(velocities)
    drive, planner = base_drive(cfg.robot), SimpleNamespace()
    planner.step = lambda seen: Command(velocity=next(asked))
    controller, gaps = Guarded(planner, drive, WallLimits(cfg)), []
    motion = Motion(np.zeros(2), np.array([1.3, 0]))
    for _ in velocities:
        seen = BaseObservation(time=0, goal=[9, 0], walls=[wall], **drive.observed(motion))
        control = controller.step(seen).velocity
        path = drive.poses(motion, control, np.linspace(0, drive.tick, 20))
        gaps.append(path_distance(path, seen.walls) - cfg.robot.radius)
        motion = drive.advance(motion, control, drive.tick)
    return min(gaps)


def test_a_stop_on_time_in_a_turn_is_as_safe_as_a_late_one():
    wall, velocities = [0.745, -0.108, 1.559, -1.935], [[1.126, 0.65]] + 8 * [[0, 0]]
    assert least_gap({"rate_hz": 5}, wall, velocities) >= 0.02


def test_a_swerve_that_clears_a_wall_is_not_replaced_by_a_stop_that_hits_it():
    wall = [0.45, -0.25, 0.45, -3]
    assert least_gap({}, wall, 10 * [[0, 0]]) < -0.04
    assert least_gap({}, wall, 10 * [[1, 0.8]]) > 0.02


def test_a_planner_cannot_blind_the_guard_by_editing_its_observation():
    class Vandal(Reckless):
        def step(self, observation):
            observation.walls[:] += 100
            return super().step(observation)

    scenario = load_scenario("corridor", {"walls": ROOM, "crowd.flows": [], "timeout_s": 10})
    cfg = scenario.settings
    result = run_episode(
        scenario, Guarded(Vandal(0.02), base_drive(cfg.robot), WallLimits(cfg))
    ).result
    assert (result.contacts, result.guard_interventions > 0) == (0, True)
