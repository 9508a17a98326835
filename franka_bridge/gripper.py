"""The Franka hand, on its own thread: reading it takes 100 ms, and a command can hang for good."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from foresight_isaac.control.arm.cell import GRIP_TOLERANCE, grasps, keeps
from foresight_isaac.geometry.panda import OPEN_WIDTH
from franka_bridge.arm import as_fault
from franka_bridge.clock import Clock
from franka_bridge.faults import Fault

COMMAND_TIMEOUT_S, READING_TIMEOUT_S = 4.0, 1.0
MAX_MISSES = 3
_SPEED, _FORCE_N = 0.05, 20.0
_POLL_S = 0.005


class Gripper:
    """Follows the latest wish. No method but the constructor and `close` waits for the device.

    Args:
        device: A `franky.Gripper`.
        diameter: Of the object, in metres.

    Attributes:
        width: Between the fingers, as last read.
        found_holding: Whether it was gripping something on connecting.
    """

    def __init__(self, device: Any, diameter: float, clock: Clock) -> None:
        self._device, self._diameter, self._clock = device, diameter, clock
        with as_fault("gripper"):
            state = device.state
        self.width: float = state.width
        self.found_holding: bool = state.is_grasped
        self._read_at = clock.now()
        # True is closed and False is open. None is no wish, or somewhere in between.
        self._wish: bool | None = None
        self._done: bool | None = False if self.width > OPEN_WIDTH - 0.003 else None
        self._doing: tuple[bool, float, Future[bool]] | None = None
        self._grasped, self._misses, self._error = False, 0, ""
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="gripper", daemon=True)
        self._thread.start()

    @property
    def holding(self) -> bool:
        """Whether the object is between the fingers, even if it is squashed."""
        return self._grasped and keeps(self.width, self._diameter)

    def is_at(self, closed: bool) -> bool:
        """Whether the fingers have finished closing, or opening."""
        return self._doing is None and self._done is closed

    def want(self, closed: bool | None) -> None:
        """Close or open. None halts fingers that are still closing, and never lets go."""
        self._wish = closed

    def check(self) -> None:
        """Raise `Fault` if the gripper cannot be relied on."""
        now, doing = self._clock.now(), self._doing
        if self._error:
            raise Fault("gripper", self._error)
        if doing is not None and now - doing[1] > COMMAND_TIMEOUT_S:
            raise Fault("gripper", f"a command to the gripper took over {COMMAND_TIMEOUT_S:g} s")
        if now - self._read_at > READING_TIMEOUT_S:
            raise Fault("gripper", "the gripper no longer reports its width")
        if self._misses >= MAX_MISSES:
            raise Fault("gripper", f"{MAX_MISSES} grasps in a row found no object")

    def recover(self) -> None:
        """Forget past failures. A command that still hangs remains a fault."""
        self._misses, self._error = 0, ""

    def close(self) -> None:
        """End the thread. The fingers keep their grip."""
        self._wish = None
        self._closing.set()
        self._thread.join(READING_TIMEOUT_S)

    def _work(self) -> None:
        halted = None
        while not self._closing.wait(_POLL_S):
            try:
                doing, wish = self._doing, self._wish
                # The width is read after a command ends, so that it shows the result.
                finished = doing is not None and doing[2].done()
                if doing is None:
                    if wish is not None and wish is not self._done and not self._error:
                        self._start(wish)
                elif doing[0] and not finished and wish is not True and doing is not halted:
                    halted = doing  # The arm waits for a grasp, so the object is still supported.
                    _in_background(self._device.stop)
                self.width, self._read_at = self._device.width, self._clock.now()
                if doing is not None and finished:
                    self._finish(doing[0], doing[2], halted=doing is halted)
            except Exception as error:
                self._error = f"the gripper failed: {error}"
                self._closing.wait(0.1)

    def _start(self, closed: bool) -> None:
        device = self._device
        # A `move` that meets an object can hang, so closing is always a `grasp`.
        future = (
            _in_background(device.grasp, self._diameter, _SPEED, _FORCE_N, *2 * [GRIP_TOLERANCE])
            if closed
            else _in_background(device.open, _SPEED)
        )
        self._doing = closed, self._clock.now(), future
        # The object is held until the fingers have really opened.
        self._done, self._grasped = None, self._grasped and not closed

    def _finish(self, closed: bool, future: Future[bool], *, halted: bool) -> None:
        # A grasp that misses may return false, raise, or even return true.
        succeeded = future.exception() is None and future.result()
        if closed and not halted:
            self._grasped = grasps(self.width, self._diameter)
            self._done, self._misses = True, 0 if succeeded and self._grasped else self._misses + 1
        elif not closed and succeeded:
            self._done = self._grasped = False
        elif not closed:
            self._error = f"the fingers did not open ({future.exception() or 'blocked'})"
        self._doing = None


def _in_background(command: Callable[..., bool], *arguments: float) -> Future[bool]:
    """franky's own futures make each command wait for the last, and a pool would block the exit."""
    future: Future[bool] = Future()

    def run() -> None:
        try:
            future.set_result(command(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="gripper command", daemon=True).start()
    return future
