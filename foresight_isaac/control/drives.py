"""How a robot follows velocity commands. Worlds, planners and the guard share this one model."""

import cmath
import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import Command
from foresight_isaac.core.robots import ArmCfg, BaseCfg
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.spheres import panda_body, top_speeds

_STEERING_S = 0.25
"""Steering takes out a heading error in about this time."""
_PIECE_S = 0.01


class Motion(NamedTuple):
    """A robot's state in its drive's own terms.

    Attributes:
        pose: The position [d], or for a differential base x, y and heading.
        rates: What a control sets: the velocity [d], or forward speed and turn rate.
    """

    pose: Array
    rates: Array


class Drive(ABC):
    """The rates move straight towards the control, at the acceleration limit."""

    def __init__(self, robot: BaseCfg | ArmCfg) -> None:
        self.tick, self.delay = 1 / robot.rate_hz, robot.delay_s

    @abstractmethod
    def limit(self, position: Array, velocity: Array) -> Array:
        """`velocity` [d], slowed to the speed limits if it is above them."""

    @abstractmethod
    def ramp_time(self, change: Array) -> float:
        """Seconds that a change of velocity [d] takes."""

    def accelerate(self, velocity: Array, command: Array, duration: float) -> Array:
        """The velocity [d] after following `command` for `duration` seconds."""
        change = command - velocity
        return velocity + change * (duration / max(self.ramp_time(change), duration, 1e-12))

    def travel(self, velocity: Array, command: Array, times: Array) -> Array:
        """Displacements [M, d] after following `command` for `times` [M] seconds."""
        return _travel(velocity, command, self.ramp_time(command - velocity), times)

    def poses(self, motion: Motion, control: Array, times: Array) -> Array:
        """Poses [M, p] after following `control` for rising `times` [M]."""
        return motion.pose + self.travel(motion.rates, control, times)

    def advance(self, motion: Motion, control: Array, duration: float) -> Motion:
        """The state after following `control` for `duration` seconds."""
        pose = self.poses(motion, control, np.array([duration]))[0]
        return Motion(pose, self.accelerate(motion.rates, control, duration))

    def motion(self, observation: Any) -> Motion:
        """The state that an observation reports."""
        return Motion(observation.position, observation.velocity)

    def observed(self, motion: Motion) -> dict[str, Any]:
        """The fields of an observation that report this state."""
        return {"position": motion.pose, "velocity": motion.rates}

    def control(self, motion: Motion, command: Command) -> Array:
        """The rates that a command asks for, within the limits."""
        return self.limit(motion.pose, command.velocity)

    def commanded(self, motion: Motion, control: Array) -> dict[str, Any]:
        """The fields of a command that ask for these rates."""
        return {"velocity": control}

    def slowed(self, control: Array, fraction: float) -> Array:
        """The control at a fraction of its speed."""
        return fraction * control


class BaseDrive(Drive):
    """A holonomic base."""

    def __init__(self, robot: BaseCfg) -> None:
        super().__init__(robot)
        self.robot = robot

    def limit(self, position: Array, velocity: Array) -> Array:
        x, y = velocity.tolist()
        speed = max(abs(x), abs(y)) if self.robot.per_axis_speed else math.hypot(x, y)
        return velocity / max(speed / self.robot.max_speed, 1.0)

    def ramp_time(self, change: Array) -> float:
        return math.hypot(*change.tolist()) / self.robot.max_accel


