"""An arm and a gripper that simply do as told. They need no simulator and no franky."""

from types import SimpleNamespace

import numpy as np

from foresight_isaac.control.arm.limiter import EXPIRY_S
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.geometry.panda import OPEN_WIDTH
from franka_bridge.arm import RAMP_ACCEL, ArmState
from franka_bridge.clock import Clock


class IdealArm:
    """Ramps to each command, and back to rest when it expires."""

    def __init__(self, joints: Array, clock: Clock) -> None:
        self._clock, self._drive = clock, ArmDrive(ArmCfg(max_joint_accel=RAMP_ACCEL))
        self.joints, self.speeds, self._command = joints, np.zeros(7), np.zeros(7)
        self._time = self._expiry = clock.now()

    def read(self) -> ArmState:
        """The state now."""
        now = self._clock.now()
        self._follow(self._command, min(self._expiry, now))
        self._follow(np.zeros(7), now)
        return ArmState(now, self.joints, self.speeds, self.speeds, np.zeros(3), np.zeros(7))

    def send(self, velocity: Array) -> None:
        """Follow joint speeds [7] until they expire."""
        self.read()
        self._command, self._expiry = velocity, self._time + EXPIRY_S

    def brake(self) -> None:
        """Start stopping now."""
        self.send(np.zeros(7))

    def recover(self) -> None:
        """It never has an error."""

    def _follow(self, command: Array, until: float) -> None:
        if (duration := until - self._time) > 0:
            drive, speeds = self._drive, self.speeds
            self.joints = self.joints + drive.travel(speeds, command, np.array([duration]))[0]
            self.speeds, self._time = drive.accelerate(speeds, command, duration), until


class IdealHand:
    """Stands in for a `franky.Gripper` that always finds its object."""

    def __init__(self) -> None:
        self.width = OPEN_WIDTH

    @property
    def state(self) -> SimpleNamespace:
        """Its width, and whether it grips."""
        return SimpleNamespace(width=self.width, is_grasped=self.width < OPEN_WIDTH)

    def grasp(self, width: float, *_: float) -> bool:
        """Close at once."""
        self.width = width
        return True

    def open(self, _: float) -> bool:
        """Open at once."""
        self.width = OPEN_WIDTH
        return True

    def stop(self) -> bool:
        """It is never moving."""
        return True
