"""What the cameras tell the control loop. Metres and seconds, in the arm's base frame."""

from typing import Protocol

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Sight


class Vision(Protocol):
    """A source of sights. Only `start` and `close` may block."""

    def start(self) -> None:
        """Return once there is a first sight."""

    def latest(self) -> Sight | None:
        """The newest sight, which may be one already returned."""

    def alive(self) -> bool:
        """Whether every tracker is still running."""

    def tell(self, joints: Array, gripper_width: float, object_position: Array) -> None:
        """Say where the arm [7] and the object's centre [3] are, to explain their images."""

    def close(self) -> None:
        """Release the cameras."""
