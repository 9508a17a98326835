"""From the prior's modes to the one path that the robot follows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from foresight_isaac.control.maze.config import PriorCfg
from foresight_isaac.control.maze.prior import MazePrior
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import BaseObservation
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.planar import is_clear, path_distance, wall_distance
from foresight_isaac.geometry.polyline import arclength, resample
from foresight_isaac.geometry.routes import Roadmap

_ROOM = (0.04, 0.002)
"""Metres that a repair keeps to spare: the first if there is such a way, else the second."""
_DETOUR = 1.3
"""A repaired path gives way to the shortest route if it is this many times as long."""


class Choice(NamedTuple):
    """A path [L, 2] from the robot to the goal, its tube, and a few words on its origin."""

    path: Array
    tubes: Tubes
    note: str


class PathFinder:
    """Chooses paths for a robot whose centre must stay `reach` metres from the walls."""

    def __init__(self, prior: MazePrior, cfg: PriorCfg, reach: float) -> None:
        self._prior, self._cfg, self._reach = prior, cfg, reach
        self._roadmaps: dict[float, Roadmap] = {}

    def __call__(self, seen: BaseObservation, rng: Generator) -> Choice | None:
        """None if a repair finds that the walls leave no way."""
        probabilities, tubes = self._prior.propose(seen.position, seen.goal, seen.walls)
        if self._cfg.mode == "random":
            tubes = _only(tubes, int(rng.choice(len(probabilities), p=probabilities)))
        for _ in range(self._cfg.refinements):
            tubes = self._prior.refine(tubes.means[:, 0], seen.walls)
        paths = tubes.means[:, 0]
        usable = [path_distance(path, seen.walls) > self._reach for path in paths]
        best = min(np.flatnonzero(usable), key=lambda row: _length(paths[row]), default=None)
        if self._cfg.repair:
            route = self._repaired(paths, seen.walls)
            if route is None:
                return None
            if best is None or _length(paths[best]) > _DETOUR * _length(route):
                tube = self._prior.refine(route[None], seen.walls)
                centre = resample(route, len(tube.times))[None, None]
                return Choice(route, replace(tube, means=centre), "repaired path")
        row = int(best or 0)  # The likeliest, if none is usable.
        note = "learned path" if usable[row] else "learned path, too near a wall"
        return Choice(paths[row], _only(tubes, row), note)

    def _repaired(self, paths: Array, walls: Array) -> Array | None:
        """The shortest of the repairs of paths [K, L, 2]."""
        for room in _ROOM:
            if room not in self._roadmaps or not np.array_equal(self._roadmaps[room].walls, walls):
                self._roadmaps[room] = Roadmap(walls, self._reach + room)
            roadmap = self._roadmaps[room]
            if (shortest := repair(paths[0, [0, -1]], roadmap)) is not None:
                repairs = [
                    mended for path in paths if (mended := repair(path, roadmap)) is not None
                ]
                best = min(repairs, key=_length, default=shortest)
                return best if _length(best) <= _DETOUR * _length(shortest) else shortest
        return None


def repair(path: Array, roadmap: Roadmap) -> Array | None:
    """The path [L, 2] less the waypoints that cannot be reached, with routes across the gaps."""
    walls, radius, mended = roadmap.walls, roadmap.radius, [path[0]]
    for remaining, point in zip(range(len(path) - 2, -1, -1), path[1:], strict=True):
        last = mended[-1]
        if is_clear(last[0], last[1], point[0], point[1], walls, radius):
            mended.append(point)
        elif not remaining or wall_distance(point[0], point[1], walls) > radius:
            if (route := roadmap.route(last, point, roadmap.costs_to(point))) is not None:
                mended.extend(route[1:])
            elif not remaining:
                return None
    return np.array(mended)


def _length(path: Array) -> float:
    return float(arclength(path)[-1])


def _only(tubes: Tubes, row: int) -> Tubes:
    fields = ("origins", "weights", "means", "covariances")
    return replace(tubes, **{name: getattr(tubes, name)[[row]] for name in fields})
