"""The arm's controller when things do not go to plan."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import expm

from foresight_isaac.api import (
    ArmControlCfg,
    ArmObservation,
    Command,
    Hand,
    InputError,
    Solid,
    load_scenario,
    make_controller,
    run_episode,
)
from foresight_isaac.forecast import kalman
from foresight_isaac.geometry import panda

FEW_ROLLOUTS = {"mppi.rollouts": 64, "timeout_s": 40}
TABLE = Solid(size=(2, 2, 0.1), position=(0, 0, -0.05))
TURN = {"goal": np.add(panda.HOME, [0.6, 0, 0, 0, 0, 0, 0])}


def run_with(meddle, seed=0, **keys):
    """`meddle(controller, observation)` takes each step in the controller's place."""
    scenario = load_scenario("shelf", FEW_ROLLOUTS | keys)
    controller, commands = make_controller("tube-mppi", scenario.settings), []

    class Meddler:
        reset = controller.reset

        def step(self, observation):
            return meddle(controller, observation)

    return run_episode(scenario, Meddler(), seed, None, commands.append), commands


def test_the_hand_model_is_the_exact_discretisation_of_fading_velocity():
    drift = np.kron([[0, 1], [0, -1 / kalman.FADE_S]], np.eye(3))
    forcing = np.kron([[0, 0], [0, 2 * kalman.SPEED_STD**2 / kalman.FADE_S]], np.eye(3))
    van_loan = expm(0.3 * np.block([[-drift, forcing], [0 * drift, drift.T]]))
    (matrix,), (noise,) = kalman.transition(np.array([0.3]))
    np.testing.assert_allclose(matrix, van_loan[6:, 6:].T, atol=1e-9)
    np.testing.assert_allclose(noise, matrix @ van_loan[:6, 6:], atol=1e-9)


def test_the_hand_forecast_allows_for_the_age_of_its_images():
    forecaster = kalman.HandKalman()
    for time in np.arange(0.1, 1, 0.02):
        taken = (time - 0.08) // 0.033 * 0.033
        hand = Hand(
            id=4, palm=[taken, 0, 0], elbow=[0, 0, 0], covariance=1e-6 * np.eye(3), age=time - taken
        )
        tubes = forecaster(time, [hand], np.array([0.0, 0.3]))
    assert tubes.means[0, 0, 0, 0] == pytest.approx(time, abs=0.025)
    assert tubes.means[0, 0, 1, 0] > time + 0.1


def test_the_arm_waits_clear_of_a_hand_and_then_finishes():
    def reaching(controller, seen):
        palm = seen.target + np.array([-0.05, 0.1, 0.05])
        hand = Hand(
            id=0, palm=palm, elbow=palm + np.array([-0.2, 0.25, 0]), covariance=1e-5 * np.eye(3)
        )
        return controller.step(replace(seen, hands=[hand] if seen.time < 9 else []))

    (result, trace, layout), commands = run_with(reaching)
    waiting = trace["robot"][trace["t"] < 9, :7]
    assert min(np.linalg.norm(panda.tool_point(q.copy()) - layout.target) for q in waiting) > 0.2
    assert "waiting its turn" in {command.note for command in commands}
    assert result.outcome == "success"


@pytest.mark.parametrize("moment", [2.0, 3.3, 3.6, 6.0])
def test_it_can_go_home_and_resume_at_any_moment_without_dropping_the_object(moment):
    done = []

    def interrupting(controller, seen):
        if seen.time >= moment and not done:
            controller.planner.go_to(panda.HOME)
            done.append("left")
        command = controller.step(seen)
        if command.status == "finished" and done == ["left"]:
            np.testing.assert_allclose(seen.position, panda.HOME, atol=0.02)
            controller.planner.resume()
            done.append("home")
        return command

    (result, _, _), _ = run_with(interrupting)
    assert (result.outcome, done) == ("success", ["left", "home"]), result


def test_being_held_back_is_not_being_stuck():
    def supervised(controller, seen):
        held = 1 < seen.time < 12
        command = controller.step(replace(seen, held_back=held))
        return Command(velocity=np.zeros(7)) if held else command

    assert run_with(supervised)[0].result.outcome == "success"


def test_a_stuck_arm_backs_out_and_takes_another_grasp():
    grasps = []

    def jammed(controller, seen):
        command = controller.step(seen)
        if "approach" in controller.planner.paths:
            grasps.append(controller.planner.paths["approach"][-1])
        stuck = 1.5 < seen.time < 4 and command.note != "backing out"
        return Command(velocity=np.zeros(7)) if stuck else command

    (result, trace, layout), commands = run_with(jammed)
    backing = [n for n, command in enumerate(commands) if command.note == "backing out"]
    before, after = (
        panda.tool_point(trace["robot"][n, :7].copy()) for n in backing[:: len(backing) - 1]
    )
    assert np.linalg.norm(after - layout.target) > np.linalg.norm(before - layout.target) + 0.02
    assert np.linalg.norm(grasps[-1] - grasps[0]) > 0.2
    assert (result.outcome, len(result.details["path_sources"])) == ("success", 3)


def test_a_grasp_that_keeps_missing_is_a_fault():
    def misinformed(controller, seen):
        return controller.step(replace(seen, target=seen.target + np.array([0, 0, 0.07])))

    result = run_with(misinformed)[0].result
    assert result.outcome == "fault"
    assert "3 grasps missed" in result.message


