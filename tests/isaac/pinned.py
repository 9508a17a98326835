"""Tests for an environment pinned as Kit's is. scripts/test-kit makes those, and runs this."""

import importlib.metadata
import os
import sys

import pytest


@pytest.fixture
def version():
    return os.environ["KIT_VERSION"]


def test_the_installer_left_kits_packages_alone():
    pins = dict(pin.split("==") for pin in os.environ["KIT_PINS"].split())
    assert {name: importlib.metadata.version(name) for name in pins} == pins


def test_the_extension_starts_and_a_crowd_episode_succeeds(kit):
    from tests.isaac.user import User

    assert "numba" not in sys.modules, "the extension must import it, beside Kit's coverage"
    user = User(kit)
    assert importlib.import_module("coverage").__version__ == "7.4.4"
    user.load()

    from numba.core import event

    # Whatever compiles or loads from the cache now would freeze the window.
    with event.install_recorder("numba:compiler_lock") as compiling:
        user.run()
    assert "Ended with success" in user.window.text
    assert compiling.buffer == []


def test_the_arm_does_its_task_without_a_learned_prior(kit):
    from foresight_isaac.control.arm.pick_place import PickAndPlace
    from foresight_isaac.scenario.loading import load_scenario
    from foresight_isaac.sim.headless import run_episode

    scenario = load_scenario("shelf", {"planner_timeout_s": 3600})  # Its first step compiles.
    result = run_episode(scenario, PickAndPlace(scenario.settings, prior=None), sim="isaac").result
    assert result.outcome == "success", result.message


def test_the_arm_plays_in_the_window(user):
    from numba.core import event

    user.load("shelf", "tube-mppi")
    with event.install_recorder("numba:compiler_lock") as compiling:
        user.run(until=0.5)
    assert user.window.value("Outcome") == "running, contacts: 0"
    assert compiling.buffer == []


def test_the_doctor_passes(isaac, version):
    status, out, _ = isaac("doctor", "--isaac")
    assert status == 0, out
    assert version in out
    for name in ("corridor", "shelf"):
        assert f"ok  {name}: load, play, stop, reload" in out
    assert out.count("success in isaac") == 2
