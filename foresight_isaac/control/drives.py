"""How a robot follows velocity commands. Worlds, planners and the guard share this one model."""

from abc import ABC, abstractmethod

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.robots import ArmCfg, BaseCfg
from foresight_isaac.geometry.spheres import panda_body, top_speeds


class Drive(ABC):
    """The velocity moves straight towards the command, at the acceleration limit."""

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
        change = command - velocity
        ramp = max(self.ramp_time(change), 1e-12)
        ramping = np.minimum(times, ramp)
        lost = ramping - ramping * ramping / (2 * ramp)
        return times[:, None] * command - lost[:, None] * change


class BaseDrive(Drive):
    """A holonomic base."""

    def __init__(self, robot: BaseCfg) -> None:
        super().__init__(robot)
        self.robot = robot

    def limit(self, position: Array, velocity: Array) -> Array:
        speed = np.abs(velocity).max() if self.robot.per_axis_speed else np.hypot(*velocity)
        return velocity / max(speed / self.robot.max_speed, 1.0)

    def ramp_time(self, change: Array) -> float:
        return float(np.hypot(*change)) / self.robot.max_accel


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
        return float(np.abs(change).max()) / self.robot.max_joint_accel
