"""What differs between kinds of episode."""

from abc import ABC, abstractmethod
from typing import Any

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Command
from foresight_isaac.core.results import Trace
from foresight_isaac.sim.judge import Judge
from foresight_isaac.sim.world import State


class Task(ABC):
    """The sensors, the robot's own servo, and the rules.

    Attributes:
        reached: Whether the goal has been met.
        path_m: Distance covered by the base, or by the point between the fingertips.
        delay_error_s: How much longer a command takes to arrive than the controller is told.
    """

    def __init__(self, dt: float) -> None:
        self.dt, self.judge = dt, Judge()
        self.reached, self.path_m, self.delay_error_s = False, 0.0, 0.0

    @abstractmethod
    def update(self, time: float, state: State) -> None:
        """Once per physics step: move everything but the robot, and judge."""

    @abstractmethod
    def observe(self, time: float, state: State) -> Any:
        """What the controller may know."""

    def dispatch(self, state: State, command: Command) -> Command:
        """What a supervisor lets through of a valid command, at the tick that made it."""
        return command

    @abstractmethod
    def accept(self, state: State, command: Command) -> None:
        """A command reaches the robot, which holds it within its speed limits."""

    @abstractmethod
    def servo(self, state: State) -> Array:
        """The world's drive targets for the coming step, within the acceleration limit."""

    @abstractmethod
    def sample(self, state: State) -> None:
        """Add a row to the trace."""

    @abstractmethod
    def trace(self) -> Trace:
        """The rows so far."""

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """The result's figures that only this kind has."""
