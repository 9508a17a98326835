import subprocess
import sys
import time

import numpy as np
import pytest

from foresight_isaac.api import Command, load_scenario, make_controller, run_episode
from foresight_isaac.sim.arm_geometry import ArmGeometry
from foresight_isaac.sim.judge import Judge
from foresight_isaac.stage.scenes import build_stage

EMPTY = {"crowd.flows": []}


class Scripted:
    def __init__(self, act):
        self.step = act

    def reset(self, seed=0):
        pass


def standing(*places):
    flows = [{"count": 1, "start": place, "goal": place, "speed": 0} for place in places]
    return {"crowd.flows": flows}


@pytest.mark.parametrize(
    ("scenario", "planner", "seeds"),
    [("corridor", "linres", 10), ("y-corridor-6", "tube-mppi", 10), ("shelf", "tube-mppi", 5)],
)
def test_the_planners_succeed(scenario, planner, seeds):
    outcomes = [run_episode(scenario, planner, 500 + seed).result.outcome for seed in range(seeds)]
    assert outcomes.count("success") >= 0.8 * seeds, outcomes


@pytest.mark.parametrize("planner", ["linres", "tube-mppi"])
def test_both_planners_cross_the_real_zara_crowd(cli, shared_data, planner):
    assert (
        cli("import", shared_data / "eth_ucy" / "crowds_zara02.txt", "--out", "zara.toml")[0] == 0
    )
    result, trace, _ = run_episode("zara.toml", planner)
    assert result.reached
    assert trace["people"].shape[1] >= 5


@pytest.mark.parametrize(
    ("scenario", "planner"),
    [("corridor", "linres"), ("y-corridor-6", "tube-mppi"), ("shelf", "tube-mppi")],
)
def test_a_seed_fixes_the_trace_even_for_a_reused_controller(scenario, planner):
    scenario = load_scenario(scenario, {"timeout_s": 5})
    controller = make_controller(planner, scenario.settings)
    first, other, again = (run_episode(scenario, controller, seed).trace for seed in (1, 2, 1))
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first["robot"], other["robot"])


def test_every_planner_meets_the_same_people():
    ours, blind = (
        run_episode("y-corridor-6", name, 4, {"timeout_s": 2}).trace for name in ("cv", "blind")
    )
    present = ~np.isnan(ours["people"][0, :, 0])  # The rest wait for the robot to move away.
    assert present.sum() >= 3
    np.testing.assert_equal(ours["people"][:2, present], blind["people"][:2, present])


@pytest.mark.parametrize("model", ["orca", "social-force", "srfm"])
def test_a_blind_base_is_judged_to_collide_and_is_never_pushed(model):
    keys = standing([6, 2.35], [12, 2.75], [18, 2.85]) | {"crowd.model": model}
    result, trace, _ = run_episode("corridor", "blind", 0, keys)
    assert (result.outcome, result.reached) == ("collision", True)
    assert (result.contacts, result.hard_collisions) == (2, 1)
    assert result.min_clearance_m == pytest.approx(0.1 - 0.55, abs=2e-3)
    np.testing.assert_allclose(trace["robot"][:, 1], 2.25)


def test_a_blind_base_is_judged_to_hit_a_replayed_person(tmp_path):
    (tmp_path / "walk.txt").write_text(
        "".join(f"{10 * n} 1 {20 - 0.4 * n} 2.3\n" for n in range(50))
    )
    crowd = {"model": "replay", "recording": str(tmp_path / "walk.txt"), "start_s": 0}
    assert run_episode("corridor", "blind", 0, {"crowd": crowd}).result.hard_collisions == 1


def test_a_blind_arm_is_judged_to_collide():
    result = run_episode("shelf", "blind", 0, {"timeout_s": 4}).result
    assert result.outcome == "collision"
    assert result.min_clearance_m < 0


