"""The extension's own code, driven through its window against the double of each version."""

import gc
import math
import sys
from pathlib import Path

import numpy as np
import pytest
from pxr import UsdGeom

from foresight_isaac.geometry.panda import tool_point
from foresight_isaac.scenario.catalogue import built_in
from foresight_isaac.sim import kit_python
from foresight_isaac.sim.headless import run_episode
from tests.isaac import planners
from tests.isaac.conftest import either_version
from tests.isaac.double import ui
from tests.isaac.user import User

OVERLAYS = ("Forecast tubes", "Plan", "Best rollouts", "Arm's reference and tube", "Hand's tube")


@pytest.fixture(scope="module")
def headless():
    runs = {}

    def run(*key):
        return runs.get(key) or runs.setdefault(key, run_episode(*key))

    return run


def drawn_by(user, overlay):
    """The points [N, 3] of the lines with only this overlay switched on."""
    user.enter({name: name == overlay for name in OVERLAYS})
    return np.array([start for start, *_ in user.kit.draw.lines]).reshape(-1, 3)


@either_version
@pytest.mark.parametrize(("scenario", "planner"), [("corridor", "linres"), ("shelf", "tube-mppi")])
def test_an_episode_ends_as_it_does_headless(user, headless, scenario, planner):
    kind = "shelf" if scenario == "shelf" else "crowd"
    user.enter({"Built in": scenario, f"Planner ({kind})": planner, "Seed": 1})
    user.click("Load")
    assert user.window.value("Outcome") == "ready, contacts: 0"
    assert UsdGeom.Camera.Get(user.stage, user.kit.viewport.camera_path)
    user.run()
    assert "Ended with success" in user.window.text
    assert not user.window.can_click("Run")
    result, trace = user.save()
    expected = headless(scenario, planner, 1)
    assert result["outcome"] == expected.result.outcome == "success"
    assert result["time_s"] == pytest.approx(expected.result.time_s, rel=0.1)
    assert trace["robot"][:50] == pytest.approx(expected.trace["robot"][:50], abs=0.02)


@either_version
def test_the_arm_is_judged_in_the_same_way(user):
    user.load("shelf", "blind")
    user.run(until=1.3)
    result, _ = user.save()
    expected = run_episode("shelf", "blind", overrides={"timeout_s": 1.3}).result
    assert result["outcome"] == expected.outcome == "collision"
    assert result["contact_log"][0]["other"] == expected.contact_log[0]["other"]


@either_version
def test_buttons_and_timeline_stay_in_step(user, kit):
    def enabled():
        kit.update()
        return {name for name in ("Run", "Pause", "Step", "Reset") if user.window.can_click(name)}

    assert enabled() == set()
    user.load()
    assert enabled() == {"Run", "Step", "Reset"}
    for tick in (1, 2, 3):
        user.window.click("Step")
        kit.until(lambda: not kit.timeline.is_playing())
        assert user.time == pytest.approx(0.1 * tick)
    kit.timeline.play()
    assert enabled() == {"Pause", "Reset"}
    kit.until(lambda: user.time >= 1)
    kit.timeline.pause()
    assert enabled() == {"Run", "Step", "Reset"}
    paused_at, first = user.time, user.save()[1]
    kit.update()
    assert user.time == paused_at

    kit.timeline.stop()
    kit.update()
    assert (user.time, kit.draw.lines) == (0, [])
    assert user.save()[0]["time_s"] == paused_at, "Stop must not lose the run"
    user.run(until=2)
    assert user.save()[1]["robot"][:10] == pytest.approx(first["robot"][:10])
    user.click("Reset")
    assert (user.time, kit.manager.engine) == (0, None)
    assert len(list(Path("runs").iterdir())) == 3


def test_the_live_figures_and_people_are_the_episodes(user):
    user.enter({"Crowd size": 5})
    user.load()
    user.run(until=3)
    result, trace = user.save()
    assert user.window.value("Clearance").endswith(f"least {result['min_clearance_m']:.3f} m")
    assert user.window.value("Certificate").startswith("optimal")
    assert f"progress {trace['cost_progress'][-1]:.3g}" in user.window.value("Costs")
    (plot,) = user.window.find(ui.Plot)
    assert len(plot.values) == len(trace["t"])
    assert 0 < max(plot.values) <= result["plan_ms"]["max"] <= plot.scale_max + 1
    people = UsdGeom.PointInstancer.Get(user.stage, "/Foresight/people")
    shown = np.delete(people.GetPositionsAttr().Get(), people.GetInvisibleIdsAttr().Get(), axis=0)
    assert len(shown) == 5
    assert shown[:, :2] == pytest.approx(trace["people"][-1], abs=0.2)


