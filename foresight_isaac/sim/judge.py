"""Counting contacts from true geometry. Planners have no part in it."""

import math
from dataclasses import dataclass

HARD_DEPTH_M = 0.10
APART_M = 0.001
"""A contact lasts until the gap is this wide, so that a scrape counts once."""


@dataclass
class Contact:
    """One distinct overlap: with what, when it began, and its greatest depth."""

    other: str
    time_s: float
    depth_m: float


class Judge:
    """The tally of an episode.

    Attributes:
        clearance: The least gap at the last physics step.
        min_clearance: The least so far.
    """

    def __init__(self) -> None:
        self.contacts: list[Contact] = []
        self.clearance = self.min_clearance = math.inf
        self._open: dict[str, Contact] = {}

    @property
    def hard_collisions(self) -> int:
        """Contacts deeper than 0.10 m."""
        return sum(contact.depth_m > HARD_DEPTH_M for contact in self.contacts)

    def record(self, time: float, clearance: float, close: dict[str, float]) -> None:
        """One physics step: the least gap, and the gap to everything nearer than `APART_M`."""
        self.clearance, self.min_clearance = clearance, min(clearance, self.min_clearance)
        if not (close or self._open):
            return
        self._open = {name: contact for name, contact in self._open.items() if name in close}
        for name, gap in close.items():
            if name in self._open:
                self._open[name].depth_m = max(self._open[name].depth_m, -gap)
            elif gap < 0:
                self._open[name] = Contact(name, time, -gap)
                self.contacts.append(self._open[name])
