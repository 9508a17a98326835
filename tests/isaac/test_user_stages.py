"""Obstacles from someone else's stage, headless and through the window."""

import json
import math
import tomllib
from pathlib import Path

import numpy as np
import pytest
import shapely
import tomli_w
from pxr import Gf, UsdGeom, UsdPhysics
from scipy.spatial.transform import Rotation

from foresight_isaac.core.errors import InputError
from foresight_isaac.geometry.planar import wall_distance
from foresight_isaac.scenario.loading import load_scenario
from foresight_isaac.scenario.saving import load_beside_run
from foresight_isaac.scenario.site import BaseSiteCfg, SiteCfg
from foresight_isaac.stage.colliders import Survey
from foresight_isaac.stage.enclosing import enclose
from foresight_isaac.stage.prims import world_matrix
from foresight_isaac.stage.site import look_round, surveyed
from foresight_isaac.stage.slicing import footprint, outline
from tests.isaac import stages

any_frame = pytest.mark.parametrize(("up", "unit"), stages.FRAMES)
TRIP = 'kind = "crowd"\nstage = "site.usda"\n[robot]\nstart = [2, 3]\ngoal = [10, 1.5]\n'


def survey_of(stage, site=None):
    list(look_round(stage, site or SiteCfg(), survey := Survey()))
    return survey


def walls_of(stage, **keys):
    site = BaseSiteCfg(**keys)
    return outline(footprint(survey_of(stage, site).colliders, site), site)


@any_frame
def test_a_building_is_sliced_at_the_robots_height(tmp_path, up, unit):
    stage = stages.warehouse(tmp_path / "site.usda", up, unit)
    walls = walls_of(stage)
    true_gaps = {
        (1, 3): 1.0,  # The building's side. Its floor and roof are not in the way.
        (6, 6): 1.0,  # The doorway, under its lintel.
        (5, 3): 0.9,
        (3, 2): 0.5,  # The two instances.
        (10, 4): 0.5,
        (2, 5.5): 0.4,  # The point instancer's two.
        (10.5, 7): 0.4,
    }
    for point, gap in true_gaps.items():
        assert gap - 0.05 <= wall_distance(*map(float, point), walls) <= gap, point
    assert len(walls) < 80
    assert wall_distance(6.0, 6.0, walls_of(stage, height=2.5)) < 0.15, (
        "a tall robot hits the lintel"
    )
    assert wall_distance(1.0, 3.0, walls_of(stage, region=(0.6, 1, 5, 5))) == pytest.approx(0.4)
    assert survey_of(stage).bare == ["/World/poster"]


def random_shapes(stage, rng):
    """Yields each sheared or mirrored shape's true surface points, after adding it alone."""
    around = rng.normal(size=(400, 3))
    around /= np.linalg.norm(around, axis=1, keepdims=True)
    rim = around * [0, 1, 1] / np.linalg.norm(around[:, 1:], axis=1, keepdims=True)
    end, along = np.sign(around) * [1, 0, 0], rng.random((400, 1))
    surfaces = {
        "Cube": around / np.abs(around).max(1, keepdims=True),
        "Sphere": around,
        "Cylinder": rim + end,
        "Capsule": (around + end) / 2,
        "Cone": along * (rim - [1, 0, 0]) + (1 - along) * [1, 0, 0],
        "Mesh": around / np.abs(around).max(1, keepdims=True),
    }
    for name, points in surfaces.items():
        for stretch in (np.eye(3), np.diag([2, 1, -1]), np.eye(3) + rng.normal(0, 0.3, (3, 3))):
            stage.RemovePrim("/World/shape")
            prim = stage.DefinePrim("/World/shape", name)
            if name == "Mesh":
                stages.mesh(stage, "/World/shape", [((-1, -1, -1), (1, 1, 1))])
            elif prim.HasAttribute("axis"):
                prim.GetAttribute("axis").Set("X")
            UsdPhysics.CollisionAPI.Apply(prim)
            matrix = np.eye(4)
            matrix[:3, :3] = 0.15 * stretch @ Rotation.random(random_state=rng).as_matrix()
            matrix[3, :3] = 0.3, 0.1, 0.4
            UsdGeom.Xformable(prim).MakeMatrixXform().Set(Gf.Matrix4d(matrix.tolist()))
            yield name, points @ matrix[:3, :3] + matrix[3, :3]


