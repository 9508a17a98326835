"""Mazes: their layouts, the rollout kernel, what the prior sees, and whole episodes."""

import json
from dataclasses import replace

import numpy as np
import pytest
import shapely

from foresight_isaac.api import (
    BaseObservation,
    InputError,
    MazeControlCfg,
    load_scenario,
    make_controller,
    run_episode,
)
from foresight_isaac.control.maze.drafts import WAYPOINTS, Drafts, clearances
from foresight_isaac.control.maze.paths import repair
from foresight_isaac.control.maze.prior import MazePrior
from foresight_isaac.control.maze.rollouts import inflate, roll_out
from foresight_isaac.scenario.maze import MazeCfg
from foresight_isaac.scenario.maze_layout import TRAINING, Maze, draw_boxes, stream
from foresight_isaac.sim.headless import run_episodes
from foresight_isaac.training.scope_maze_paths import shake

FEW = {"mppi.rollouts": 16}
CUP = {
    "maze.boxes": [[3, 1.3, 3.4, 3.7], [1.8, 1.3, 3, 1.7], [1.8, 3.3, 3, 3.7]],
    "robot.start": [0.6, 2.5],
    "robot.goal": [4.4, 2.5],
}
DOOR = np.array([[2, 0, 3, 2.35], [2, 2.65, 3, 5]])
"""A wall across the floor, with a passage 0.3 m wide."""


def lines(walls):
    return shapely.multilinestrings(walls.reshape(-1, 2, 2))


def test_twenty_seeds_share_a_maze_that_training_never_draws():
    scenario = load_scenario("maze")
    first, last, following = (scenario.layout(seed) for seed in (20, 39, 40))
    assert np.array_equal(first.walls, last.walls)
    assert not np.array_equal(first.start, last.start)
    assert not np.array_equal(first.walls, following.walls)
    trained = Maze((5, 5), draw_boxes(MazeCfg(), stream(TRAINING, 1)), 0.01)
    assert not np.array_equal(first.walls, trained.walls)


def test_a_maze_has_seven_squares_in_separate_pieces(rng):
    for _ in range(20):
        pieces = shapely.get_parts(
            shapely.union_all(shapely.box(*draw_boxes(MazeCfg(), rng).T), grid_size=1e-6)
        )
        assert sorted(shapely.area(pieces).round(4)) in ([1, 3, 3], [1, 1, 1, 1, 3])
        bodies = np.append(pieces, shapely.box(0, 0, 5, 5).exterior)
        gaps = shapely.distance(bodies[:, None], bodies) + np.eye(len(bodies))
        assert gaps.min() > 0.2499


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [
        (CUP | {"robot.start": [3.2, 2.5]}, "robot.start.*in a box"),
        (CUP | {"robot.goal": [6, 2]}, "robot.goal.*off the floor"),
        ({"maze.boxes": [[1, 1, 1, 2]]}, r"maze.boxes\[0\].*no area"),
        ({"maze.boxes": [[0, 0, 5, 5]]}, "maze.min_trip.*no two places"),
        ({"maze.squares": 30}, "do not fit"),
        ({"maze.l_shapes": [3, 3]}, "maze.l_shapes.*at most 2"),
        ({"stage": "room.usda"}, "stage.*crowd"),
    ],
)
def test_impossible_mazes_are_refused(overrides, complaint):
    with pytest.raises(InputError, match=complaint):
        load_scenario("maze", overrides).layout(0)


