"""Where hands may be. A hand that is not detected is not absent."""

import math
from dataclasses import replace

from foresight_isaac.control.arm.limiter import HAND_SPEED
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Hand, Sight

_SAME_HAND_M = 0.4
"""A hand that turns up under a new id within this of a lost one is taken to be that one."""
_LARGEST_RADIUS_M = 2.0
_DOUBT_S = 0.5
"""How long the arm keeps waiting after the cameras last showed something they could not place."""


class HandMemory:
    """Keeps a hand lost inside the workspace [2, 3] as an obstacle that grows as fast as it moves.

    Attributes:
        both_saw_at: When both cameras last saw a hand.
    """

    def __init__(self, workspace: Array) -> None:
        self._workspace = workspace
        self._sightings: dict[int, tuple[float, Hand]] = {}
        self._captured = self.both_saw_at = -math.inf
        self._doubt, self._doubted_at = "", -math.inf

    def update(self, sight: Sight) -> None:
        """Take in the newest sight, which may be the same as last time."""
        if sight.captured <= self._captured:
            return
        self._captured, known = sight.captured, self._sightings
        seen = {hand.id: (sight.captured, hand) for hand in sight.hands}
        lost = {id: known[id] for id in known.keys() - seen.keys() if self._inside(known[id][1])}
        for hand in sight.hands:
            if hand.id not in known and lost:
                apart, id = min((math.dist(hand.palm, h.palm), h.id) for _, h in lost.values())
                if apart < _SAME_HAND_M:
                    del lost[id]
        self._sightings = lost | seen
        if seen:
            self.both_saw_at = sight.captured
        if sight.one_view or sight.unexplained:
            self._doubted_at = sight.captured
            self._doubt = (
                "a hand is in one view only" if sight.one_view else "something unknown is in view"
            )

    def hands(self, now: float) -> tuple[Hand, ...]:
        """Every hand, seen or lost, with the age of the newest images."""
        return tuple(
            replace(
                hand,
                age=max(now - self._captured, hand.age),
                radius=min(hand.radius + HAND_SPEED * (self._captured - seen), _LARGEST_RADIUS_M),
            )
            for seen, hand in self._sightings.values()
        )

    @property
    def doubt(self) -> str:
        """Why the arm must stand still although no hand can be placed; empty if it need not."""
        return self._doubt if self._captured - self._doubted_at < _DOUBT_S else ""

    @property
    def lost(self) -> bool:
        """Whether a hand has been missing for longer than a flicker."""
        return any(self._captured - seen > _DOUBT_S for seen, _ in self._sightings.values())

    def forget_lost(self) -> None:
        """The operator has looked, and says that they are gone."""
        sightings = self._sightings.items()
        self._sightings = {id: entry for id, entry in sightings if entry[0] == self._captured}

    def _inside(self, hand: Hand) -> bool:
        lower, upper = self._workspace
        return any(((lower <= end) & (end <= upper)).all() for end in (hand.palm, hand.elbow))
