"""The time that paces the control loop."""

import time
from typing import Protocol

TICK_S = 0.02


class Clock(Protocol):
    """Seconds that only move forward. `now` may be called from any thread."""

    def now(self) -> float:
        """The present."""

    def sleep_until(self, moment: float) -> None:
        """Return at `moment`, or at once if it has passed."""


class WallClock:
    """`time.monotonic()`, which also stamps the cameras' images."""

    def now(self) -> float:
        """The present."""
        return time.monotonic()

    def sleep_until(self, moment: float) -> None:
        """Return at `moment`, or at once if it has passed."""
        time.sleep(max(moment - time.monotonic(), 0))
