"""The last check before a command is sent. It is the same for every planner."""

from collections import deque
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

import numpy as np

from foresight_isaac.control.drives import Drive
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import (
    ArmObservation,
    BaseObservation,
    Command,
    Controller,
    Observed_contra,
)

Observed = TypeVar("Observed", BaseObservation, ArmObservation)

_SAMPLES = np.linspace(0, 1, 16)
_SLOWER = (1.0, 0.6, 0.3)
_DRIFT = 1e-4
_LATENESS = 1.25
"""A command is checked as if it were held this many ticks, since the next may come late."""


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
        if self._drive.delay:
            observation = self._anticipate(observation)
        command = self.planner.step(replace(observation))  # A copy, which it may edit freely.
        wanted = valid_velocity(command, len(observation.position))
        velocity = self._drive.limit(observation.position, wanted)
        if self._limits is None:
            command = replace(command, velocity=wanted)
        else:
            self._limits.update(observation, command.grip)
            allowed, velocity = velocity, self._safe_fraction(self._limits, observation, velocity)
            changed = not np.array_equal(velocity, allowed)
            command = replace(command, velocity=velocity, guarded=changed)
        if self._drive.delay:
            self._sent.append((observation.time + self._drive.delay, velocity))
        return command

    def _anticipate(self, observation: Observed) -> Observed:
        """Play out the commands that are still on their way to the robot."""
        now: float = observation.time
        sent: deque[tuple[float, Array]] = self._sent
        drive = self._drive
        while len(sent) > 1 and sent[1][0] <= now:
            sent.popleft()
        position, velocity = observation.position, observation.velocity
        starts = [now, *(max(start, now) for start, _ in sent), now + drive.delay]
        commands = [velocity, *(command for _, command in sent)]
        for duration, command in zip(np.diff(starts), commands, strict=True):
            position = position + drive.travel(velocity, command, np.array([duration]))[0]
            velocity = drive.accelerate(velocity, command, duration)
        return replace(observation, position=position, velocity=velocity)

    def _safe_fraction(self, limits: Limits[Observed], state: Observed, velocity: Array) -> Array:
        stop, floor = np.zeros_like(velocity), None
        for fraction in _SLOWER:
            room = limits.room(self._then_braking(state, fraction * velocity))
            if room.min() >= 0:
                return fraction * velocity
            floor = self._floor(limits, state) if floor is None else floor
            if (room >= floor).all():
                return fraction * velocity
        return stop

    def _floor(self, limits: Limits[Observed], state: Observed) -> Array:
        """A robot inside a margin may move if that goes no deeper, give or take its own drift."""
        here = limits.room(np.array([state.position, state.position]))
        stopping = limits.room(self._then_braking(state, 0 * state.velocity))
        return np.minimum(np.where(stopping > here - _DRIFT, stopping, here), 0)

    def _then_braking(self, state: Observed, command: Array) -> Array:
        drive, hold = self._drive, _LATENESS * self._drive.tick
        held = state.position + drive.travel(state.velocity, command, hold * _SAMPLES)
        velocity = drive.accelerate(state.velocity, command, hold)
        braking = drive.travel(velocity, 0 * velocity, drive.ramp_time(velocity) * _SAMPLES)
        return np.concatenate([held, held[-1] + braking])


def valid_velocity(command: Command, size: int) -> Array:
    """The command's velocity as an array, or `PlannerError`."""
    if not isinstance(command, Command):
        raise PlannerError(f"step() must return a Command, not {type(command).__name__}")
    velocity = np.array(command.velocity, dtype=np.float64)
    if velocity.shape != (size,) or not np.isfinite(velocity).all():
        raise PlannerError(f"the velocity must be {size} finite numbers, not {velocity.tolist()}")
    return velocity
