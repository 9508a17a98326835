"""The arm's paths, before any motion."""

from dataclasses import replace

import numpy as np
import pytest
from numba.core import event

from foresight_isaac.api import ArmControlCfg, ArmObservation, Solid, load_scenario, make_controller
from foresight_isaac.control.arm.cell import GUARD_MARGIN, Cell
from foresight_isaac.control.arm.paths import WAYPOINTS
from foresight_isaac.control.arm.prior import FRACTIONS, ArmPrior, straight_line
from foresight_isaac.control.arm.task_plan import TaskPlanner
from foresight_isaac.control.arm.transits import Router
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.core.weights import write_weights
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel, pack_solids
from foresight_isaac.geometry.polyline import resample
from foresight_isaac.geometry.spheres import panda_body
from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.layers import Stored
from foresight_isaac.scope.model import Scope
from tests.references import plain_clearances

CFG = ArmControlCfg()
LEFT, RIGHT = (np.array([turn, 0, 0, -2, 0, 2, 0.8]) for turn in (0.9, -0.9))
POST = Solid(shape="cylinder", size=(0.06, 0.06, 0.4), position=(0.55, 0, 0.23))
WALL = Solid(size=(0.5, 0.004, 1.0), position=(0.68, 0, 0.45), rpy=(0.1, 0, 0))


def reaching(goal, *obstacles, start=LEFT):
    return ArmObservation(
        time=0, position=start, velocity=[0] * 7, gripper_width=0.08, obstacles=obstacles, goal=goal
    )


def straight_prior(*deviations):
    """Equally likely modes along the straight line, with these deviations [16, 8]."""

    def prior(start, facing, obstacles, loaded):
        count, variances = len(deviations), np.square(deviations)
        return Tubes(
            times=FRACTIONS,
            origins=start[None],
            weights=np.full((1, count), 1 / count),
            means=np.tile(straight_line(start, facing), (1, count, 1, 1)),
            covariances=(variances[..., None] * np.eye(8))[None],
        )

    return prior


@pytest.fixture(scope="module")
def controller():
    return make_controller("tube-mppi", CFG)


def test_the_mode_is_widest_at_its_tightest_leaving_out_the_ends_and_the_gripper(rng):
    pinched, even = np.full((WAYPOINTS, 8), 0.2), np.full((WAYPOINTS, 8), 0.05)
    pinched[6, 2] = 0.02
    even[-2:] = even[:, 7] = 1e-6
    first, _ = Router(GUARD_MARGIN, straight_prior(pinched, even), rng).modes(
        LEFT, RIGHT, (), False
    )
    np.testing.assert_allclose(first.covariances[5], 0.05**2 * np.eye(7))


@pytest.mark.parametrize(
    ("obstacles", "prior", "source"),
    [((), True, "learned"), ((POST,), True, "repaired"), ((WALL,), False, "geometric")],
)
def test_a_path_is_checked_then_repaired_or_searched_for(rng, obstacles, prior, source):
    router = Router(GUARD_MARGIN, straight_prior(np.ones((16, 8))) if prior else None, rng)
    model = CollisionModel(panda_body(CFG.robot.mounts), pack_solids(obstacles))
    way = TaskPlanner(CFG.robot, router).move(reaching(RIGHT, *obstacles), model, RIGHT, 0.01)
    assert way.source == source
    np.testing.assert_allclose(way.path[[0, -1]], [LEFT, RIGHT], atol=0.01)
    if obstacles:
        assert plain_clearances(resample(way.path, 80), model.body, obstacles).min() > GUARD_MARGIN


@pytest.mark.parametrize(
    ("seen", "reason"),
    [
        (reaching([0, 0, 0, -2, 0, 2, 0.8], WALL), "of a collision"),
        (reaching([3, 0, 0, -2, 0, 2, 0.8]), "joint limit"),
    ],
)
def test_an_impossible_goal_is_reported_before_any_motion(controller, seen, reason):
    controller.reset()
    command = controller.step(seen)
    assert (command.status, command.velocity.any()) == ("unreachable", False)
    assert reason in command.note