@pytest.mark.parametrize(
    ("walls", "others"),
    [
        ([[0, 0, 2, 0], [2, 0, 4, 0], [4, 0, 9, 0]], ["wall 0"]),
        ([[0, 0, 2, 0], [4, 0, 9, 0]], ["wall 0", "wall 1"]),
    ],
)
def test_a_scrape_along_walls_that_meet_is_one_contact(walls, others):
    planner = Scripted(lambda seen: Command(velocity=np.array([1, -float(seen.time < 1.5)])))
    keys = {"walls": walls, "robot.start": [0.5, 0.5], "robot.goal": [8, 2], "timeout_s": 6}
    result = run_episode("corridor", planner, 0, EMPTY | keys).result
    assert [contact["other"] for contact in result.contact_log] == others


def test_a_scrape_is_one_contact_and_a_second_touch_another():
    judge = Judge()
    for gap in (0.0005, -0.01, 0.0002, -0.2, 0.5, -0.01):
        judge.record(0.0, gap, {"wall": gap} if gap < 0.001 else {})
    assert [contact.depth_m for contact in judge.contacts] == [0.2, 0.01]
    assert (judge.hard_collisions, judge.min_clearance) == (1, -0.2)


@pytest.mark.parametrize(
    ("centre", "touches"),
    [
        ([0.7, 0.3, 0.594], []),
        ([0.7, 0.3, 0.526], ["upper board"]),
        ([0.7, 0.35, 0.164], ["lower board"]),
    ],
)
def test_only_resting_on_its_own_supports_is_no_contact_for_the_object(centre, touches):
    layout = load_scenario("shelf").layout(0)
    geometry = ArmGeometry(build_stage(layout), layout)
    assert (
        list(geometry.measure(np.append(layout.start, [0.04, 0.04]), np.array(centre))[1])
        == touches
    )


@pytest.mark.parametrize("planner", ["linres", "tube-mppi"])
@pytest.mark.parametrize(
    "keys",
    [
        standing([12, 2.25]),
        standing([8, 2.25], [14, 1.5], [14, 3]) | {"robot.delay_s": 0.3},
        EMPTY | {"walls": [[4, 0, 4, 4.5], [4, 0, 0, 0], [4, 4.5, 0, 4.5]]},
        EMPTY | {"walls": [[8, -20, 8, 3.5], [8, 4.4, 8, 20]], "timeout_s": 25},
        EMPTY
        | {
            "walls": [[8, -20, 8, 1.8], [8, 1.8, 13, 1.8], [8, 2.7, 13, 2.7], [8, 2.7, 8, 20]],
            "timeout_s": 25,
        },
        EMPTY | {"robot.goal": [6, 0.35], "robot.goal_tolerance": 0.2},
        EMPTY | {"walls": [[5, 1, 5, 3.5]], "guard.margin": 0.2},
        standing([4, 2.25]) | {"robot.max_speed": 0.4, "robot.goal": [7, 2.25], "timeout_s": 22},
    ],
    ids=[
        "person on the path",
        "command delay",
        "dead end",
        "narrow door",
        "narrow passage",
        "goal by a wall",
        "wide guard",
        "slow base",
    ],
)
def test_awkward_corridors(planner, keys):
    assert run_episode("corridor", planner, 0, keys).result.outcome == "success"


def test_mppi_never_stalls_short_of_a_goal_that_is_barely_clear_of_a_wall():
    keys = EMPTY | {"robot.goal": [6, 0.35], "robot.goal_tolerance": 0.2, "timeout_s": 8}
    runs = [run_episode("corridor", "mppi", seed, keys) for seed in range(12)]
    assert {run.result.outcome for run in runs} == {"success"}


