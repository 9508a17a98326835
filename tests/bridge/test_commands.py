"""`franka-bridge`, as a user calls it."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import MagicMock

import franky
import imageio_ffmpeg
import numpy as np
import pytest

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.results import load_run
from foresight_isaac.geometry import panda
from franka_bridge import arm
from franka_bridge.faults import Fault
from franka_bridge.log import TICKS, Journal, choose_folder, read_log
from franka_bridge.summary import timing
from tests.bridge.doubles import eventually

ROOT = Path(__file__).resolve().parents[2]
LOOPBACK = "127.{}.{}.{}".format(*(os.getpid() + (128 << 16)).to_bytes(3))
"""An address that only this test process listens on."""


def test_the_tomato_is_carried_through_franky_and_the_log_replays(bridge):
    status, out, _ = bridge("run", "shelf", "--simulated", "--seed", 3, "--json")
    printed = json.loads(out)
    assert (status, printed["outcome"], printed["contacts"]) == (0, "success", 0)
    assert printed["place_error_m"] < 0.01  # Of the free body in MuJoCo.
    assert 0.2 < printed["top_link_speed"] <= 0.25

    folder = Path(printed.pop("log"))
    result, trace = load_run(folder)
    assert result == printed
    assert trace["robot"].shape == (len(trace["t"]), 8)
    assert trace["requested"].shape == trace["command"].shape
    carried = trace["force"][np.char.startswith(trace["note"], "carry"), 2]
    assert np.median(carried) == pytest.approx(0.1 * 9.81, rel=0.1)

    # What a crash leaves: no result, and a last line cut short.
    lines = (folder / TICKS).read_text().splitlines(keepends=True)
    (folder / TICKS).write_text("".join(lines[:30]) + lines[30][:50])
    for name in ("result.json", "trace.npz"):
        (folder / name).unlink()
    assert bridge("replay", folder, "--video", "run.gif")[0] == 0
    frames = imageio_ffmpeg.read_frames("run.gif")
    next(frames)
    assert len(set(frames)) > 3


CRASH = """
import os, sys, time
from pathlib import Path
from foresight_isaac.scenario.loading import load_scenario
from franka_bridge.log import Journal
import franka_bridge.runner
assert not {"mujoco", "pxr", "franky_sim"} & sys.modules.keys(), "not needed to drive an arm"
journal = Journal(Path(sys.argv[1]), load_scenario("shelf").layout(0), {})
for tick in range(100):
    journal.add({"t": tick})
