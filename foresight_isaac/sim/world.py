"""What an episode needs from a physics engine."""

from typing import NamedTuple, Protocol

from foresight_isaac.core.arrays import Array


class State(NamedTuple):
    """The moving bodies, in the world frame.

    Attributes:
        position: [2] for a base, or [9] in the order of `panda.JOINTS`.
        velocity: The same shape.
        object_position: [3], beside an arm.
        object_velocity: [3].
        heading: Of a differential base, if the engine turns it. Otherwise the task keeps it.
    """

    position: Array
    velocity: Array
    object_position: Array | None = None
    object_velocity: Array | None = None
    heading: float | None = None


class World(Protocol):
    """An engine with a stage loaded. Whoever owns the loop steps it."""

    def read(self) -> State:
        """The state before the coming step, as copies."""

    def drive(self, targets: Array) -> None:
        """Set the arm's drive positions [9], or a base's velocity [2], for the coming step.

        A differential base's turn rate follows its velocity, as a third number.
        """