@either_version
def test_twenty_cycles_and_a_reload_leave_nothing_behind(kit):
    def held():
        return sorted(map(str, kit.bus.live)), len(kit.manager._callbacks)

    def cycle(user, scenario):
        user.load(scenario, "blind" if scenario == "shelf" else "cv")
        user.run(until=0.2)
        assert user.time > 0
        user.click("Reset")
        return held()

    def shut_down():
        kit.set_extension_enabled_immediate("foresight_isaac", False)
        kit.update()
        assert held() == untouched
        assert (kit.windows, kit.menus, kit.actions, kit.draw.lines) == ([], [], {}, [])
        assert not kit.timeline.is_playing()

    untouched, user = held(), User(kit)
    gc.disable()  # What only a collection frees stays subscribed for an unknown time.
    try:
        after = [cycle(user, "shelf" if count % 7 == 3 else "corridor") for count in range(20)]
        assert after[0] == after[19] != untouched
        assert after[3] == after[17]
        shut_down()
    finally:
        gc.enable()
    modules = kit.evict(("foresight_isaac",))
    try:
        user = User(kit)
        kit.context.open()
        assert cycle(user, "corridor") == after[0]
        user.click("Run")
        shut_down()
    finally:
        kit.evict(("foresight_isaac",))
        sys.modules.update(modules)


@either_version
def test_a_planners_exception_pauses_and_is_shown(user, kit):
    user.load(planner="tests.isaac.planners:Breaks")
    user.run()
    assert "Ended with error: ZeroDivisionError: no more ideas" in user.window.text
    assert user.time == 0.5
    assert not kit.manager.engine[1].qvel.any(), "the base must not roll on"
    kit.timeline.play()
    kit.update()
    assert not kit.timeline.is_playing()
    user.click("Reset")
    user.run(until=0.2)
    assert user.window.value("Doing") == "still fine"


def test_a_changed_time_step_is_refused(user, kit):
    user.load()
    physics = user.stage.GetPrimAtPath("/Foresight/physics")
    physics.GetAttribute("physxScene:timeStepsPerSecond").Set(100)
    user.run()
    assert "physics steps by 0.01 s, not 0.02 s" in user.window.text
    assert user.window.value("Outcome").startswith("error")
    assert "Traceback" in kit.errors.pop()


@either_version
def test_opening_another_stage_unloads(user, kit):
    user.load()
    user.click("Run")
    kit.context.open()
    kit.update()
    assert "The stage was closed" in user.window.text
    assert not user.window.can_click("Run")
    assert kit.draw.lines == []
    user.load()
    user.run(until=0.3)
    assert user.time >= 0.3


@pytest.mark.parametrize("is_ours", [False, True])
def test_load_asks_before_discarding_work(user, is_ours):
    if is_ours:
        user.load()
    UsdGeom.Cube.Define(user.stage, "/Mine")
    user.enter({"Or your planner": "cv"})
    user.click("Load")
    assert "unsaved changes" in user.window.text
    user.click("Cancel")
    assert user.stage.GetPrimAtPath("/Mine")
    user.click("Load")
    user.window.click("Discard and load")
    user.kit.until(lambda: user.window.can_click("Run"))
    assert not user.stage.GetPrimAtPath("/Mine")


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("Seed", "-1", "Seed: expected a whole number"),
        ("Crowd size", "many", "Crowd size: expected a whole number"),
        ("Or your file", "absent.toml", "absent.toml: no such file"),
        ("Or your planner", "absent:Planner", "No module named 'absent'"),
    ],
)
def test_bad_input_is_explained_and_loses_nothing(user, field, value, message):
    user.click("Save run")
    assert "Nothing has run yet" in user.window.text
    user.load()
    user.run(until=0.3)
    stage, time = user.stage, user.time
    user.enter({field: value})
    user.click("Load")
    assert message in user.window.text
    assert (user.stage, user.time) == (stage, time)


@pytest.mark.parametrize("shuts_down", [False, True])
def test_frames_go_on_while_loading(user, kit, shuts_down):
    planners.may_finish_building.clear()
    user.enter({"Or your planner": "tests.isaac.planners:SlowToBuild"})
    user.window.click("Load")
    for _ in range(20):
        kit.update()
    assert "Loading" in user.window.text
    assert not user.window.can_click("Load")
    if shuts_down:
        kit.set_extension_enabled_immediate("foresight_isaac", False)
    planners.may_finish_building.set()
    if shuts_down:
        kit._loop.run_until_complete(kit._loop.shutdown_default_executor())
        kit.update()
    else:
        kit.until(lambda: user.window.can_click("Run"))
    assert bool(user.stage.GetPrimAtPath("/Foresight")) != shuts_down


def test_a_missing_package_opens_the_window_with_the_command(kit, monkeypatch):
    monkeypatch.setitem(kit_python.PACKAGES, "absent_package", "absent-package")
    window = User(kit).window
    assert "lacks absent_package" in window.text
    command = window.find(ui.StringField)[0].model.value
    assert Path(command.split('"')[1]).is_file()
    window.visible = False
    next(iter(kit.actions.values()))()
    assert window.visible


def test_each_crowd_overlay_has_its_switch(user):
    user.load(planner="mppi")
    user.run(until=3)
    _, trace = user.save()
    robot, people = trace["robot"][-1], trace["people"][-1]
    assert np.linalg.norm(drawn_by(user, "Plan")[0, :2] - robot) < 0.7
    assert len(drawn_by(user, "Best rollouts")) > len(drawn_by(user, "Plan"))
    tubes = drawn_by(user, "Forecast tubes")
    nearest = people[np.linalg.norm(people - robot, axis=1).argmin()]
    assert np.linalg.norm(tubes[:, :2] - nearest, axis=1).min() < 0.2
    assert len(drawn_by(user, "Hand's tube")) == 0


