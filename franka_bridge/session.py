"""A run as the operator sees it: preview, confirmation, motion, and what to do after a fault."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foresight_isaac.control.arm.pick_place import PickAndPlace
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.results import Outcome
from franka_bridge.console import Console, say
from franka_bridge.faults import Fault
from franka_bridge.loop import Loop
from franka_bridge.signals import Signals
from franka_bridge.supervisor.monitor import is_resting

HAND_CHECK_S = 60.0
"""Both cameras must have seen a hand this recently when a motion is confirmed."""
_UNMOVED_RAD, _SETTLING_S, _SETTLING_TIMEOUT_S = 0.01, 0.2, 2.0
_DISTURBING = ("force", "controller")
"""Faults after which the arm has probably hit something, or dropped the object."""


class Ending(NamedTuple):
    """How a motion ended, and why."""

    outcome: Outcome
    message: str = ""


class _Quit(Exception):
    """The operator has left, or the program was told to end."""


@dataclass
class Session:
    """Ticks the loop from start to finish.

    Attributes:
        console: None if nobody is there; the first ending is then the last.
        preview: Shows the paths, and has each motion confirmed. None only for a simulated arm.
    """

    loop: Loop
    planner: PickAndPlace
    signals: Signals
    console: Console | None
    preview: Callable[[dict[str, Array]], str] | None
    _disturbed: bool = field(default=False, init=False)

    def run(self) -> Ending:
        """Do the task. Unless it succeeds, the ending is the last thing that stopped it."""
        ending, homing = Ending("aborted", "the operator quit"), False
        try:
            while True:
                latest = self._attempt(homing)
                if not homing or latest.outcome != "success":
                    ending = latest
                self._settle()
                if ending.outcome == "success" or self.console is None or self.signals.leaving:
                    return ending
                say(f"The arm has stopped: {latest.message or 'it is home'}.")
                homing = self._choose_next()
        except _Quit:
            return ending

    def _attempt(self, homing: bool) -> Ending:
        loop = self.loop
        if homing:
            self.planner.go_to(loop.layout.start)
        else:
            self.planner.resume()
        while True:
            self._settle()
            self.planner.replan()
            joints, command = loop.state.joints, loop.plan()
            if command.status in ("unreachable", "failed"):
                return Ending("unreachable", command.note)
            for phase, path in self.planner.paths.items():
                if not loop.limiter.stays_in_box(path):
                    return Ending("unreachable", f"the {phase} leaves the box; see --workspace")
            if self.preview is not None:
                say(self.preview(self.planner.paths))
                if not self._confirm() or np.abs(loop.state.joints - joints).max() >= _UNMOVED_RAD:
                    say("The arm has been moved, or the cameras' check is too old. Once more:")
                    continue
            if (ending := self._drive()) is not None:
                return ending
            say("The arm needs a new plan.")

    def _confirm(self) -> bool:
        """False if the cameras' check has lapsed by the time that the operator agrees."""

        def hand_was_seen() -> bool:
            since = self.loop.rig.clock.now() - self.loop.memory.both_saw_at
            return self.loop.rig.vision is None or since < HAND_CHECK_S

        def view_is_known() -> bool:
            vision = self.loop.rig.vision
            return vision is None or (
                (sight := vision.latest()) is not None and not sight.unexplained
            )

        # The cameras learn the empty scene first, and would take whoever stood in it for scenery.
        if not view_is_known():
            self._ask("Stand clear of both cameras' view. (q quits)", (), until=view_is_known)
        if not hand_was_seen():
            self._ask("Show a bare hand to both cameras. (q quits)", (), until=hand_was_seen)
            say("Both cameras see it. Take it out of the workspace.")
        self._ask("Hold the enabling device or the stop button. Type `go` to move, or q:", ("go",))
        return hand_was_seen()

    def _drive(self) -> Ending | None:
        """None if the controller has dropped the paths that the operator confirmed."""
        loop, console, told = self.loop, self.console, ("", False)
        deadline = loop.time + loop.layout.scenario.timeout_s
        loop.start()
        while loop.driving:
            loop.tick()
            asking = bool(loop.waiting) and loop.memory.lost
            if loop.waiting and (loop.waiting, asking) != told:
                if console is not None and asking:
                    console.ask("Waiting: a hand was lost. Show it, type c if it is gone, or q:")
                else:
                    say(f"Waiting: {loop.waiting}.")
            told = loop.waiting, asking
            answer = console.answer() if asking and console is not None else None
            if answer == "c":
                loop.memory.forget_lost()
            elif answer == "q":
                loop.halt()
                self._settle()
                raise _Quit
            if loop.driving and loop.time > deadline:
                loop.halt()
                return Ending("timeout", "the scenario's timeout_s has passed")
            if loop.driving and self.preview is not None and not self.planner.paths:
                loop.halt()
                return None
        if loop.fault is not None:
            return Ending("aborted" if loop.fault.kind == "signal" else "fault", str(loop.fault))
        if loop.command.status == "unreachable":
            return Ending("unreachable", loop.command.note)
        return Ending("success")

    def _choose_next(self) -> bool:
        """Returns whether the arm is to go home, rather than on with the task."""
        fault = self.loop.fault
        self._disturbed |= fault is not None and fault.kind in _DISTURBING
        while self.loop.fault is not None:
            self._ask("Type c to clear the fault, which moves nothing, or q to quit:", ("c",))
            try:
                self.loop.clear()
            except Fault as cause:
                say(f"It cannot be cleared: {cause}.")
        if self._disturbed:
            say("Things may have moved, and only a new run checks the scene again.")
            return self._ask("Type h to go home, or q to quit:", ("h",)) == "h"
        return self._ask("Type r to resume, h to go home, or q to quit:", ("r", "h")) == "h"

    def _ask(
        self, question: str, answers: tuple[str, ...], until: Callable[[], bool] = lambda: False
    ) -> str:
        if self.console is None:
            raise _Quit
        self.console.ask(question)
        while not until():
            self._watch()
            if (answer := self.console.answer()) == "q":
                raise _Quit
            if answer in answers:
                return answer
            if answer is not None:
                self.console.ask(question)
        return ""

    def _settle(self) -> None:
        """Watch until the arm has stood still for a moment, if it can be read at all."""
        loop = self.loop
        moved, deadline = loop.time, loop.time + _SETTLING_TIMEOUT_S
        while loop.time - moved < _SETTLING_S and loop.time < deadline:
            self._watch()
            moved = moved if is_resting(loop.state) else loop.time

    def _watch(self) -> None:
        found = self.loop.tick()
        if found is not None and found.kind == "signal":
            raise _Quit