@pytest.mark.parametrize("per_axis", [True, False])
def test_rollouts_match_shapely_along_the_swept_motion(rng, per_axis):
    walls, origin = np.array([[1.3, 0.5, 1.5, 1.2], [0.6, 1.3, 1.2, 1.3]]), np.ones(2)
    wanted, targets = rng.normal(0.3, 1.5, (8, 2, 256)), rng.normal(size=(8, 2))
    controls, single = wanted.astype(np.float32), np.float32
    rectangles = inflate(walls, origin, 0.01, 2.0)
    positions, terms, unsafe = roll_out(
        controls, targets.astype(single), rectangles, single(0.1), single(1), per_axis
    )
    speeds = np.linalg.norm(wanted, axis=1, keepdims=True)
    limited = wanted.clip(-1, 1) if per_axis else wanted / speeds.clip(1)
    travelled = 0.1 * limited.cumsum(0)
    distances = np.linalg.norm(travelled - targets[..., None], axis=1)
    assert np.allclose(controls, limited, atol=1e-6)
    assert np.allclose(positions, travelled, 0, 1e-5)
    assert np.allclose(terms, [(distances**2).sum(0), 8 * distances[-1]], atol=1e-4)

    points = origin + np.concatenate([np.zeros((1, 2, 256)), travelled]).transpose(2, 0, 1)
    steps = shapely.linestrings(np.stack([points[:, :-1], points[:, 1:]], axis=2))
    hits = shapely.intersects(steps, lines(walls).buffer(0.01, cap_style="square"))
    assert np.array_equal(unsafe, (hits.cumsum(1) > 0).sum(1))
    assert 20 < hits.any(1).sum() < 236


def test_clearance_is_the_signed_distance_to_the_floors_edge(rng):
    boxes, points = np.array(CUP["maze.boxes"]), rng.uniform(-1, 6, (500, 2))
    walls, free = Maze((5, 5), boxes, 0.01).walls, np.array([0.6, 2.5])
    floor = shapely.box(0, 0, 5, 5) - shapely.union_all(shapely.box(*boxes.T))
    sign = np.where(shapely.contains_xy(floor, *points.T), 1, -1)
    expected = sign * shapely.distance(shapely.points(points), floor.boundary)
    assert np.allclose(clearances(points - free, walls - np.tile(free, 2)), expected, atol=1e-4)


def test_offsets_lead_back_to_the_path(rng):
    drafts = Drafts.along(rng.normal(size=(3, 4, 2)))
    paths = drafts.points.copy()
    paths[:, 1:-1] += rng.normal(size=(3, WAYPOINTS - 2, 2))
    assert np.allclose(drafts.moved_by(drafts.offsets_to(paths)[:, None])[:, 0], paths)


def test_the_prior_moves_turns_and_grows_with_the_maze():
    layout, matrix = load_scenario("maze").layout(3), 3 * np.array([[0.6, 0.8], [-0.8, 0.6]])
    ends, walls = np.array([layout.start, layout.goal]), layout.walls
    _, tubes = MazePrior(0.01).propose(*ends, walls)
    moved_walls = (walls.reshape(-1, 2) @ matrix + 500).reshape(-1, 4)
    _, moved = MazePrior(0.03).propose(*(ends @ matrix + 500), moved_walls)
    assert np.allclose(moved.means, tubes.means @ matrix + 500, atol=1e-3)
    assert np.allclose(moved.covariances, matrix.T @ tubes.covariances @ matrix, atol=1e-3)


def test_demonstrations_and_tubes_narrow_in_a_passage(rng):
    maze, line = Maze((5, 5), DOOR, 0.01), np.linspace([0.3, 2.5], [4.7, 2.5], WAYPOINTS)
    shown = shake(maze, line[None], 200, rng)[0].std(0)
    open_floor = Maze((5, 5), np.empty((0, 4)), 0.01)
    assert shown[12, 1] < 0.3 * shake(open_floor, line[None], 200, rng)[0, :, 12, 1].std()
    prior = MazePrior(0.01)
    narrow, wide = (
        np.sqrt(prior.refine(line[None], m.walls).covariances[0, 0, 12].diagonal())
        for m in (maze, open_floor)
    )
    assert narrow[1] < 0.4 * wide[1]
    assert narrow[1] < 0.5 * narrow[0]