def test_every_shape_is_covered_for_the_arm_and_for_the_base(tmp_path, rng):
    stage, site = (
        stages.empty(tmp_path / "site.usda", "Y", 0.01),
        BaseSiteCfg(step=0.3, height=0.45),
    )
    kinds = []
    for name, points in random_shapes(stage, rng):
        (collider,) = survey_of(stage).colliders
        solids = enclose(collider)
        kinds.append(solids[0].shape)
        assert np.min([solid.distance(points) for solid in solids], axis=0).max() < 1e-5, name
        assert max(max(solid.size) for solid in solids) < 2 * np.ptp(points, axis=0).max(), name
        sliced = points[(points[:, 2] > site.step) & (points[:, 2] < site.height)]
        assert shapely.contains_xy(footprint([collider], site), *sliced[:, :2].T).all(), name
    assert kinds[3:9] == ["sphere", "box", "box", "cylinder", "cylinder", "box"]


def test_a_ground_plane_is_floor_for_the_base_and_a_solid_for_the_arm(tmp_path):
    stage = stages.empty(tmp_path / "site.usda")
    UsdPhysics.CollisionAPI.Apply(UsdGeom.Plane.Define(stage, "/World/ground").GetPrim())
    assert len(walls_of(stage)) == 0
    (solid,) = enclose(survey_of(stage).colliders[0])
    assert solid.distance(np.array([1.1, 0, 0.1])) == pytest.approx(0.1, abs=1e-3)


@any_frame
def test_the_stage_key_runs_headless(cli, up, unit):
    stages.warehouse("site.usda", up, unit)
    Path("trip.toml").write_text(TRIP)
    status, out, error = cli("run", "trip.toml", "--planner", "cv", "--json")
    assert status == 0
    assert json.loads(out)["path_m"] > 9, "by the doorway; straight would be 7.6 m"
    assert "No collider, so not avoided (1): /World/poster" in error
    assert json.loads(cli("run", "trip.toml", "--planner=blind", "--set=timeout_s=5", "--json")[1])[
        "contacts"
    ]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stage=absent.usda", "absent.usda: no such file"),
        ("stage=trip.toml", "cannot be opened as USD"),
        ("stage=broken.usda", "a part is missing"),
        ("stage=layered.usda", "a part is missing"),
        ("stage=instanced.usda", "a part is missing"),
        ("stage=bare.usda", "has no colliders"),
        ("site.ignore=['/World/absent']", "the stage has no prim '/World/absent'"),
        ("robot.goal=[2, 6]", "robot.goal: [2.0, 6.0] is inside an obstacle"),
        ("site.region=[0, 0, 5, 5]", "outside site.region"),
        ("site.robot=/World/dock", "holds no rigid body"),
        ("site.drive=differential", "only your own base"),
        ("site={robot='/World/cart', drive='differential'}", "robot.radius: must be at least 0.43"),
    ],
)
def test_bad_stages_are_refused_in_one_line(cli, override, message):
    stages.add_cart(stages.warehouse("site.usda"), (4, 4, 0.1))
    stages.empty("bare.usda").Save()
    Path("broken.usda").write_text('#usda 1.0\ndef "Rack" (payload = @absent.usda@) {}\n')
    Path("layered.usda").write_text("#usda 1.0\n(subLayers = [@absent.usda@, @site.usda@])\n")
    Path("instanced.usda").write_text(
        '#usda 1.0\ndef "Aisle" (instanceable = true; references = @aisle.usda@</Aisle>) {}\n'
    )
    Path("aisle.usda").write_text(
        '#usda 1.0\ndef "Aisle" {\ndef "Rack" (references = @absent.usda@) {}\n}\n'
    )
    Path("trip.toml").write_text(TRIP)
    status, out, error = cli("run", "trip.toml", "--planner", "cv", "--set", override)
    assert (status, out) == (2, "")
    assert message in error.splitlines()[-1]


def test_a_stages_obstacles_cannot_be_skipped_by_accident(tmp_path):
    (tmp_path / "trip.toml").write_text(TRIP)
    with pytest.raises(InputError, match="obstacles have not been read"):
        load_scenario(tmp_path / "trip.toml").layout(0)


