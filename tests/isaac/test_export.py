import json
from pathlib import Path

import numpy as np
import pytest
from pxr import Gf, Usd, UsdGeom, UsdLux, UsdPhysics, UsdShade, UsdUtils

from foresight_isaac.core.results import load_run
from foresight_isaac.geometry import panda
from foresight_isaac.sim.mujoco_world import MujocoWorld
from tests.isaac import stages


def position(stage, path, seconds=0.0):
    prim = UsdGeom.Xformable(stage.GetPrimAtPath(path))
    matrix = prim.ComputeLocalToWorldTransform(seconds * stage.GetTimeCodesPerSecond())
    return np.array(matrix.ExtractTranslation())


@pytest.mark.parametrize("name", ["corridor", "y-corridor-6", "shelf", "reach"])
def test_a_scenario_is_self_contained_lit_and_framed(cli, name):
    assert cli("export", name, "--seed", 2, "--out", "scene.usdc")[0] == 0
    layers, assets, unresolved = UsdUtils.ComputeAllDependencies("scene.usdc")
    assert (len(layers), assets, unresolved) == (1, [], [])
    stage = Usd.Stage.Open("scene.usdc")
    assert len(MujocoWorld(stage).read().position) == (2 if "corridor" in name else 9)
    assert any(prim.HasAPI(UsdLux.LightAPI) for prim in stage.Traverse())
    frustum = UsdGeom.Camera.Get(stage, "/Foresight/camera").GetCamera(0).frustum
    for path in ("robot", "goal", "solids/solid_1"):
        assert frustum.Intersects(Gf.Vec3d(*position(stage, f"/Foresight/{path}"))), path
    for prim in stage.Traverse():
        if prim.IsA(UsdGeom.Gprim) and UsdGeom.Gprim(prim).GetDisplayColorAttr().Get():
            assert UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0], prim


def test_a_crowd_run_replays_with_its_overrides(cli):
    changes = "--set", "timeout_s=3", "--set", "walls=[[0, 0, 9, 0]]"
    cli("run", "corridor", "--planner", "cv", "--seed", 3, *changes, "--out", "run")
    status, out, _ = cli("export", "run", "--out", "run.usda", "--json")
    assert (status, json.loads(out)["animated_s"]) == (0, 3)
    stage, (_, trace) = Usd.Stage.Open("run.usda"), load_run("run")
    assert len(stage.GetPrimAtPath("/Foresight/solids").GetChildren()) == 1
    assert stage.GetEndTimeCode() / stage.GetTimeCodesPerSecond() == 3
    assert position(stage, "/Foresight/robot", 2)[:2] == pytest.approx(trace["robot"][20])
    people, frame = UsdGeom.PointInstancer.Get(stage, "/Foresight/people"), 60
    shown = np.delete(
        people.GetPositionsAttr().Get(frame), people.GetInvisibleIdsAttr().Get(frame), 0
    )
    assert shown[:, :2] == pytest.approx(trace["people"][20], abs=1e-5)


def test_an_arm_run_replays_without_physics(cli):
    changes = "--set", "timeout_s=0.6", "--set", "hand.first_s=[0, 0]"
    cli("run", "shelf-hand", "--planner", "blind", *changes, "--out", "run")
    assert cli("export", "run", "--out", "run.usdc")[0] == 0
    stage, joints = Usd.Stage.Open("run.usdc"), load_run("run")[1]["robot"][25, :7].copy()
    hand = position(stage, "/Foresight/robot/panda_hand", 0.5)
    assert hand == pytest.approx(panda.link_frames(joints)[panda.HAND][:, 3])
    assert np.linalg.norm(hand - position(stage, "/Foresight/robot/panda_hand")) > 0.01
    palms = load_run("run")[1]["hands"][:, 0, :3]
    assert position(stage, "/Foresight/hand", 0.5) == pytest.approx(palms[25])
    assert np.linalg.norm(palms[25] - palms[0]) > 0.01
    assert not any(prim.HasAPI(UsdPhysics.RigidBodyAPI) for prim in stage.Traverse())


def test_a_users_stage_is_included_and_never_overwritten(cli):
    stages.warehouse("site.usda", "Y", 0.01)
    Path("trip.toml").write_text('kind="crowd"\nstage="site.usda"\nrobot={start=[2,3],goal=[4,3]}')
    assert cli("export", "trip.toml", "--out", "site.usda", "--force")[0] == 2
    assert cli("export", "trip.toml", "--out", "all.usda")[0] == 0
    Path("site.usda").unlink()
    load = position(Usd.Stage.Open("all.usda"), "/World/pallet_1/load")
    assert load == pytest.approx([9, 4, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("corridor --out scene.obj", "unknown suffix '.obj'"),
        ("corridor --out mine.usda", "already exists"),
        ("corridr --out scene.usda", "did you mean 'corridor'"),
        (". --out scene.usda", "has no scenario.json"),
        ("half --out scene.usda", "not a complete run"),
        ("half --seed 1 --out scene.usda", "a run has its own seed"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(cli, arguments, message):
    Path("mine.usda").write_text("mine")
    Path("half").mkdir()
    Path("half/scenario.json").write_text('{"kind":"crowd","robot":{"start":[0,0],"goal":[3,0]}}')
    status, out, error = cli("export", *arguments.split())
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert sorted(path.name for path in Path().iterdir()) == ["half", "mine.usda"]
    assert Path("mine.usda").read_text() == "mine"
