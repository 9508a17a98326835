"""Following one path after another to its end: giving way, and backing out when stuck."""

import numpy as np

from foresight_isaac.control.arm.cell import Cell
from foresight_isaac.control.arm.follower import OpenLoop
from foresight_isaac.control.arm.reference import Reference
from foresight_isaac.control.arm.yielding import Advice, Yielding
from foresight_isaac.core.messages import ArmObservation, Command, amended

_ARRIVED_RAD, _RESTING_RAD_S = 0.003, 0.03
_STUCK_S, _BACKING_S, _HEADWAY_S = 2.0, 0.8, 0.1


class Stuck(Exception):
    """The arm made no headway, and has backed out a little along the way that it came."""


def hold(note: str) -> Command:
    """Stand still."""
    return Command(velocity=np.zeros(7), note=note)


def is_resting(seen: ArmObservation) -> bool:
    """Whether no joint is moving."""
    return max(map(abs, seen.velocity.tolist())) < _RESTING_RAD_S


class Journey:
    """One reference, from the tick at which it is taken up."""

    def __init__(self, reference: Reference, follower: OpenLoop, yielding: Yielding) -> None:
        self.reference, self._follower, self._yielding = reference, follower, yielding
        # The best progress, and since when it has not been bettered.
        self._mark, self._since = -np.inf, np.inf

    def has_arrived(self, seen: ArmObservation) -> bool:
        """Whether the arm is at rest at the end."""
        return is_resting(seen) and bool(
            np.abs(seen.position - self.reference.points[-1]).max() < _ARRIVED_RAD
        )

    def step(self, seen: ArmObservation, cell: Cell, note: str) -> Command:
        """One tick, with `note` unless something is in the way. May raise `Stuck`."""
        reference, progress = self.reference, self.reference.progress(seen.position)
        if seen.held_back:
            self._mark, self._since = progress, seen.time
        stalled = seen.time - self._since
        if stalled > _STUCK_S + _BACKING_S:
            raise Stuck
        if stalled > _STUCK_S:
            advice = self._yielding.steadily(progress, -0.6, "backing out")
        else:
            advice = self._yielding.advise(seen.time, reference, progress)
            if progress > self._mark + _HEADWAY_S or advice.reason:
                self._mark, self._since = progress, seen.time
        if _is_idle(seen, advice):
            command = self._follower.play(seen, reference, advice)
        else:
            command = self._follower.step(seen, reference, cell, advice)
        return amended(command, note=advice.reason or note)


def _is_idle(seen: ArmObservation, advice: Advice) -> bool:
    """Whether rollouts would change nothing: the arm is held still, or waits with no hand near."""
    waiting = bool(advice.reason) and abs(advice.schedule[-1] - advice.schedule[0]) < 0.02
    return is_resting(seen) and (seen.held_back or (waiting and not len(advice.chances)))