def test_moving_the_place_makes_it_plan_again():
    def wavering(controller, seen):
        elsewhere = seen.place * np.array([1, -1, 1])
        return controller.step(replace(seen, place=elsewhere) if seen.time < 6 else seen)

    run, commands = run_with(wavering, place={"position": [0.65, 0.2, 0.595]})
    assert run.result.outcome == "success"
    assert "stopping to plan" in {command.note for command in commands}


def test_an_fr3_keeps_to_its_own_limits_despite_a_delay():
    keys = {"robot.model": "fr3", "robot.delay_s": 0.04}
    (result, trace, _), _ = run_with(lambda controller, seen: controller.step(seen), 2, **keys)
    limits = panda.LIMITS["fr3"]
    assert result.outcome == "success"
    assert ((trace["robot"][:, :7] > limits.lower) & (trace["robot"][:, :7] < limits.upper)).all()


@pytest.mark.parametrize("place", [[0.5, 0.1], [0.5, 0.18], [-0.3, -0.45]])
def test_a_bare_table_is_nothing_like_the_priors_shelves_and_still_works(place):
    keys = {
        "boards": [],
        "obstacles": [],
        "table.size": [2, 2, 0.04],
        "object.position": [0.5, 0.2, 0.025],
    }
    keys |= FEW_ROLLOUTS | {"place": {"position": [*place, 0.025]}}
    assert run_episode("shelf", None, 0, keys).result.outcome == "success"


def test_a_real_calibrations_margin_still_leaves_a_grasp():
    result = run_episode("shelf", None, 0, FEW_ROLLOUTS | {"guard.margin": 0.009}).result
    assert result.outcome == "success"
    assert result.min_clearance_m > 0.009


class Bench:
    """An arm that does as it is told, over a bare table."""

    def __init__(self, **keys):
        self.controller = make_controller(None, ArmControlCfg(mppi={"rollouts": 64}, **keys))
        self.time, self.joints, self.speeds, self.width = 0, np.array(panda.HOME), np.zeros(7), 0.08

    def run(self, task, until=lambda command: command.status != "running"):
        """The commands, and where the tool was when the fingers were first told to close."""
        commands, grasp = [], None
        while not (commands and until(commands[-1])) and len(commands) < 2000:
            state = {"position": self.joints, "velocity": self.speeds, "gripper_width": self.width}
            seen = ArmObservation(time=self.time, **state, **{"obstacles": [TABLE]} | task)
            commands.append(command := self.controller.step(seen))
            self.time, self.speeds = self.time + 0.02, command.velocity
            self.joints = self.joints + 0.02 * self.speeds
            self.width = np.clip(self.width + (-0.002 if command.grip else 0.002), 0.05, 0.08)
            if command.grip and grasp is None:
                grasp = panda.tool_point(self.joints)
        return commands, grasp


def errand(x, y, z=0.025):
    return {"target": [x, y, z], "target_radius": 0.025, "place": [x, -y, z]}


def test_one_task_follows_another_without_a_reset():
    bench = Bench()
    bench.run(TURN)
    for task in (errand(0.5, 0.15), errand(0.4, 0.3), TURN, errand(0.4, 0.3)):
        commands, grasp = bench.run(task)
        assert commands[-1].status == "finished"
        assert task is TURN or np.linalg.norm(grasp - task["target"]) < 0.01
    assert len(bench.run(errand(0.4001, 0.3))[0]) == 1


@pytest.mark.parametrize("change", [{"target_radius": 0.02}, {"target": [0.4, 0.3, 0.025]}])
def test_another_target_is_refused_while_one_is_held(change):
    bench, task = Bench(), errand(0.5, 0.15)
    bench.run(task, lambda command: command.note.startswith("carry"))
    with pytest.raises(InputError, match="still holds"):
        bench.run(task | change)
    bench.run(task, lambda command: not command.grip)
    np.testing.assert_allclose(panda.tool_point(bench.joints), task["place"], atol=0.015)


def test_a_goal_given_while_letting_go_waits_for_the_fingers():
    bench = Bench()
    bench.run(errand(0.5, 0.15), lambda command: command.note == "open")
    commands, grasp = bench.run(TURN, lambda command: command.velocity.any())
    assert (grasp, bench.width, commands[-1].note[:4]) == (None, 0.08, "move")


def test_a_goal_given_while_carrying_does_not_drop_the_object():
    bench, task = Bench(), errand(0.5, 0.15)
    bench.run(task, lambda command: command.note.startswith("carry"))
    commands, _ = bench.run(TURN)
    assert all(command.grip for command in commands)
    np.testing.assert_allclose(bench.joints, TURN["goal"], atol=0.02)
    commands, _ = bench.run(task, lambda command: not command.grip)
    np.testing.assert_allclose(panda.tool_point(bench.joints), task["place"], atol=0.015)


def test_what_the_fingers_or_the_forecast_could_not_tell_apart_is_refused():
    hand = Hand(id=0, palm=[1, 1, 1], elbow=[1, 2, 1], covariance=np.eye(3))
    with pytest.raises(InputError, match="own id"):
        Bench().run(TURN | {"hands": [hand, hand]})
    with pytest.raises(InputError, match="target_radius"):
        Bench().run(errand(0.5, 0.15) | {"target_radius": 0.037})


def test_a_wide_margin_leaves_a_grasp_in_the_open():
    task = errand(0.5, 0.15, 0.3) | {"obstacles": []}
    commands, _ = Bench(guard={"margin": 0.025}).run(task, lambda command: True)
    assert commands[0].status == "running"
