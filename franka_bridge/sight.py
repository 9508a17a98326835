"""What the cameras tell the control loop. Metres and seconds, in the arm's base frame."""

from dataclasses import dataclass
from typing import Protocol

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Hand


@dataclass(frozen=True)
class Sight:
    """What one pair of images shows. It remembers no hand: one that is missing may be hidden.

    Attributes:
        captured: `time.monotonic()` of the older image.
        hands: Those triangulated in these very images.
        one_view: A hand that may be in the workspace shows in only one of them.
        unexplained: Something in the workspace is not the scene, the arm or a tracked hand.
        fault: Why the cameras cannot be trusted, such as a bumped webcam; empty if they can.
    """

    captured: float
    hands: tuple[Hand, ...] = ()
    one_view: bool = False
    unexplained: bool = False
    fault: str = ""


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