def test_a_repair_keeps_what_is_clear_and_goes_round_the_rest():
    maze, line = Maze((5, 5), DOOR, 0.05), np.linspace([0.3, 1], [4.7, 1], WAYPOINTS)
    mended = repair(line, maze.roadmap)
    assert np.array_equal(mended[:8], line[:8])
    assert np.array_equal(mended[-8:], line[-8:])
    assert shapely.distance(shapely.LineString(mended), lines(maze.walls)) >= 0.05
    assert repair(line, Maze((5, 5), np.array([[2, 0, 3, 5]]), 0.05).roadmap) is None


@pytest.mark.parametrize(
    ("planner", "outcome"),
    [
        ("tube-mppi", "success"),
        ("diff-mppi", "success"),
        ("mppi", "timeout"),
        ("log-mppi", "timeout"),
        ("blind", "collision"),
    ],
)
def test_only_a_path_leads_round_a_cup(planner, outcome):
    assert run_episode("maze", planner, 0, CUP | FEW | {"timeout_s": 9}).result.outcome == outcome


@pytest.mark.parametrize(
    ("scenario", "planner", "least"),
    [("maze", None, 7), ("maze-paper", None, 7), ("maze-paper", "diffusion", 5)],
)
def test_new_mazes_are_solved_and_a_seed_repeats(scenario, planner, least):
    runs = list(run_episodes(scenario, planner, [*range(5000, 5120, 20), 5000], FEW))
    assert sum(run.result.outcome == "success" for run in runs) >= least
    assert np.array_equal(runs[0].trace["robot"], runs[-1].trace["robot"])


def test_a_maze_unlike_any_in_training_needs_the_repair():
    baffles = [[1 + i, i % 2 * 0.4, 1.05 + i, 4.6 + i % 2 * 0.4] for i in range(4)]
    winding = CUP | FEW | {"maze.boxes": baffles, "timeout_s": 30}
    assert run_episode("maze", overrides=winding).result.outcome == "success"
    unrepaired = winding | {"prior.repair": False, "prior.replan": False}
    assert run_episode("maze", overrides=unrepaired).result.outcome == "timeout"
    shut = winding | {"maze.boxes": [[2, 0, 3, 5]]}
    assert run_episode("maze", overrides=shut).result.outcome == "unreachable"


@pytest.mark.parametrize("replan", [True, False])
def test_a_new_path_follows_a_new_goal_or_being_stuck(replan):
    cfg = MazeControlCfg.from_table({"mppi": {"rollouts": 16}, "prior": {"replan": replan}})
    controller, walls = make_controller(cfg=cfg), Maze((5, 5), DOOR, 0.01).walls
    seen = BaseObservation(time=0, position=[1, 1], velocity=[0, 0], goal=[4, 4], walls=walls)
    controller.step(seen)
    pushed = replace(seen, time=3.0, position=[0.5, 0.5])
    assert np.allclose(controller.step(pushed).tubes.origins, 0.5 if replan else 1)
    assert np.allclose(controller.step(replace(pushed, goal=[4, 1])).tubes.means[0, 0, -1], [4, 1])
    assert not controller.step(replace(pushed, goal=[0.5, 0.5])).velocity.any()


def test_mujoco_agrees_for_so_small_a_robot():
    for planner, outcome in (("tube-mppi", "success"), ("blind", "collision")):
        run = run_episode("maze", planner, 0, CUP | FEW | {"timeout_s": 8}, sim="mujoco")
        assert run.result.outcome == outcome


def test_trained_weights_drive_a_run_that_can_be_exported(cli):
    assert cli("train", "scope-maze", "--scale", 0.001, "--out", "own.safetensors")[0] == 0
    options = ["--set", "weights.scope_maze=own.safetensors", "--set", "mppi.rollouts=16"]
    status, output, _ = cli("run", "maze", *options, "--out", "run", "--json")
    assert status == 0
    assert json.loads(output)["planner"] == "tube-mppi"
    assert cli("export", "run", "--out", "run.usda")[0] == 0
