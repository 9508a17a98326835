"""The last check before a command is sent. It is the same for every planner."""

import math
from collections import deque
from itertools import pairwise
from typing import Generic, Protocol, TypeVar

import numpy as np

from foresight_isaac.control.drives import Drive, Motion
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import (
    ArmObservation,
    BaseObservation,
    Command,
    Controller,
    Observed_contra,
    amended,
)

Observed = TypeVar("Observed", BaseObservation, ArmObservation)

_SAMPLES = np.linspace(0, 1, 16)
_SLOWER = (1.0, 0.6, 0.3, 0.0)
_DRIFT, _GAIN = 1e-4, 0.005
_LATENESS = 1.25
"""A command may be held for this many ticks, since the next may come late."""
_ON_TIME = round((len(_SAMPLES) - 1) / _LATENESS)
"""The sample of that hold which falls on the next tick."""


class PlannerError(RuntimeError):
    """A planner gave a command that must not be sent."""


class Limits(Protocol[Observed_contra]):
    """What the robot must stay clear of."""

    def reset(self) -> None:
        """Forget the last episode."""

    def update(self, observation: Observed_contra, grip: bool) -> None:
        """Take in the scene, and whether the gripper is told to close."""

    def room(self, path: Array) -> Array:
        """How far the path [M, d] stays inside each limit's margin, at its worst; [limits]."""


class Guarded(Generic[Observed]):
    """A planner whose commands are rolled out, followed by braking, and slowed if that is unsafe.

    It covers static geometry and the robot's limits. It promises nothing about moving bodies.
    With a command delay, the planner is shown the robot's state when its command will take effect.
    """

    def __init__(
        self, planner: Controller[Observed], drive: Drive, limits: Limits[Observed] | None
    ) -> None:
        self.planner: Controller[Observed] = planner
        self._limits: Limits[Observed] | None = limits
        self._drive = drive
        self._sent: deque[tuple[float, Array]] = deque()

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        self._sent.clear()
        if self._limits is not None:
            self._limits.reset()
        self.planner.reset(seed)

    def step(self, observation: Observed) -> Command:
        """The planner's command, or the fastest safe fraction of it."""
        drive, motion = self._drive, self._drive.motion(observation)
        if drive.delay:
            motion = self._anticipate(observation.time, motion)
            observation = amended(observation, **drive.observed(motion))
        command = self.planner.step(_copied(observation))
        command = valid_command(command, len(observation.position))
        wanted = control = drive.control(motion, command)
        if self._limits is not None:
            self._limits.update(observation, command.grip)
            control = self._safe_fraction(self._limits, motion, wanted, len(observation.position))
        if drive.delay:
            self._sent.append((observation.time + drive.delay, control))
        changed = control is not wanted and not np.array_equal(control, wanted)
        return amended(command, **drive.commanded(motion, control), guarded=changed)

    def _anticipate(self, now: float, motion: Motion) -> Motion:
        """Play out the commands that are still on their way to the robot."""
        sent: deque[tuple[float, Array]] = self._sent
        drive = self._drive
        while len(sent) > 1 and sent[1][0] <= now:
            sent.popleft()
        starts = [now, *(max(start, now) for start, _ in sent), now + drive.delay]
        controls = [motion.rates, *(control for _, control in sent)]
        for (start, end), control in zip(pairwise(starts), controls, strict=True):
            motion = drive.advance(motion, control, end - start)
        return motion

    def _safe_fraction(
        self, limits: Limits[Observed], motion: Motion, wanted: Array, size: int
    ) -> Array:
        def room(control: Array) -> Array:
            return limits.room(np.ascontiguousarray(self._then_braking(motion, control)[:, :size]))

        if all(spare >= 0 for spare in room(wanted).tolist()):
            return wanted
        # A robot inside a margin may move if that goes no deeper, give or take its own drift.
        # Where even a stop would go deeper, so may a swerve that does clearly better.
        stop = np.zeros_like(wanted)
        here, stopping = limits.room(np.tile(motion.pose[:size], (2, 1))), room(stop)
        better = np.minimum(here, stopping + _GAIN)
        floor = np.minimum(np.where(stopping > here - _DRIFT, stopping, better), 0)
        slower = (self._drive.slowed(wanted, fraction) for fraction in _SLOWER)
        return next((control for control in slower if (room(control) >= floor).all()), stop)

    def _then_braking(self, motion: Motion, control: Array) -> Array:
        """Out to where a late stop ends, and back along a stop on time. In a turn they differ."""
        drive, hold = self._drive, _LATENESS * self._drive.tick
        held, stops = drive.poses(motion, control, hold * _SAMPLES), []
        for row, seconds in ((-1, hold), (_ON_TIME, drive.tick)):
            rates = drive.accelerate(motion.rates, control, seconds)
            braking = drive.ramp_time(rates) * _SAMPLES
            stops.append(drive.poses(Motion(held[row], rates), 0 * rates, braking))
        return np.concatenate([held, stops[0], stops[1][::-1]])


def _copied(observation: Observed) -> Observed:
    """For a planner to edit freely."""
    fields = vars(observation).items()
    return amended(observation, **{k: v.copy() for k, v in fields if type(v) is np.ndarray})


def valid_command(command: Command, size: int) -> Command:
    """The command with its velocity and twist as arrays, or `PlannerError`."""
    velocity = valid_velocity(command, size)
    twist = None if command.twist is None else _finite("twist", command.twist, 2)
    return amended(command, velocity=velocity, twist=twist)


def valid_velocity(command: Command, size: int) -> Array:
    """The command's velocity as an array, or `PlannerError`."""
    if not isinstance(command, Command):
        raise PlannerError(f"step() must return a Command, not {type(command).__name__}")
    return _finite("velocity", command.velocity, size)


def _finite(name: str, value: Array, size: int) -> Array:
    array = np.array(value, dtype=np.float64)
    if array.shape != (size,) or not all(map(math.isfinite, array.tolist())):
        raise PlannerError(f"the {name} must be {size} finite numbers, not {array.tolist()}")
    return array
