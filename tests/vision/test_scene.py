import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.loading import load_scenario
from franka_bridge.calibration import Calibrated, commands, load_calibrated, recheck, records
from franka_bridge.calibration.captures import open_capture
from franka_bridge.calibration.declared import declared_fingerprint, declared_solids
from franka_bridge.calibration.fitting import fit_bodies
from franka_bridge.calibration.poses import displaced, from_vector, transform
from franka_bridge.calibration.rays import ranges_to
from franka_bridge.calibration.scene import calibrate_scene, objection
from tests.vision import depth_rig as rig
from tests.vision.depth_rig import HAND_EYE, ROBOT, SHELF_VIEWS
from tests.vision.recordings import shelf_bin_bodies, shelf_bin_cloud

FOLDER, SHELF = Path("calibration"), load_scenario("shelf")
LAYOUT = SHELF.layout(30)
TRUE_SCENARIO = rig.misdeclared(LAYOUT, np.random.default_rng(0), metres=0, degrees=0)
PEN = Solid(shape="cylinder", size=(0.01, 0.01, 0.14), position=(0.56, 0.12, 0.21))


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene") / "capture"
    return rig.scene_capture(folder, rig.contents(LAYOUT), np.random.default_rng(30))


def problems(capture, scenario=TRUE_SCENARIO, hand_eye=HAND_EYE, skip=()):
    return " ".join(
        calibrate_scene(open_capture(capture, "scene", skip), scenario, hand_eye).problems
    )


def film(solids, joints, rng, name="now.db3"):
    return rig.record(Path(name), rig.sensed(rig.true_depth(solids, joints), rng))


def test_poses_are_recovered_from_30_mm_and_10_degrees_off(capture):
    declared = rig.misdeclared(LAYOUT, np.random.default_rng(31))
    outcome = calibrate_scene(open_capture(capture, "scene"), declared, HAND_EYE)
    metres, degrees = rig.pose_errors(outcome.record, LAYOUT)
    assert not outcome.problems
    assert metres < 0.003
    assert degrees < 1


def test_a_live_capture_gives_the_layout_that_a_run_uses(bridge, operator, wrist, rng):
    nudge = from_vector(np.array([0, 0, 0.03, 0.015, -0.03, 0]))
    table, *rest = declared_solids(SHELF.settings)
    target = transform(nudge, LAYOUT.target)
    truth = replace(LAYOUT, solids=(table, *(displaced(s, nudge) for s in rest)), target=target)
    poses = [rig.viewing_joints(*view) for view in SHELF_VIEWS]
    files = [film(rig.contents(truth), q, rng, f"{n}.db3") for n, q in enumerate(poses)]

    def guide():
        for wrist.recording, joints in zip(files, poses, strict=True):
            yield joints

    wrist.recording = files[0]
    operator(guide())
    records.save(FOLDER, HAND_EYE)
    status, out, _ = bridge("calibrate", "scene", "shelf", "--robot", "bench", "--json")
    assert (status, json.loads(out)["problems"]) == (0, [])
    measured = load_calibrated(FOLDER, SHELF, ROBOT, simulated=False)
    assert rig.pose_errors(measured.layout, truth)[0] < 0.003
    place = transform(nudge, np.array(SHELF.settings.place.position))
    assert measured.layout.place == pytest.approx(place, abs=0.001)
    assert HAND_EYE.error_m < measured.margin_m < HAND_EYE.error_m + 0.002
    assert json.loads(json.dumps(measured.record))["scene"]["robot_id"] == ROBOT


def test_a_pen_and_a_missing_box_are_refused(tmp_path, rng):
    solids = [*(s for s in rig.contents(LAYOUT) if s.name != "right box"), PEN]
    found = problems(rig.scene_capture(tmp_path / "capture", solids, rng, SHELF_VIEWS[:3]))
    assert "not in the scenario, at [0.56, 0.12" in found
    assert "'right box' was not found" in found


def test_what_no_view_shows_is_refused(capture):
    found = problems(capture, skip=[1, 2, 3, 6, 7])
    assert "too few" in found
    found = problems(capture, skip=[7])
    assert "'upper board' was not found" in found
    assert "where the object is to be put down" in found


def test_one_face_does_not_fix_a_box(tmp_path, rng):
    head_on = [([0.3, y, 0.2], [0.6, y, 0.2]) for y in (-0.01, 0, 0.01)]
    solids = [*declared_solids(SHELF.settings), rig.contents(LAYOUT)[-1]]
    capture = rig.scene_capture(tmp_path / "capture", solids, rng, head_on)
    assert "of 'front box'; look at more of its sides" in problems(capture, SHELF.settings)


def test_a_wrong_hand_eye_shows_against_the_known_surfaces(capture):
    slipped = rig.HAND_FROM_CAMERA @ from_vector(np.array([0, 0.03, 0, 0, 0, 0.01]))
    found = problems(capture, hand_eye=replace(HAND_EYE, hand_from_camera=slipped))
    assert "from its declared height" in found
    with pytest.raises(InputError, match="no mount is there"):
        problems(capture, hand_eye=replace(HAND_EYE, hand_from_camera=np.linalg.inv(slipped)))
    with pytest.raises(InputError, match="RealSense '9'"):
        problems(capture, hand_eye=replace(HAND_EYE, serial="9"))


