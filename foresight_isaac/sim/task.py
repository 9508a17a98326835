"""What differs between kinds of episode."""

from abc import ABC, abstractmethod
from typing import Any

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.results import Trace
from foresight_isaac.sim.judge import Judge
from foresight_isaac.sim.world import State


class Task(ABC):
    """The sensors, the robot's own servo, and the rules.

    Attributes:
        reached: Whether the goal has been met.
        path_m: Distance covered by the base, or by the point between the fingertips.
    """

    def __init__(self, dt: float) -> None:
        self.dt, self.judge = dt, Judge()
        self.reached, self.path_m = False, 0.0

    @abstractmethod
    def update(self, time: float, state: State) -> None:
        """Once per physics step: move everything but the robot, and judge."""

    @abstractmethod
    def observe(self, time: float, state: State) -> Any:
        """What the controller may know."""

    @abstractmethod
    def accept(self, state: State, velocity: Array, grip: bool) -> None:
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
