"""Real franky against franky-sim, in lockstep, so that every time below is simulated time."""

import os
import signal
import socket
from dataclasses import replace
from pathlib import Path

import franky
import numpy as np
import pytest

from foresight_isaac.control.arm.limiter import EXPIRY_S
from foresight_isaac.geometry import panda
from franka_bridge.arm import RAMP_ACCEL
from franka_bridge.clock import TICK_S
from franka_bridge.faults import Fault
from franka_bridge.runner import connect
from franka_bridge.signals import Signals
from franka_bridge.simulated.process import Simulator
from tests.bridge.doubles import Cameras, Fixed, make_loop, tick_for


@pytest.fixture(scope="module")
def cell(layout):
    with (
        Simulator(layout, lockstep=True) as simulator,
        connect(simulator.host, layout, simulator, realtime=False) as rig,
    ):
        yield simulator, rig


class Swing:
    """The arm at the supervisor's top joint speed, which takes the longest to stop from."""

    def __init__(self, cell, layout, signals):
        self.simulator, rig = cell
        self.cameras, self.arm = Cameras(self.simulator), rig.arm
        back = -np.sign(rig.arm.read().joints[6] - layout.start[6] + 1e-9)
        self.controller = Fixed(back * np.array([0.1, 0, 0, 0, 0, 0, 1]))
        rig = replace(rig, vision=self.cameras)
        self.loop, self.rows = make_loop(rig, layout, self.controller, signals)
        self.loop.start()
        tick_for(self.loop, 0.3)
        assert abs(self.loop.state.speeds[6]) > 0.95

    def wait(self, seconds):
        self.simulator.sleep_until(self.simulator.now() + seconds)

    def ask(self, **changes):
        self.controller.command = replace(self.controller.command, **changes)

    def truth(self):
        return self.simulator.call("plant.truth")


@pytest.fixture
def swing(cell, layout):
    with Signals() as signals:
        swing = Swing(cell, layout, signals)
        yield swing
        swing.loop.halt()
        swing.wait(0.25)


def reading(**fields):
    def inject(swing, patch):
        patch.setattr(swing.arm, "read", lambda read=swing.arm.read: read()._replace(**fields))

    return inject


def freeze_readings(swing, patch):
    patch.setattr(swing.arm, "read", lambda state=swing.loop.state: state)


def refuse_log(swing, patch):
    def refuse(row):
        raise Fault("log", "No space left on device")

    patch.setattr(swing.loop, "_log", refuse)


def sending(number):
    return lambda swing, patch: os.kill(os.getpid(), number)


