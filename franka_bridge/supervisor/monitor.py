"""Signs that the arm, the cameras or the loop itself can no longer be trusted."""

import math

import numpy as np

from foresight_isaac.control.arm.limiter import Limiter
from foresight_isaac.core.messages import Sight
from franka_bridge.arm import ArmState
from franka_bridge.clock import TICK_S
from franka_bridge.faults import Fault
from franka_bridge.supervisor.limits import LINK_SPEED

CAMERA_AGE_S, FROZEN_S = 0.15, 0.03
MAX_LATE_TICKS, _CLOCK_SLACK_S = 3, 0.01
FORCE_N, TORQUE_NM = 15.0, 8.0
"""External loads that are a fault, on top of the object's weight."""
OVERSPEED = 1.3 * LINK_SPEED
RESTING_RAD_S, _SPEED_NOISE_RAD_S = 0.02, 0.03
_GRAVITY, _REACH_M = 9.81, 0.9


def is_resting(state: ArmState) -> bool:
    """Whether the arm neither moves nor is told to."""
    still = np.abs(state.speeds).max() < RESTING_RAD_S + _SPEED_NOISE_RAD_S
    return bool(still and np.abs(state.commanded).max() < RESTING_RAD_S)


def check_sight(now: float, sight: Sight | None, alive: bool) -> None:
    """Raise `Fault` unless the cameras are working."""
    if not alive:
        raise Fault("tracker", "a hand tracker has died")
    if sight is None or not now - sight.captured <= CAMERA_AGE_S:
        raise Fault("camera", f"the newest images are over {1000 * CAMERA_AGE_S:g} ms old")
    if sight.captured > now + _CLOCK_SLACK_S:
        raise Fault("camera", "the images are stamped in the future, so their age is unknown")
    if sight.fault:
        raise Fault("camera", sight.fault)


class Monitor:
    """Watches an arm that may carry an object of `mass` kilograms."""

    def __init__(self, limiter: Limiter, mass: float) -> None:
        self._limiter, self._weight = limiter, mass * _GRAVITY
        self._stamp, self._advanced_at = math.nan, -math.inf
        self._late_ticks = 0

    def check_state(self, now: float, state: ArmState) -> None:
        """Raise `Fault` unless the reading is fresh and shows a healthy arm."""
        if state.stamp != self._stamp:
            self._stamp, self._advanced_at = state.stamp, now
        elif now - self._advanced_at > FROZEN_S:
            raise Fault("frozen", "the robot's state has stopped changing")
        if state.error:
            raise Fault("robot", f"the robot is in {state.error}")
        force, torque = math.hypot(*state.force), np.abs(state.torques).max()
        if force > FORCE_N + self._weight or torque > TORQUE_NM + self._weight * _REACH_M:
            raise Fault("force", f"unexpected load: {force:.0f} N, and {torque:.0f} N·m on a joint")
        if (speed := self._limiter.link_speed(state.joints, state.speeds)) > OVERSPEED:
            raise Fault("speed", f"a link is moving at {speed:.2f} m/s")

    def is_late(self, elapsed: float, state: ArmState) -> bool:
        """Whether a command is too old to send, `elapsed` seconds after its tick was due.

        Planning at rest may take many periods, and counts as one late tick.
        """
        missed = int(elapsed / TICK_S)
        missed = min(missed, 1) if is_resting(state) else missed
        self._late_ticks = self._late_ticks + missed if missed else 0
        if self._late_ticks >= MAX_LATE_TICKS:
            self._late_ticks = 0
            raise Fault("late", f"{MAX_LATE_TICKS} ticks in a row were late")
        return missed > 0


def check_finite(state: ArmState) -> None:
    """Raise `Fault` for a reading that nothing may be computed from."""
    if not np.isfinite(np.hstack(state[:-1])).all():
        raise Fault("nan", "the robot's state holds NaN or infinity")
