"""Taking turns with a person, over longer times than a forecast covers.

A hand that comes near freezes the arm, by the separation rule, long before the arm could leave a
shelf. So the arm waits outside where the hand has been or may come, and goes in when it has the
most time: just after the hand has left.
"""

import math
from collections import deque

import numpy as np

from foresight_isaac.control.arm.config import YieldingCfg
from foresight_isaac.control.arm.outline import capsule_gaps
from foresight_isaac.core.arrays import Array, lengths

_ENTERS_M, _LEAVES_M, _WITHIN_REACH_M = 0.2, 0.3, 1.5
"""A visit begins and ends at these gaps from the route. A farther hand is nobody's concern."""
_HAUNTS, _HAUNT_SPACING_M, _HAUNT_RADIUS_M = 40, 0.07, 0.16
_DEEP_M = 0.08
"""This far inside, the arm is in harm's way, and had better go on than stop."""
_JUST_LEFT_S = 3.0


class Turns:
    """Remembers a person's visits to the arm's route.

    Attributes:
        going: Whether it is the arm's turn.
    """

    def __init__(self, cfg: YieldingCfg) -> None:
        self._cfg = cfg
        self._haunts: deque[Array] = deque(maxlen=_HAUNTS)
        self._visiting = self.going = False
        self._away_since: float | None = None
        self._has_left, self._longest_away = False, 0.0
        self._presumed = np.empty((0, 7))
        self._route: Array | None = None
        self._depths: Array | None = None

    def watch(self, time: float, hands: Array, route: Array, target: Array | None) -> None:
        """Take in capsules [N, 7], the arm's spheres [L, S, 4] on its way, and what it is after."""
        if route is not self._route:
            self._route, self._depths, self._presumed = route, None, np.empty((0, 7))
        gaps = capsule_gaps(route, hands[None]).min(0)
        visitors = hands[gaps < (_LEAVES_M if self._visiting else _ENTERS_M)]
        for hand in visitors:
            self._remember(hand)
        if len(visitors) and not self._visiting and self._has_left:
            self._longest_away = max(self._longest_away, time - (self._away_since or time))
        if len(visitors) or (self._away_since is None and len(hands)):
            self._away_since, self.going = time, False
        self._has_left |= self._visiting and not len(visitors)
        self._visiting = bool(len(visitors))
        if target is not None and not len(self._presumed) and len(hands):
            palms = hands[lengths(hands[:, :3] - target) < _WITHIN_REACH_M, :3]
            self._presumed = np.array([[*palm, *target, self._cfg.zone] for palm in palms])
            self._depths = None if len(palms) else self._depths

    def wait_at(self, time: float, progress: float, times: Array) -> float:
        """The time along the route, whose poses are at `times` [L], at which to stop; or inf."""
        if self._away_since is None or self.going:
            return math.inf
        depths, here = self._route_depths(), int(times[:-1].searchsorted(progress))
        deep, gate = np.flatnonzero(depths[here:] > _DEEP_M), math.inf
        if len(deep) and deep[0] > 0:
            clear = np.flatnonzero(depths[here : here + deep[0]] <= 0)
            gate = times[here + clear[-1]] if len(clear) else progress
        away, ahead = time - self._away_since, gate - progress if gate < math.inf else 0.0
        just_left = self._has_left and away + ahead < _JUST_LEFT_S
        given_up = away >= max(self._cfg.patience_s, 1.2 * self._longest_away)
        self.going = not self._visiting and (just_left or given_up)
        return math.inf if self.going else gate

    def _remember(self, hand: Array) -> None:
        if all(math.dist(hand[:3], haunt[:3]) > _HAUNT_SPACING_M for haunt in self._haunts):
            self._haunts.append(np.append(hand[:6], _HAUNT_RADIUS_M))
            self._depths = None

    def _route_depths(self) -> Array:
        """How far [L] each pose reaches into where a hand has been, or may come."""
        if self._depths is None:
            assert self._route is not None
            zone = np.array([*self._haunts, *self._presumed]).reshape(1, -1, 7)
            self._depths = -capsule_gaps(self._route, zone).min(1, initial=math.inf)
        return self._depths