@pytest.mark.parametrize(
    ("scenario", "planner", "keys", "outcome"),
    [
        ("corridor", "cv", {}, "success"),
        ("y-corridor-6", "cv", {"crowd.model": "srfm", "robot.delay_s": 0.2}, "success"),
        ("corridor", "blind", {"walls": [[6, 0, 6, 4.5]], "timeout_s": 6}, "collision"),
        ("corridor", "blind", EMPTY | {"walls": [[3, 1.5, 8, 2.5]]}, "collision"),
    ],
    ids=["corridor", "junction", "into a wall", "along a wall"],
)
def test_the_planar_world_agrees_with_mujoco_reading_the_stage(scenario, planner, keys, outcome):
    ours, theirs = (run_episode(scenario, planner, 1, keys, sim=sim) for sim in ("auto", "mujoco"))
    assert ours.result.outcome == outcome
    for figure in ("outcome", "reached", "contacts", "hard_collisions"):
        assert getattr(ours.result, figure) == getattr(theirs.result, figure)
    touched = outcome == "collision"  # MuJoCo's walls are soft, and have square ends.
    assert ours.result.time_s == pytest.approx(theirs.result.time_s, abs=0.2 * touched)
    rows = min(len(ours.trace["t"]), len(theirs.trace["t"])) - 1
    paths = ours.trace["robot"][:rows], theirs.trace["robot"][:rows]
    np.testing.assert_allclose(*paths, atol=0.25 if touched else 1e-4)


def test_a_small_fast_base_cannot_jump_a_wall():
    keys = EMPTY | {"walls": [[6, 0, 6, 4.5]], "timeout_s": 3}
    keys |= {"robot.radius": 0.05, "robot.max_speed": 5, "robot.max_accel": 100}
    result, trace, _ = run_episode("corridor", "blind", 0, keys)
    assert result.contacts == 1
    assert trace["robot"][:, 0].max() < 6


def test_a_planar_episode_loads_no_engine():
    program = (
        "import sys; from foresight_isaac.api import run_episode;"
        "run_episode('corridor', 'blind'); print({'pxr', 'mujoco'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_the_base_keeps_to_its_limits_and_its_delay():
    keys = EMPTY | {"robot.delay_s": 0.3, "timeout_s": 2}
    _, trace, _ = run_episode("corridor", Scripted(lambda _: Command(velocity=[50, 0])), 0, keys)
    moving = (trace["t"] - 0.3).clip(min=0)
    expected = np.where(moving < 0.65, moving**2, 1.3 * moving - 0.65**2)
    np.testing.assert_allclose(trace["robot"][:, 0] - 1, expected, atol=0.015)


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda _: Command(velocity=[np.nan, 0]), "finite"),
        (lambda _: [1, 0], "must return a Command"),
        (lambda _: Command(velocity=[0, 0], costs={"a": None}), "TypeError"),
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: time.sleep(60), "planner_timeout_s"),
    ],
)
def test_a_broken_planner_is_an_error(act, words):
    result = run_episode("corridor", Scripted(act), 0, {"planner_timeout_s": 0.3}).result
    assert result.outcome == "error"
    assert words in result.message


def test_a_walled_off_goal_is_unreachable():
    pen = [[22, 1, 24, 1], [24, 1, 24, 3], [24, 3, 22, 3], [22, 3, 22, 1]]
    result = run_episode("corridor", "cv", 0, EMPTY | {"walls": pen}).result
    assert (result.outcome, result.path_m) == ("unreachable", 0)


def test_an_object_out_of_reach_is_reported_before_any_motion():
    keys = {"table.size": [4, 4, 0.04], "object.position": [-1.4, 0, 0.025]}
    result = run_episode("shelf", None, 0, keys).result
    assert (result.outcome, result.time_s) == ("unreachable", 0)


def test_a_planners_word_does_not_make_a_success():
    claims = Scripted(lambda _: Command(velocity=np.zeros(7), status="finished"))
    assert run_episode("shelf", claims).result.outcome == "fault"


def test_the_tomato_is_carried_by_friction_and_a_slippery_one_is_not(monkeypatch):
    result, trace, layout = run_episode("shelf", None, 0)
    assert result.outcome == "success"
    assert np.linalg.norm(trace["object"][-1] - layout.place) < 0.005
    assert trace["object"][:, 0].min() < 0.53  # Out of the shelf, and round the upper board.

    from foresight_isaac.stage import prims, scenes

    monkeypatch.setattr(
        scenes, "set_friction", lambda prim, path, _: prims.set_friction(prim, path, 0.005)
    )
    assert not run_episode("shelf", None, 0, {"timeout_s": 15}).result.reached
