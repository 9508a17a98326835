"""The arm, through franky. Nothing else in the bridge can move it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from foresight_isaac.control.arm.limiter import EXPIRY_S
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.geometry.panda import LIMITS
from franka_bridge.builds import explain_mismatch, installed_model, require
from franka_bridge.faults import Fault, Kind

RAMP_ACCEL = 6.0
"""How hard franky changes a joint's speed, in rad/s²: a little harder than the planner may ask."""
_JERK_SHARE = 0.2
REFLEX_TORQUES = (20.0, 20.0, 20.0, 20.0, 10.0, 10.0, 10.0)
REFLEX_WRENCH = (30.0, 30.0, 30.0, 15.0, 15.0, 15.0)
"""The robot's own collision thresholds, in N·m and N."""
_START_TIMEOUT_S = 0.5


class ArmState(NamedTuple):
    """One reading.

    Attributes:
        stamp: The robot's own clock, in seconds.
        joints: [7] measured angles.
        speeds: [7] measured.
        commanded: [7] speeds that the robot is trying to hold.
        force: [3] estimated external force on the hand, in newtons.
        torques: [7] estimated external torques, in N·m.
        success_rate: The share of recent 1 kHz commands that reached the robot in time.
        error: Why the robot will not follow commands; empty if it will.
    """

    stamp: float
    joints: Array
    speeds: Array
    commanded: Array
    force: Array
    torques: Array
    success_rate: float = 1.0
    error: str = ""


class Arm(Protocol):
    """What the control loop needs of an arm. All but `brake` may raise `Fault`."""

    def read(self) -> ArmState:
        """The newest state."""

    def send(self, velocity: Array) -> None:
        """Follow joint speeds [7] for `EXPIRY_S`, then brake unless another command has come."""

    def brake(self) -> None:
        """Start stopping now."""

    def recover(self) -> None:
        """Acknowledge the robot's errors, without moving it."""


class FrankyArm:
    """Connects, and sets the model's limits and the collision thresholds."""

    def __init__(self, host: str, model: str, *, realtime: bool) -> None:
        self._franky = franky = require("franky", "franka")
        self.robot, self._urgent = _connect(host, realtime=realtime)
        robot = self.robot
        limits = LIMITS[model]
        with as_fault("robot"):
            # franky 2.0.0 starts with the other model's limits, and refuses anything above them.
            for limit, wanted in (
                (robot.joint_velocity_limit, limits.speed),
                (robot.joint_acceleration_limit, np.minimum(limits.accel, RAMP_ACCEL)),
                (robot.joint_jerk_limit, limits.jerk),
            ):
                limit.set(np.minimum(wanted, limit.max))
            robot.relative_dynamics_factor = franky.RelativeDynamicsFactor(1, 1, _JERK_SHARE)
            robot.set_collision_behavior(REFLEX_TORQUES, REFLEX_WRENCH)

    def read(self) -> ArmState:
        """The newest state."""
        with as_fault("robot"):
            # A dead control thread raises only once, and the next command would restart the arm.
            self.robot.poll_motion()
            state = self.robot.state
        mode = state.robot_mode.name
        return ArmState(
            stamp=state.time.to_sec(),
            joints=np.array(state.q),
            speeds=np.array(state.dq),
            commanded=np.array(state.dq_d),
            force=np.array(state.O_F_ext_hat_K[:3]),
            torques=np.array(state.tau_ext_hat_filtered),
            success_rate=state.control_command_success_rate,
            error="" if mode in ("Idle", "Move") else f"{mode} mode {state.current_errors}",
        )

    def send(self, velocity: Array) -> None:
        """Follow joint speeds [7] for `EXPIRY_S`, then brake unless another command has come."""
        with as_fault("robot"):
            if self.robot.is_in_control:
                self._move(velocity)
                return
            with keeping_priority():
                os.sched_setscheduler(0, *self._urgent)  # The 1 kHz thread inherits this.
                self._move(velocity)
            self._await_control()

    def brake(self) -> None:
        """Start stopping now. If the link is down, the robot has already stopped itself."""
        with suppress(Fault), as_fault("robot"):
            if self.robot.is_in_control:
                self._move(np.zeros(7))

    def recover(self) -> None:
        """Acknowledge the robot's errors, without moving it."""
        if self.read().error:
            with as_fault("robot"):
                self.robot.recover_from_errors()

    def close(self) -> None:
        """Brake and wait for rest, which is gentler than dropping the connection."""
        self.brake()
        with suppress(Fault), as_fault("robot"):
            self.robot.join_motion(2.0)
        del self.robot

    def _move(self, velocity: Array) -> None:
        # The duration of a JointVelocityMotion starts only once its speed is reached.
        franky = self._franky
        life = franky.Duration(round(1000 * EXPIRY_S))
        waypoints = [
            franky.JointVelocityWaypoint(
                velocity, hold_target_duration=life, max_total_duration=life
            ),
            franky.JointVelocityWaypoint(np.zeros(7)),
        ]
        self.robot.move(franky.JointVelocityWaypointMotion(waypoints), asynchronous=True)

    def _await_control(self) -> None:
        """Until its control thread has started, franky repeats one state, as if it were frozen."""
        stamp, deadline = self.robot.state.time.to_msec(), time.monotonic() + _START_TIMEOUT_S
        while self.robot.state.time.to_msec() == stamp and time.monotonic() < deadline:
            time.sleep(0.0005)