def test_a_box_of_another_size_than_declared_is_refused(capture):
    cup, box, *rest = TRUE_SCENARIO.obstacles
    oversized = replace(box, size=np.add(box.size, [0, 0.03, 0]))
    assert "'left box'" in problems(
        capture, replace(TRUE_SCENARIO, obstacles=(cup, oversized, *rest))
    )


def test_real_depth_fits_its_surfaces_but_is_too_poor_to_accept(shared_data):
    fits = fit_bodies(shelf_bin_bodies(), shelf_bin_cloud(shared_data))
    assert all(fit.counts.min() > 500 and fit.rms_m < 0.006 for fit in fits)
    assert any(map(objection, fits))


def test_each_run_checks_the_scene_again(bridge, wrist, rng):
    records.save(FOLDER, HAND_EYE)
    calibrated, (*solids, tomato) = Calibrated(LAYOUT, 0.005, {}), rig.contents(LAYOUT)

    def look(solids, view=SHELF_VIEWS[0]):
        joints = rig.viewing_joints(*view)
        wrist.recording = film(solids, joints, rng, f"{rng.integers(1e9)}.db3")
        recheck(calibrated, FOLDER, joints)

    def shifted(solid, *shift):
        return displaced(solid, from_vector(np.array([0, 0, 0, *shift])))

    look([shifted(solid, 0.002, 0.002, 0.001) for solid in (*solids, tomato)])
    for changed, complaint in [
        ([*solids, shifted(tomato, 0, 0.012, 0)], "'tomato': moved"),
        (solids, "'tomato': moved"),
        ([*solids[:-1], shifted(solids[-1], 0.012, 0, 0), tomato], "'front box': moved"),
        ([*solids[:-1], shifted(solids[-1], 0, 0.02, 0), tomato], "moved|not in the scenario"),
        ([*solids, tomato, PEN], "not in the scenario"),
    ]:
        with pytest.raises(InputError, match=complaint):
            look(changed)
    with pytest.raises(InputError, match=r"cannot see .*'tomato'"):
        look([*solids, tomato], ([0.3, 0, 0.5], [0.31, 0, 0]))
    with pytest.raises(InputError, match="cannot see"):
        look([])


def test_a_calibration_is_bound_to_its_robot_hand_eye_and_scene(bridge):
    scene = records.Scene(
        robot_id=ROBOT,
        simulated=False,
        error_m=0.001,
        hand_eye=HAND_EYE.fingerprint,
        declared=declared_fingerprint(SHELF.settings),
        solids=declared_solids(SHELF.settings),
        target=LAYOUT.target,
    )

    def refusal(scenario=SHELF, robot=ROBOT):
        with pytest.raises(InputError) as raised:
            load_calibrated(FOLDER, scenario, robot, simulated=False)
        return str(raised.value)

    assert "run `franka-bridge calibrate hand-eye`" in refusal()
    records.save(FOLDER, HAND_EYE)
    records.save(FOLDER, scene)
    elsewhere = load_scenario("shelf", {"place.position[1]": 0.1})
    assert load_calibrated(FOLDER, elsewhere, ROBOT, False).layout.place[1] == pytest.approx(0.1)
    assert [ok for _, ok, _ in commands.checks(FOLDER)[1:]] == [True, True, False]
    assert "belongs to robot" in refusal(robot="fr3@bench")
    assert "other solids" in refusal(load_scenario("shelf", {"obstacles[1].size[0]": 0.07}))
    records.save(FOLDER, replace(scene, simulated=True))
    assert "made in simulation" in refusal()
    assert load_calibrated(FOLDER, SHELF, "any", simulated=True).margin_m == pytest.approx(0.003)
    records.save(FOLDER, scene)
    records.save(FOLDER, replace(HAND_EYE, error_m=0.001))
    assert "another hand-eye" in refusal()
    assert [ok for _, ok, _ in commands.checks(FOLDER)[1:]] == [True, False, False]


@pytest.mark.parametrize("shape", ["box", "cylinder", "sphere"])
def test_rays_end_where_the_signed_distance_first_vanishes(shape, rng):
    solid = Solid(shape=shape, size=(0.4, 0.4, 0.4), position=(1, 0.1, 0), rpy=(0.4, 0.7, 0.2))
    directions = rng.normal([1, 0, 0], 0.25, (300, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    steps = np.linspace(0, 2, 2001)
    inside = solid.distance(steps[:, None, None] * directions) < 0
    marched = np.where(inside.any(0), steps[inside.argmax(0)], np.inf)
    assert ranges_to([solid], np.zeros(3), directions)[0] == pytest.approx(marched, abs=0.0011)
    assert 30 < np.isfinite(marched).sum() < 270