def test_a_warehouse_from_preview_to_bench(user, kit, cli):
    stage = stages.warehouse("site.usda", "Y", unit := 0.01)
    stages.mesh(part := stages.empty("part.usda"), "/World/rack", [((1, 1, 0), (1.5, 1.5, 1))])
    part.Save()
    stage.DefinePrim("/World/later").GetPayloads().AddPayload("part.usda", "/World")
    stage.Save()
    kit.context.open("site.usda").Unload("/World/later")
    kit.context.save()
    original = Path("site.usda").read_bytes()

    kit.context.selected = ["/World/dock"]
    user.window.beside("Goal")[1].clicked_fn()
    user.enter({"Start": "2, 3", "Set-up file": "sets/mine.toml", "Crowd size": 1})
    user.click("Preview")
    assert "No collider, so not avoided (1): /World/poster" in user.window.text
    assert "Payload not loaded, so not avoided (1): /World/later" in user.window.text
    corner = world_matrix(user.stage.GetPrimAtPath("/World")).Transform(Gf.Vec3d(12, 8, 1))
    drawn = np.array([start for start, *_ in kit.draw.lines])
    assert np.linalg.norm(drawn - corner, axis=1).min() * unit < 0.05
    user.click("Save set-up")
    user.click("Save set-up")
    assert "already exists" in user.window.text
    assert not kit.context.has_pending_edit()

    user.enter({"Planner (crowd)": "cv"})
    user.click("Load")
    dock = world_matrix(user.stage.GetPrimAtPath("/World/dock")).ExtractTranslation()
    assert list(dock) == pytest.approx([10, 1.5, 0], abs=1e-4)
    assert kit.draw.lines == []
    user.run()
    assert "Ended with success" in user.window.text
    user.save()
    used = load_beside_run(user.saved).settings
    stored = load_scenario("sets/mine.toml").settings
    assert len(used.walls) > len(stored.walls), "Load reads the payload too"
    assert not stage.GetRootLayer().dirty
    assert Path("site.usda").read_bytes() == original

    Path("site.usda").unlink()
    status, out, _ = cli(
        "bench", "sets/mine.toml", "--planners=cv", "--seeds=0:1", "--out=b", "--json"
    )
    assert (status, json.loads(out)["episodes"][0]["outcome"]) == (0, "success")


def test_a_set_up_needs_a_saved_stage_and_numbers(user):
    user.click("Save set-up")
    assert "Save your stage first" in user.window.text
    user.enter({"Start": "here"})
    user.click("Preview")
    assert "Start: expected a prim's path, or 2 numbers in metres, got 'here'" in user.window.text


def test_an_arm_works_in_a_one_mesh_shelf(user, kit):
    stages.workbench("site.usda", "Y", 0.01)
    kit.context.open("site.usda")
    user.enter({"Robot": "A Panda", "Start": "/World/mount", "Object": "/World/ball"})
    user.enter({"Goal": "2.2 1.62 1.045", "Set-up file": "arm.toml"})
    user.click("Save set-up")
    layout = surveyed(load_scenario("arm.toml")).layout(0)
    assert layout.target == pytest.approx([0.62, 0, 0.245], abs=1e-3)
    assert layout.place == pytest.approx([0.62, -0.2, 0.245], abs=1e-3)
    assert {solid.name for solid in layout.solids} == {"plate", "/World/bench", "/World/shelf"}
    assert len(layout.solids) <= 6
    user.load("arm.toml", "tube-mppi")
    user.run()
    assert "Ended with success" in user.window.text


@pytest.mark.parametrize(
    ("version", "drive", "lead", "frame"),
    [
        ("5.1.0", "holonomic", 0, stages.FRAMES[0]),
        ("6.0.1", "differential", 0, stages.FRAMES[1]),
        ("6.0.1", "differential", 0.2, stages.FRAMES[1]),
    ],
)
def test_the_users_own_base_is_driven(user, kit, drive, lead, frame):
    stages.add_cart(stages.warehouse("site.usda", *frame), yaw=2.0)
    kit.context.open("site.usda")
    user.enter({"Robot": f"Your base, {drive}", "Start": "/World/cart", "Goal": "/World/dock"})
    user.enter({"Set-up file": "cart.toml", "Crowd size": 0})
    user.click("Save set-up")
    if lead:  # As set-ups were stored before the planners could turn.
        keys = tomllib.loads(Path("cart.toml").read_text())
        keys["site"] |= {"drive": keys["robot"].pop("drive"), "lead": lead}
        keys["robot"]["radius"] += lead
        keys["robot"]["start"] = [2 + lead * math.cos(2), 3 + lead * math.sin(2)]
        Path("cart.toml").write_text(tomli_w.dumps(keys))
    user.load("cart.toml")
    samples = []

    def sample(*_):
        cart = kit.manager.engine[1].body("/World/cart")
        samples.append([*cart.xpos[:2], *cart.xmat.reshape(3, 3)[:2, 0]])

    watching = kit.bus.subscribe("update", sample)
    user.run(until=60)
    del watching
    result, trace = user.save()
    assert result["outcome"] == "success"
    centres, headings = np.hsplit(np.array(samples), 2)
    assert trace["robot"][0] == pytest.approx(
        [2 + lead * np.cos(2), 3 + lead * np.sin(2)], abs=0.01
    )
    assert trace["robot"][-1] == pytest.approx(centres[-1] + lead * headings[-1], abs=0.02)
    moves, middles = np.diff(centres, axis=0), (headings[1:] + headings[:-1]) / 2
    sideways = np.abs(moves[:, 0] * middles[:, 1] - moves[:, 1] * middles[:, 0]).sum()
    assert (sideways < 0.02 * result["path_m"]) == (drive == "differential")