class DifferentialDrive(Drive):
    """A base that cannot move sideways. Its rates are a twist: forward speed and turn rate.

    Both reach the control at the same moment, so braking keeps to the arc that the base is on.
    """

    def __init__(self, robot: BaseCfg) -> None:
        super().__init__(robot)
        self.robot = robot
        self.lowest = -np.array(
            [min(robot.max_reverse_speed, robot.max_speed), robot.max_turn_rate]
        )
        self.highest = np.array([robot.max_speed, robot.max_turn_rate])

    def limit(self, position: Array, velocity: Array) -> Array:
        return np.minimum(np.maximum(velocity, self.lowest), self.highest)

    def ramp_time(self, change: Array) -> float:
        speed, turn = change.tolist()
        return max(abs(speed) / self.robot.max_accel, abs(turn) / self.robot.max_turn_accel)

    def poses(self, motion: Motion, control: Array, times: Array) -> Array:
        return _roll(*motion, control, self.ramp_time(control - motion.rates), times)

    def motion(self, observation: Any) -> Motion:
        heading = observation.heading
        if heading is None:
            raise InputError("a differential base's observation needs its heading")
        speed = observation.velocity @ _forward(heading)
        pose = np.array([*observation.position, heading])
        return Motion(pose, np.array([speed, observation.turn_rate]))

    def observed(self, motion: Motion) -> dict[str, Any]:
        heading, (speed, turn) = float(motion.pose[2]), motion.rates.tolist()
        fields = {"position": motion.pose[:2], "velocity": speed * _forward(heading)}
        return fields | {"heading": math.remainder(heading, math.tau), "turn_rate": turn}

    def control(self, motion: Motion, command: Command) -> Array:
        twist = command.twist
        if twist is None:
            twist = self._steer(motion.pose[2], command.velocity)
        return self.limit(motion.pose, twist)

    def commanded(self, motion: Motion, control: Array) -> dict[str, Any]:
        return {"velocity": control[0] * _forward(motion.pose[2]), "twist": control}

    def slowed(self, control: Array, fraction: float) -> Array:
        """Turning goes on, since a disc that turns on the spot hits nothing."""
        return control * [fraction, 1.0]

    def _steer(self, heading: float, velocity: Array) -> Array:
        """The twist that turns towards a world velocity, and makes any forward part of it."""
        local = complex(*velocity) * cmath.rect(1, -heading)
        error = cmath.phase(local) if local else 0.0
        settling = abs(error) / max(_STEERING_S, 1.25 * self.tick)
        # The root keeps the turn slow enough to stop without overshooting.
        turn = min(settling, math.sqrt(self.robot.max_turn_accel * abs(error)))
        return np.array([max(local.real, 0.0), math.copysign(turn, error)])


class ArmDrive(Drive):
    """The Panda. All joints slow by the same factor, so the path keeps its shape."""

    def __init__(self, robot: ArmCfg) -> None:
        super().__init__(robot)
        self.robot, self._body = robot, panda_body(robot.mounts)

    def strain(self, joints: Array, velocities: Array) -> Array:
        """Share [N] of the tighter speed limit that velocities [N, 7] use at joints [N, 7]."""
        links = top_speeds(joints, velocities, self._body) / self.robot.max_link_speed
        return np.maximum(links, np.abs(velocities).max(1) / self.robot.max_joint_speed)

    def limit(self, position: Array, velocity: Array) -> Array:
        return velocity / max(self.strain(position[None], velocity[None])[0], 1.0)

    def ramp_time(self, change: Array) -> float:
        return max(map(abs, change.tolist())) / self.robot.max_joint_accel


def base_drive(robot: BaseCfg) -> BaseDrive | DifferentialDrive:
    """The model that `robot.drive` names."""
    return DifferentialDrive(robot) if robot.drive == "differential" else BaseDrive(robot)


def _forward(heading: float) -> Array:
    return np.array([math.cos(heading), math.sin(heading)])


@kernel
def _lag(time: float, ramp: float) -> float:
    """Seconds' worth of a change of rate that its ramp has cost by `time`."""
    ramping = min(time, ramp)
    return ramping - ramping * ramping / max(2 * ramp, 1e-12)


@kernel
def _travel(rates: Array, control: Array, ramp: float, times: Array) -> Array:
    moved = np.empty((len(times), len(rates)))
    for row, time in enumerate(times):
        for axis, rate in enumerate(control):
            moved[row, axis] = time * rate - _lag(time, ramp) * (rate - rates[axis])
    return moved


@kernel
def _roll(pose: Array, twist: Array, control: Array, ramp: float, times: Array) -> Array:
    """Distance and heading are exact; position sums short chords."""
    poses, (x, y, heading) = np.empty((len(times), 3)), pose
    now, rolled = 0.0, 0.0
    for row, time in enumerate(times):
        while now < time:
            now = min(now + _PIECE_S, time)
            distance = now * control[0] - _lag(now, ramp) * (control[0] - twist[0])
            turned = pose[2] + now * control[1] - _lag(now, ramp) * (control[1] - twist[1])
            x += (distance - rolled) * math.cos((heading + turned) / 2)
            y += (distance - rolled) * math.sin((heading + turned) / 2)
            rolled, heading = distance, turned
        poses[row, 0], poses[row, 1], poses[row, 2] = x, y, heading
    return poses
