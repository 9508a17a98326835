"""`--sim isaac` and `doctor --isaac`, through python.sh and the double's `SimulationApp`."""

import json

import numpy as np
import pytest

from foresight_isaac.cli import doctor
from foresight_isaac.core.results import load_run
from foresight_isaac.sim.headless import run_episode
from tests.isaac.conftest import either_version
from tests.isaac.double import physics

SHORT = "--set", "robot.goal=[4, 2.25]"


@either_version
def test_bench_prints_only_json_although_kit_ends_the_process(isaac, tmp_path):
    arguments = "corridor", "--planners=cv", "--seeds=0:2", *SHORT, "--out=out", "--json"
    status, out, error = isaac("bench", *arguments, "--sim=isaac")
    assert status == 0
    assert "Shutting Down []" in error
    assert json.loads(out) == json.loads((tmp_path / "out" / "bench.json").read_text())
    assert [episode["outcome"] for episode in json.loads(out)["episodes"]] == ["success"] * 2


@pytest.mark.parametrize(
    ("option", "status", "outcome"),
    [("--set=timeout_s=0.5", 1, "timeout"), ("--planner=tests.isaac.planners:Breaks", 3, "error")],
)
def test_a_failed_run_keeps_its_status_and_its_files(isaac, tmp_path, option, status, outcome):
    done = isaac("run", "corridor", "--planner=cv", option, "--sim=isaac", "--out=out", "--json")
    assert (done[0], json.loads(done[1])["outcome"]) == (status, outcome)
    assert load_run(tmp_path / "out")[0]["outcome"] == outcome


def test_bad_input_exits_with_two(isaac, cli):
    status, out, error = isaac("run", "corridr", "--sim=isaac")
    assert (status, out) == (2, "")
    assert "did you mean 'corridor'" in error
    status, _, error = cli("run", "corridor", "--sim=isaac")
    assert (status, error.count("\n")) == (2, 1)
    assert "this Python has no Isaac Sim" in error


@either_version
def test_the_arm_moves_as_in_mujoco(kit):
    runs = [
        run_episode("shelf", "blind", overrides={"timeout_s": 0.5}, sim=sim).trace["robot"]
        for sim in ("isaac", "mujoco")
    ]
    assert np.ptp(runs[0], axis=0).max() > 0.05
    assert runs[0] == pytest.approx(runs[1], abs=2e-3)
    assert kit.manager._callbacks == {}


def test_the_doctor_notices_a_base_that_does_not_move(kit, monkeypatch):
    monkeypatch.setattr(physics.RigidPrim, "set_velocities", lambda *_: None)
    name = "corridor: load, play, stop, reload"
    found = doctor._outcome(name, dict(doctor._checks("isaac"))[name])
    assert not found["passed"]
    assert "strays" in found["detail"]
