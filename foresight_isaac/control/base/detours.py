"""Routes round people who stand still.

Within any horizon, waiting in front of a wide group is cheaper than going round it, and stays so
for ever. The route therefore has to know about them.
"""

import math

import numpy as np

from foresight_isaac.core.arrays import Array, unit_circle
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import is_clear, nearest_to_origin, norm, wall_distance
from foresight_isaac.geometry.polyline import arclength
from foresight_isaac.geometry.routes import Roadmap

_RING = unit_circle(12)
_RING_ROOM = (0.35, 0.2, 0.05)
_FREE_DETOUR_M = 4.0


class Detours:
    """Accepts a detour as long as the distance that waiting has cost so far, and a little more."""

    def __init__(self, speed: float) -> None:
        self._speed, self._blocked_since = speed, math.inf

    def route(
        self,
        time: float,
        route: Array,
        standing: Array,
        berth: float,
        roadmap: Roadmap,
        costs: Array,
    ) -> Array:
        """The route [L, 2], or the shortest that passes `berth` from everyone `standing` [S, 2].

        `costs` are the roadmap's to the route's end.
        """
        spare = _FREE_DETOUR_M + self._speed * max(time - self._blocked_since, 0.0)
        map_ = roadmap.nodes, costs, roadmap.walls, roadmap.radius
        blocked, route = _detour(route, standing, berth, arclength(route)[-1] + spare, *map_)
        self._blocked_since = min(self._blocked_since, time) if blocked else math.inf
        return route


@kernel
def _detour(
    route: Array,
    standing: Array,
    berth: float,
    longest: float,
    corners: Array,
    costs: Array,
    walls: Array,
    radius: float,
) -> tuple[bool, Array]:
    """Whether the route is blocked, and the route to take."""
    start, goal, discs = route[0], route[-1], np.empty((len(standing), 3))
    for row, (x, y) in enumerate(standing):
        # Whoever is within the berth of either end only has to be no nearer on the way.
        ends = min(norm(x - start[0], y - start[1]), norm(x - goal[0], y - goal[1]))
        discs[row, 0], discs[row, 1], discs[row, 2] = x, y, min(berth, 0.98 * ends)
    if _avoids(route, discs):
        return False, route
    rings = _rings(standing, berth, walls, radius)
    nodes = np.concatenate((route[:1], route[-1:], rings, corners))
    remaining, first_corner = np.empty(len(nodes)), len(nodes) - len(corners)
    for n, (x, y) in enumerate(nodes):
        remaining[n] = (
            norm(x - goal[0], y - goal[1]) if n < first_corner else costs[n - first_corner]
        )
    found = _search(nodes, remaining, longest, discs, walls, radius)
    return True, nodes[found] if len(found) else route


@kernel
def _passes(ax: float, ay: float, bx: float, by: float, discs: Array) -> bool:
    for d in range(len(discs)):
        x, y = discs[d, 0], discs[d, 1]
        if norm(*nearest_to_origin(ax - x, ay - y, bx - x, by - y)) < discs[d, 2]:
            return False
    return True


@kernel
def _avoids(route: Array, discs: Array) -> bool:
    for leg in range(1, len(route)):
        if not _passes(route[leg - 1, 0], route[leg - 1, 1], route[leg, 0], route[leg, 1], discs):
            return False
    return True


@kernel
def _rings(standing: Array, berth: float, walls: Array, radius: float) -> Array:
    """Waypoints round each person, as far out as the walls and the others allow."""
    points, count = np.empty((len(standing) * len(_RING), 2)), 0
    for person in standing:
        for bearing in _RING:
            for room in _RING_ROOM:
                x, y = (
                    person[0] + (berth + room) * bearing[0],
                    person[1] + (berth + room) * bearing[1],
                )
                free = wall_distance(x, y, walls) > radius
                for other in standing:
                    free = free and norm(x - other[0], y - other[1]) > berth + 0.9 * room
                if free:
                    points[count, 0], points[count, 1] = x, y
                    count += 1
                    break
    return points[:count]


@kernel
def _search(
    nodes: Array, remaining: Array, longest: float, discs: Array, walls: Array, radius: float
) -> Array:
    """A* from node 0 to node 1: the rows on the way, or none if it would be over `longest`."""
    travelled, parents = np.full(len(nodes), math.inf), np.zeros(len(nodes), np.int64)
    settled, travelled[0], here = np.zeros(len(nodes), np.bool_), 0.0, 0
    for end in range(2):
        radius = min(radius, 0.99 * wall_distance(nodes[end, 0], nodes[end, 1], walls))
    while here != 1:
        settled[here], x, y = True, nodes[here, 0], nodes[here, 1]
        best, bound = -1, longest
        for n in range(len(nodes)):
            if settled[n]:
                continue
            nx, ny = nodes[n, 0], nodes[n, 1]
            length = travelled[here] + norm(nx - x, ny - y)
            shorter = length < min(travelled[n], longest - remaining[n])
            if shorter and _passes(x, y, nx, ny, discs) and is_clear(x, y, nx, ny, walls, radius):
                travelled[n], parents[n] = length, here
            if travelled[n] + remaining[n] < bound:
                best, bound = n, travelled[n] + remaining[n]
        if best < 0:
            return parents[:0]
        here = best
    way, first = np.zeros(len(nodes), np.int64), len(nodes) - 1
    while here:
        way[first], here, first = here, parents[here], first - 1
    return way[first:]
