"""From the prior's modes to a free path: check, repair, or else search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from foresight_isaac.control.arm.free_space import FreeSpace
from foresight_isaac.control.arm.paths import WAYPOINTS, path_length, smooth
from foresight_isaac.control.arm.search import plan_path
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import PathSource
from foresight_isaac.core.solids import Solid
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel

Prior = Callable[[Array, Array, tuple[Solid, ...], bool], Tubes | None]
Routing = Literal["checked", "decoded", "straight"]
"""Ours, then the baselines': the likeliest mode whatever it hits, and the straight line."""

_LEAST_ODDS, _LONGEST_DETOUR = 0.1, 1.2
_RANGES, _MIDDLES = panda.UPPER - panda.LOWER, (panda.UPPER + panda.LOWER) / 2


class Transit(NamedTuple):
    """A path [L, 7], its learned tube [L, 7, 7] (NaN where it has none), and its origin."""

    path: Array
    covariances: Array
    source: PathSource

    def extended(self, before: Array, after: Array) -> "Transit":
        """With straight moves [M, 7] added, which share their end point with this path."""
        padding = (len(before) - 1, len(after) - 1), (0, 0), (0, 0)
        covariances = np.pad(self.covariances, padding, constant_values=np.nan)
        return Transit(np.vstack([before[:-1], self.path, after[1:]]), covariances, self.source)

    def pinned(self, goal: Array) -> "Transit":
        """Bent, more and more along the way, to end at `goal` [7]."""
        shares = np.linspace(0, 1, len(self.path))[:, None]
        return self._replace(path=self.path + shares * (goal - self.path[-1]))


def without_tube(path: Array) -> Transit:
    """A path that the prior had no part in."""
    return Transit(path, np.full((len(path), 7, 7), np.nan), "geometric")


def tightest_width(mode: Transit) -> float:
    """The least eigenvalue of the tube between its pinned ends, in shares of each joint's range."""
    return float(np.linalg.eigvalsh(mode.covariances[1:-1] / np.outer(_RANGES, _RANGES)).min())


def roundabout(ways: list[Transit]) -> Array:
    """Whether each is much longer than the shortest."""
    spans = np.array([path_length(way.path) for way in ways])
    return spans > _LONGEST_DETOUR * spans.min(initial=np.inf)


@dataclass(frozen=True)
class Router:
    """Without a `prior`, every path is geometric, which is how demonstrations are made."""

    margin: float
    prior: Prior | None
    rng: Generator
    routing: Routing = "checked"

    def modes(
        self, start: Array, facing: Array | None, obstacles: tuple[Solid, ...], loaded: bool
    ) -> list[Transit]:
        """The prior's likely paths, the one that is widest at its tightest point first (D.7.3)."""
        if self.prior is None or facing is None:
            return []
        if (tubes := self.prior(start, facing, obstacles, loaded)) is None:
            return []
        modes = []
        for mode in np.flatnonzero(tubes.weights[0] >= _LEAST_ODDS * tubes.weights[0, 0]):
            covariances = np.full((WAYPOINTS, 7, 7), np.nan)
            covariances[1:-1] = tubes.covariances[0, mode, : WAYPOINTS - 2, :7, :7]
            path = np.vstack([start, tubes.means[0, mode, : WAYPOINTS - 1, :7]])
            # Far outside its training set, what the prior says is not even worth repairing.
            if (np.abs(path - _MIDDLES) < _RANGES).all() and np.isfinite(covariances[1:-1]).all():
                modes.append(Transit(path, covariances, "learned"))
        if self.routing == "decoded":
            return modes[:1]
        # A way that is wide only because it is roundabout comes last.
        order = np.lexsort((-np.array(list(map(tightest_width, modes))), roundabout(modes)))
        return [modes[index] for index in order]

    def fit(
        self, model: CollisionModel, mode: Transit, goal: Array, repair: bool
    ) -> Transit | None:
        """The mode ending at `goal` if that is free, after moving it clear if it may `repair`."""
        mode = mode.pinned(goal)
        if self.routing == "decoded":
            return mode
        ends = mode.path[[0, -1]]
        space = FreeSpace.between(model, ends, self.margin)
        if repair:
            mode = mode._replace(path=smooth(model, mode.path), source="repaired")
        # Outside its training set, the prior may propose a detour round nothing.
        detour = path_length(mode.path) > _LONGEST_DETOUR * path_length(ends)
        return mode if space.admits(mode.path) and not (detour and space.admits(ends)) else None

    def search(self, model: CollisionModel, start: Array, goal: Array) -> Transit | None:
        """A path from geometry alone. Failing a roomy one, one with only the room of its ends."""
        ends = np.array([start, goal])
        if self.routing != "checked":
            return without_tube(ends)
        roomy = FreeSpace.between(model, ends, self.margin)
        for space in (roomy, roomy.relaxed()):
            if (path := plan_path(space, start, goal, self.rng)) is not None:
                return without_tube(path)
        return None