def test_the_arms_overlays_follow_the_tool(user):
    user.load("shelf", "blind")
    user.run(until=0.6)
    tool = tool_point(user.save()[1]["robot"][-1, :7].copy())
    for overlay in ("Plan", "Best rollouts", "Arm's reference and tube"):
        assert np.linalg.norm(drawn_by(user, overlay) - tool, axis=1).min() < 0.05
    assert len(drawn_by(user, "Forecast tubes")) == 0


def test_the_persons_hand_and_box_move_on_the_stage_and_are_no_edits(user):
    keys = "first_s = [0, 0]\nspeed = [3, 3]\ndwell_s = [0, 0]\nmoves_box = 1\nhesitates = 0\n"
    Path("busy.toml").write_text(built_in()["shelf-hand"].read_text() + keys)
    user.load("busy.toml", "tests.isaac.planners:SeesAHand")
    user.run(until=1.5)
    result, trace = user.save()
    moved = np.abs(trace["boxes"][-1] - trace["boxes"][0]).max(1).argmax()
    paths = "/Foresight/hand", f"/Foresight/solids/solid_{(10, 9)[moved]}"
    palm, box = (user.stage.GetPrimAtPath(p).GetAttribute("xformOp:translate").Get() for p in paths)
    assert palm == pytest.approx(trace["hands"][-1, 0, :3], abs=0.06)
    assert math.dist(box, trace["boxes"][-1, moved, :3]) < math.dist(
        box, trace["boxes"][0, moved, :3]
    )
    assert "rearranged" not in result


def test_a_differential_disc_moves_as_it_does_headless(user):
    robot = 'start = [0, 0]\ngoal = [1, 2]\ndrive = "differential"\nheading = 0\n'
    Path("turn.toml").write_text(f'kind = "crowd"\n[robot]\n{robot}')
    user.load("turn.toml")
    user.run()
    (result, trace), expected = user.save(), run_episode("turn.toml", "cv").trace
    assert result["outcome"] == "success"
    for name in ("robot", "heading"):
        assert trace[name][:15] == pytest.approx(expected[name][:15], abs=0.02)


def test_a_reach_runs_without_an_object(user):
    user.enter({"Built in": "reach", "Planner (reach)": "blind"})
    user.click("Load")
    user.run(until=0.4)
    user.drag("/Foresight/solids/solid_2", (0.3, 0, 0))
    result, trace = user.save()
    assert result["rearranged"]
    assert np.abs(trace["robot"][-1] - trace["robot"][0]).max() > 0.02


def test_a_hands_tube_is_drawn_at_one_deviation(user):
    user.load("shelf", "tests.isaac.planners:SeesAHand")
    user.run(until=0.1)
    distances = np.linalg.norm(drawn_by(user, "Hand's tube") - planners.PALM, axis=1)
    assert set(distances.round(4)) == {0, 0.07}


def test_dragging_the_goal_and_a_wall_replans(user):
    Path("open.toml").write_text(
        'kind = "crowd"\nwalls = [[3, 5, 3, 7]]\n[robot]\nstart = [0, 0]\ngoal = [6, 3]\n'
    )
    user.load("open.toml")
    user.run(until=0.3)
    user.drag("/Foresight/goal", (0, -3, 0))
    user.drag("/Foresight/solids/solid_0", (0, -6, 0))
    user.run()
    result, trace = user.save()
    assert (result["outcome"], result["rearranged"]) == ("success", True)
    assert np.linalg.norm(trace["robot"][-1] - [6, 0]) <= 0.5
    assert np.abs(trace["robot"][:, 1]).max() > 1.3, "it must go round the wall's new place"


def test_a_dragged_box_reaches_the_judge(user):
    user.load("shelf", "tests.isaac.planners:SeesAHand")
    user.run(until=0.1)
    box = user.stage.GetPrimAtPath("/Foresight/solids/solid_8")
    user.drag(
        box.GetPath(), np.subtract([0.3, 0, 0.6], box.GetAttribute("xformOp:translate").Get())
    )
    user.run(until=0.3)
    assert user.save()[0]["contact_log"][0]["other"] == "left box"


def test_dragging_a_box_and_the_place_replans_the_arm(user):
    user.load("shelf", "tube-mppi")
    user.run(until=0.5)
    mark = user.stage.GetPrimAtPath("/Foresight/goal").GetAttribute("xformOp:translate")
    user.drag("/Foresight/solids/solid_8", (0, 0.04, 0))
    user.drag("/Foresight/goal", (0, -0.2 * np.sign(mark.Get()[1]), 0.04))
    user.run()
    result, trace = user.save()
    assert result["outcome"] == "success"
    assert trace["object"][-1] == pytest.approx([mark.Get()[0], mark.Get()[1], 0.595], abs=0.03)