time.sleep(60)
"""


def test_the_log_reaches_the_disk_without_being_closed(tmp_path, layout):
    child, ticks = (
        subprocess.Popen([sys.executable, "-c", CRASH, tmp_path], cwd=ROOT),
        tmp_path / TICKS,
    )
    try:
        while child.poll() is None and not (ticks.exists() and b"99" in ticks.read_bytes()):
            threading.Event().wait(0.05)
    finally:
        child.kill()
    assert child.wait() == -signal.SIGKILL
    _, logged, rows = read_log(tmp_path)
    assert len(rows) == 100
    assert (logged.solids, logged.scenario) == (layout.solids, layout.scenario)


def test_a_disk_that_refuses_the_log_is_a_fault(tmp_path, layout, monkeypatch):
    journal = Journal(tmp_path, layout, {})
    monkeypatch.setattr(os, "fsync", MagicMock(side_effect=OSError(28, "No space left on device")))
    eventually(lambda: not journal._thread.is_alive())
    with pytest.raises(Fault, match="No space"):
        journal.add({})
    journal.close()


def test_each_run_gets_a_fresh_folder(tmp_path):
    first = choose_folder(None, tmp_path, "shelf")
    first.mkdir()
    (first / "notes").touch()
    assert not choose_folder(None, tmp_path, "shelf").exists()
    with pytest.raises(InputError, match="not empty"):
        choose_folder(first, tmp_path, "shelf")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run shelf", "--robot --simulated is required"),
        ("run shelf --simulated --robot HOST", "not allowed with"),
        ("run shelf --robot HOST --seed 1", "--seed is for --simulated"),
        ("run shelf --robot HOST --nobody-will-reach-in", "confirmed at a terminal"),
        ("run corridor --simulated", "runs shelf scenarios"),
        ("run shelf --simulated --set robot.max_link_speed=0.5", "at most 0.25"),
        ("run shelf --simulated --set robot.rate_hz=100", "runs at 50"),
        ("run shelf --simulated --set guard.enabled=false", "without the guard"),
        ("run shelf --simulated --workspace 1 1 1 0 0 0", "must be below"),
        ("run shelf --simulated --workspace nan 0 0 1 1 1", "--workspace"),
        ("run shelf --simulated --video run.avi", "video format"),
        ("replay nowhere --video run.mp4", "No such file"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(bridge, tmp_path, arguments, words):
    status, out, error = bridge(*arguments.replace("HOST", LOOPBACK).split())
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert words in error
    assert not any(tmp_path.iterdir())


def test_a_missing_extra_is_named(bridge, monkeypatch):
    monkeypatch.setitem(sys.modules, "franky_sim", None)
    status, _, error = bridge("run", "shelf", "--simulated")
    assert status == 2
    assert "foresight-isaac[simulated]" in error


def test_a_real_arm_is_refused_with_the_other_models_franky(bridge, monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda _: True)
    status, _, error = bridge("run", "shelf", "--robot", LOOPBACK)
    assert status == 2
    assert "by-robot-server-version/5/" in error


def test_a_version_mismatch_becomes_the_line_that_installs_the_right_build():
    def old_panda():
        with server.accept()[0] as client:
            command, number, _ = struct.unpack("<III", client.recv(16)[:12])
            client.sendall(struct.pack("<IIIBH", command, number, 15, 1, 4))
            client.recv(1)

    with socket.create_server((LOOPBACK, 1337)) as server:
        threading.Thread(target=old_panda, daemon=True).start()
        wanted = r"pip install .*by-robot-server-version/4/"
        with pytest.raises(InputError, match=wanted), arm.read_only(LOOPBACK):
            pass


def test_a_robot_that_does_not_answer_gets_advice():
    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        deaf.bind((LOOPBACK, 1337))
        with pytest.raises(Fault, match="activate FCI"), arm.read_only(LOOPBACK):
            pass


@pytest.mark.parametrize(("model", "other"), [("panda", "fr3"), ("fr3", "panda")])
def test_frankys_swapped_limits_are_never_exceeded(monkeypatch, model, other):
    monkeypatch.setattr(franky, "Robot", lambda *_, **__: robot)
    robot, ours, theirs = MagicMock(), panda.LIMITS[model], panda.LIMITS[other]
    handles = robot.joint_velocity_limit, robot.joint_acceleration_limit, robot.joint_jerk_limit
    for handle, ceiling in zip(handles, theirs[2:], strict=True):
        handle.max = ceiling
    arm.FrankyArm(LOOPBACK, model, realtime=True)
    for handle, true in zip(handles, ours[2:], strict=True):
        assert (handle.set.call_args.args[0] <= np.minimum(true, handle.max)).all()
    robot.set_collision_behavior.assert_called_once_with(arm.REFLEX_TORQUES, arm.REFLEX_WRENCH)
    robot.move.assert_not_called()


def test_only_frankys_thread_gets_the_priority_that_libfranka_asks_for(monkeypatch):
    robot, policies = MagicMock(is_in_control=False), []
    for limit in ("velocity", "acceleration", "jerk"):
        getattr(robot, f"joint_{limit}_limit").max = np.inf
    robot.move.side_effect = lambda *_, **__: policies.append(os.sched_getscheduler(0))
    robot.state.time.to_msec.side_effect = range(9)

    def connect(*_, **__):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # Anyone may set this one.
        return robot

    monkeypatch.setattr(franky, "Robot", connect)
    before = os.sched_getscheduler(0)
    arm.FrankyArm(LOOPBACK, "panda", realtime=True).send(np.zeros(7))
    assert (policies, os.sched_getscheduler(0)) == ([os.SCHED_BATCH], before)


@pytest.mark.parametrize(
    ("slow_ms", "slow_ticks", "holds"), [(25, 5, True), (25, 6, False), (12, 20, False)]
)
def test_what_holding_50_hz_means(slow_ms, slow_ticks, holds):
    rows = [{"tick_ms": slow_ms if tick < slow_ticks else 5} for tick in range(1000)]
    assert timing(rows)["holds"] == holds


def test_doctor_says_what_is_missing(bridge, monkeypatch, tmp_path):
    monkeypatch.setattr("franka_bridge.cli.doctor.REALTIME_FLAG", tmp_path / "absent")
    status, out, _ = bridge("doctor", "--json", "--ticks", 20)
    checks = {check["name"]: check for check in json.loads(out)["checks"]}
    assert status == 1
    assert "PREEMPT_RT" in checks["real-time kernel"]["detail"]
    assert not checks["franky"]["ok"]
    assert "by-robot-server-version/5/" in checks["franky"]["detail"]
    assert "99% of" in checks["50 Hz"]["detail"]