def test_a_goal_on_a_joint_limit_is_planned_to_within_its_tolerance(controller):
    goal = np.append(RIGHT[:6], panda.UPPER[6])
    controller.reset()
    assert controller.step(reaching(goal)).status == "running"
    end = controller.planner.paths["move"][-1]
    assert np.abs(end - goal).max() < CFG.goal_tolerance
    assert end[6] < panda.UPPER[6] - 0.01


def test_goals_unlike_any_that_the_prior_has_seen_are_still_planned(controller, rng):
    model = CollisionModel(panda_body(CFG.robot.mounts), pack_solids([]))
    goals = rng.uniform(panda.LOWER, panda.UPPER, (12, 7))
    for goal in goals[model.clearances(goals, 0.1).min(1) > 0.01]:
        controller.reset()
        assert controller.step(reaching(goal)).status == "running"


def test_once_warm_nothing_is_left_to_compile(controller):
    controller.reset()
    with event.install_recorder("numba:compiler_lock") as compiling:
        assert controller.step(reaching(RIGHT, WALL)).path_sources
    assert compiling.buffer == []


def test_an_observation_has_either_a_goal_or_an_object():
    with pytest.raises(InputError, match="either goal"):
        replace(reaching(RIGHT), target=np.zeros(3))


def test_the_shipped_prior_approaches_from_the_front_and_the_side_and_grips_last(rng):
    prior, yaws, scenario = ArmPrior(), [], load_scenario("shelf")
    for layout in map(scenario.layout, range(6)):
        seen = layout.observe(0, layout.start, np.zeros(7))
        search = TaskPlanner(CFG.robot, Router(GUARD_MARGIN, None, rng)).grasps_at(
            seen, layout.target
        )
        (modes,) = prior(layout.start, search.facing(), layout.solids, False).means
        assert (modes[:, :-1, 7] < 0.1).all()
        assert (modes[:, -1, 7] > 0.9).all()
        for end in modes[:, -1, :7].copy():
            assert np.linalg.norm(panda.tool_point(end) - layout.target) < 0.06
            x, y, _ = panda.link_frames(end)[panda.HAND, :, 2]
            yaws.append(abs(np.degrees(np.arctan2(y, x))))
    assert min(yaws) < 10
    assert max(yaws) > 20


def test_a_prior_of_seven_dimensions_still_plans(tmp_path):
    sizes = ScopeCfg(steps=14, dim=7, dt=1 / 15, features=36, item_features=20, width=16)
    blank = Scope(
        sizes,
        Stored(
            {"colouring": np.eye(sizes.size), "backbone.encoder.std": np.ones(36, np.float32)},
            optional=("",),
        ),
    )
    write_weights(tmp_path / "joints.safetensors", "scope-arm", sizes, blank.tensors, {})
    scenario = load_scenario("shelf", {"weights.scope_arm": str(tmp_path / "joints.safetensors")})
    layout = scenario.layout(0)
    seen = layout.observe(0, layout.start, np.zeros(7))
    assert make_controller("tube-mppi", scenario.settings).step(seen).path_sources


@pytest.mark.parametrize(("width", "moved"), [(0.05, True), (0.035, True), (0.001, False)])
def test_a_released_object_lies_where_it_was_let_go_unless_it_was_missed(width, moved):
    cell, here, there = Cell(CFG), panda.tool_point(LEFT), panda.tool_point(RIGHT)
    seen = replace(reaching(RIGHT), goal=None, target=here, target_radius=0.025, place=there)
    cell.update(seen, grip=True)
    cell.update(replace(seen, position=RIGHT, gripper_width=width), grip=False)
    np.testing.assert_allclose(cell.centre, there if moved else here, atol=1e-9)