@dataclass
class Observer:
    """A connection that is only read.

    Attributes:
        robot_id: What a calibration is bound to.
    """

    robot_id: str
    _robot: Any

    def joints(self) -> Array:
        """The angles [7] now."""
        with as_fault("robot"):
            return np.array(self._robot.state.q)


@contextmanager
def read_only(host: str) -> Iterator[Observer]:
    """Connect without ever moving the arm. This needs no real-time kernel."""
    observer = Observer(robot_id(host), _connect(host, realtime=False)[0])
    try:
        yield observer
    finally:
        del observer._robot  # The robot accepts one connection at a time.


def robot_id(host: str) -> str:
    """The model and the address, since the control interface gives no serial number."""
    return f"{installed_model()}@{host}"


@contextmanager
def as_fault(kind: Kind) -> Iterator[None]:
    """franky's exceptions share no base class but `Exception`."""
    try:
        yield
    except Exception as error:
        raise Fault(kind, error) from None


def _priority() -> tuple[int, os.sched_param]:
    return os.sched_getscheduler(0), os.sched_getparam(0)


@contextmanager
def keeping_priority() -> Iterator[None]:
    """Restore the calling thread's scheduling after the block."""
    before = _priority()
    try:
        yield
    finally:
        os.sched_setscheduler(0, *before)


def _connect(host: str, *, realtime: bool) -> tuple[Any, tuple[int, os.sched_param]]:
    """The robot, and the priority that libfranka wants for its 1 kHz thread.

    libfranka gives that to the calling thread, where the planner and the trackers would inherit it.
    """
    franky = require("franky", "franka")
    config = franky.RealtimeConfig.Enforce if realtime else franky.RealtimeConfig.Ignore
    try:
        with keeping_priority():
            ordinary, robot = _priority(), franky.Robot(host, realtime_config=config)
            # It spins while it waits for an answer, which would starve a simulator.
            return robot, _priority() if realtime else ordinary
    except franky.IncompatibleVersionException as error:
        raise InputError(f"{host}: {explain_mismatch(str(error))}") from None
    except franky.RealtimeException as error:
        raise InputError(f"{error} See `franka-bridge doctor`.") from None
    except franky.Exception as error:
        advice = "check the address, release the brakes and activate FCI in Desk"
        raise Fault("robot", f"{host}: {advice} ({error})") from None
