"""Signals become faults, so that the arm is braked before the program ends or is suspended."""

import signal
from types import FrameType
from typing import Any, Self

from franka_bridge.faults import Fault

_NAMES = {
    signal.SIGINT: "Ctrl-C",
    signal.SIGTSTP: "Ctrl-Z",
    signal.SIGHUP: "SIGHUP",
    signal.SIGTERM: "SIGTERM",
}


class Signals:
    """Catches them while it is entered, which must be on the main thread.

    Attributes:
        leaving: Whether one has come after which nobody will answer a question.
    """

    def __init__(self) -> None:
        self._pending: signal.Signals | None = None
        self._before: dict[signal.Signals, Any] = {}
        self.leaving = False

    def __enter__(self) -> Self:
        self._before = {number: signal.signal(number, self._note) for number in _NAMES}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def check(self) -> None:
        """Raise `Fault`, once, if a signal has come."""
        if self._pending is not None:
            name, self._pending = _NAMES[self._pending], None
            raise Fault("signal", f"stopped by {name}")

    def _note(self, number: int, _: FrameType | None) -> None:
        # If the loop never took the last signal, it is hung and the arm's command has expired.
        if self._pending == number and number in (signal.SIGINT, signal.SIGTERM):
            raise KeyboardInterrupt
        self._pending = signal.Signals(number)
        self.leaving |= number in (signal.SIGHUP, signal.SIGTERM)