# The fault's kind, the deadline in docs/franka.md, and how it is caused.
FAULTS = {
    "late ticks": (
        "late",
        TICK_S + 3 * 0.021,
        lambda s, p: p.setattr(s.controller, "on_step", lambda: s.wait(0.021)),
    ),
    "frozen state": ("frozen", 0.06, freeze_readings),
    "pulled cable": ("frozen", 0.06, lambda s, p: s.simulator.call("arm.unplug")),
    "NaN command": ("nan", 0.02, lambda s, p: s.ask(velocity=np.full(7, np.nan))),
    "NaN state": ("nan", 0.02, reading(joints=np.full(7, np.nan))),
    "runaway": ("speed", 0.02, reading(speeds=np.ones(7))),
    "old images": (
        "camera",
        0.17,
        lambda s, p: p.setattr(s.cameras, "stuck_at", s.simulator.now()),
    ),
    "bumped webcam": (
        "camera",
        0.02,
        lambda s, p: p.setattr(s.cameras, "shown", {"fault": "moved"}),
    ),
    "dead tracker": ("tracker", 0.02, lambda s, p: p.setattr(s.cameras, "running", False)),
    "push": ("force", 0.04, lambda s, p: s.simulator.call("plant.push", [0, 20, 0])),
    "reflex": ("robot", 0.04, lambda s, p: s.simulator.call("arm.reflex", "cartesian_reflex")),
    "failed grasps": ("gripper", 0.02, lambda s, p: p.setattr(s.loop.rig.gripper, "_misses", 3)),
    "failed task": ("controller", 0.02, lambda s, p: s.ask(status="failed", note="dropped")),
    "crash": ("controller", 0.02, lambda s, p: p.setattr(s.controller, "on_step", lambda: 1 / 0)),
    "full disk": ("log", 0.02, refuse_log),
    "Ctrl-C": ("signal", 0.02, sending(signal.SIGINT)),
    "Ctrl-Z": ("signal", 0.02, sending(signal.SIGTSTP)),
    "SIGHUP": ("signal", 0.02, sending(signal.SIGHUP)),
    "SIGTERM": ("signal", 0.02, sending(signal.SIGTERM)),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_in_motion_stops_the_arm_and_latches(swing, name):
    (kind, deadline, inject), loop, simulator = FAULTS[name], swing.loop, swing.simulator
    with pytest.MonkeyPatch.context() as patch:
        began = simulator.now()
        inject(swing, patch)
        while loop.fault is None and simulator.now() < began + 1:
            loop.tick()
        detected = simulator.now()
        swing.wait(0.3)
    assert loop.fault.kind == kind

    # With the cause gone and the controller still asking, neither time nor clearing moves it.
    simulator.call("arm.unplug", False)
    stopped = swing.truth()
    simulator.call("plant.push", [0, 0, 0])
    tick_for(loop, 0.1)
    with pytest.raises(Fault):
        loop.start()
    loop.clear()
    tick_for(loop, 0.1)

    print(
        f"{name}: found in {detected - began:.3f} s, at rest {stopped['moved'] - detected:.3f} s on"
    )
    assert detected - began <= deadline + 0.002  # A stalled loop lets a step slip by.
    assert stopped["moved"] - detected <= 0.25
    # A joint springs back by a few milliradians when the push ends.
    assert np.abs(swing.truth()["joints"] - stopped["joints"]).max() < (
        3e-3 if name == "push" else 3e-4
    )


def test_a_fault_cannot_be_cleared_while_its_cause_remains(swing):
    swing.cameras.running = False
    swing.loop.tick()
    with pytest.raises(Fault, match="tracker"):
        swing.loop.clear()
    assert swing.loop.fault.kind == "tracker"


def test_a_command_expires_when_the_loop_hangs(swing):
    sent, speed = swing.simulator.now(), abs(swing.rows[-1]["command"][6])
    swing.wait(0.05)
    assert abs(swing.arm.read().commanded[6]) == pytest.approx(speed, abs=0.01)
    swing.wait(0.3)
    assert swing.truth()["moved"] - sent < EXPIRY_S + speed / RAMP_ACCEL + TICK_S


def test_a_command_expires_even_before_its_speed_is_reached(cell):
    simulator, rig = cell
    rig.arm.send(np.array([0, 0, 0, 0, 0, 0, 1.0]))
    peak = 0.0
    for _ in range(25):
        simulator.sleep_until(simulator.now() + 0.01)
        peak = max(peak, rig.arm.read().commanded[6])
    assert 0.2 < peak < RAMP_ACCEL * (EXPIRY_S + 0.01)


def test_one_late_tick_brakes_and_is_no_fault(swing):
    swing.controller.on_step = lambda: swing.wait(0.025)
    swing.loop.tick()
    swing.controller.on_step = lambda: None
    assert swing.rows[-1]["late"]
    assert not swing.rows[-1]["command"].any()
    tick_for(swing.loop, 0.1)
    assert swing.loop.fault is None
    assert abs(swing.loop.state.speeds[6]) > 0.9


def test_streaming_is_one_smooth_motion_that_tracks_closely(swing):
    """Streamed position targets vibrate and lag, and a restarted motion stops dead."""
    start, first = swing.loop.state.joints, len(swing.rows) - 1
    for tick in range(40):
        swing.ask(velocity=swing.rows[first]["command"] * np.cos(tick * np.pi / 40))
        swing.loop.tick()
        assert swing.arm.robot.is_in_control
    rows = swing.rows[first:]
    asked = start + np.diff([row["t"] for row in rows]) @ [row["command"] for row in rows[:-1]]
    assert np.abs(swing.loop.state.joints - asked).max() < 0.03
    assert np.abs(np.diff([row["speeds"] for row in rows], axis=0)).max() < RAMP_ACCEL * TICK_S
    assert all(row["success_rate"] == 1 for row in rows)


@pytest.mark.parametrize("joint", [0, 1, 3])
def test_the_servo_does_not_overshoot_the_speed_limit_after_a_jolt(cell, layout, joint):
    controller = Fixed()
    loop, rows = make_loop(cell[1], layout, controller)
    loop.start()
    for direction in (5, -5):
        controller.command = replace(controller.command, velocity=direction * np.eye(7)[joint])
        tick_for(loop, 0.4)
    loop.halt()
    tick_for(loop, 0.2)
    assert 0.22 < max(loop.limiter.link_speed(r["robot"][:7], r["speeds"]) for r in rows) <= 0.25


def test_a_control_thread_that_dies_quietly_is_not_restarted(swing):
    swing.arm.robot.move(franky.JointVelocityMotion(np.full(7, 50.0)), asynchronous=True)
    tick_for(swing.loop, 0.4)
    assert swing.loop.fault.kind == "robot"
    assert not swing.arm.robot.is_in_control
    assert np.abs(swing.arm.read().speeds).max() < 0.02


def test_connecting_sets_the_limits(cell):
    robot, limits = cell[1].arm.robot, panda.LIMITS["panda"]
    assert robot.joint_velocity_limit.get() == pytest.approx(limits.speed)
    assert robot.joint_acceleration_limit.get() == pytest.approx(np.full(7, RAMP_ACCEL))
    assert robot.joint_jerk_limit.get() == pytest.approx(limits.jerk)


def test_a_grasp_of_nothing_is_a_miss_and_can_be_halted(cell):
    simulator, rig = cell

    def until(done):
        deadline = simulator.now() + 4
        while not done():
            assert simulator.now() < deadline
            simulator.sleep_until(simulator.now() + TICK_S)

    gripper = rig.gripper
    gripper.want(True)
    until(lambda: gripper.width < 0.075)
    gripper.want(None)
    until(lambda: gripper._doing is None)
    assert gripper.width > 0.04
    gripper.want(True)
    until(lambda: gripper.is_at(True))
    assert gripper.width < 0.005
    assert not gripper.holding
    gripper.want(False)
    until(lambda: gripper.is_at(False))


def test_the_simulator_listens_on_loopback_only(cell):
    process = Path("/proc", str(cell[0]._process.pid))
    owned = {str(link.readlink())[8:-1] for link in (process / "fd").iterdir()}
    rows = [
        line.split()
        for kind in ("tcp", "udp")
        for line in (process / "net" / kind).read_text().splitlines()
    ]
    addresses = [
        socket.inet_ntoa(bytes.fromhex(row[1][:8])[::-1]) for row in rows if row[9] in owned
    ]
    assert len(addresses) == 6
    assert all(address.startswith("127.") for address in addresses)
