"""Demonstrations in a maze: shortest routes, shaken as widely as the free space allows.

A path is a chain of springs that resists bending and is pushed off the walls. Metropolis sampling
of that chain gives paths that wander in the open and keep to the middle of a narrow passage, which
is what the tube has to learn.
"""

import math
from itertools import combinations

import numpy as np
from numpy.random import Generator

from foresight_isaac.control.maze.drafts import WAYPOINTS, clearances
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.polyline import arclength, resample
from foresight_isaac.scenario.maze_layout import ROOM, Maze

_PLACES, _MIN_TRIP = 22, 0.35
_CELL_M = 0.025
_STRETCH, _BEND, _MARGIN, _SOFTNESS = 0.045, 0.02, 0.035, 0.012
"""Deviations and distances, as shares of the route's length."""
_WARM_UP, _MOVES = 1, 150
"""Samples that are thrown away, and the moves from one sample to the next."""


def shortest_routes(maze: Maze, rng: Generator) -> Array:
    """Routes [B, WAYPOINTS, 2] between random places that lie well apart."""
    places = [point for point in rng.random((_PLACES, 2)) * maze.size if maze.fits(point, ROOM)]
    routes = [
        maze.roadmap.route(start, goal, costs)
        for (start, _), (goal, costs) in combinations(
            [(place, maze.roadmap.costs_to(place)) for place in places], 2
        )
        if math.dist(start, goal) >= _MIN_TRIP * lengths(maze.size)
    ]
    found = [resample(route, WAYPOINTS) for route in routes if route is not None]
    return np.reshape(found, (-1, WAYPOINTS, 2))


def shake(maze: Maze, routes: Array, count: int, rng: Generator) -> Array:
    """Paths [B, count, WAYPOINTS, 2] round each route. The walls are soft, so a few graze one."""
    free = routes[0, 0]
    centres = (np.arange(_CELL_M / 2, side, _CELL_M) for side in maze.size)
    cells = np.stack(np.meshgrid(*centres, indexing="ij"), axis=-1)
    room = clearances(cells - free, maze.walls - np.tile(free, 2)) - maze.radius
    dice = rng.random((len(routes), _WARM_UP + count, _MOVES, 5), np.float32)
    return _sample_chains(routes, room, dice)[:, _WARM_UP:]


@kernel
def _sample_chains(routes: Array, room: Array, dice: Array) -> Array:
    """The chains [B, S, WAYPOINTS, 2] after each round of moves; `dice` [B, S, moves, 5]."""
    paths = np.empty((len(routes), dice.shape[1], WAYPOINTS, 2))
    for row in range(len(routes)):
        path, length = routes[row].copy(), arclength(routes[row])[-1]
        for sample in range(dice.shape[1]):
            _metropolis(path, length, room, dice[row, sample])
            for index in range(WAYPOINTS):
                paths[row, sample, index, 0] = path[index, 0]
                paths[row, sample, index, 1] = path[index, 1]
    return paths


@kernel
def _metropolis(path: Array, length: float, room: Array, dice: Array) -> None:
    """Each move pushes a smooth bump into the chain, and takes it out again if it is refused."""
    for move in range(len(dice)):
        centre, reach = dice[move, 0] * (WAYPOINTS - 1), 2 + 9 * dice[move, 1] ** 2
        size = 1.6 * _STRETCH * length * math.sqrt(reach)
        dx, dy = size * (dice[move, 2] - 0.5), size * (dice[move, 3] - 0.5)
        first = max(math.ceil(centre - reach), 1)
        last = min(math.floor(centre + reach), WAYPOINTS - 2)
        before = _energy(path, first, last, length, room)
        _push(path, first, last, centre, reach, dx, dy)
        if dice[move, 4] > math.exp(before - _energy(path, first, last, length, room)):
            _push(path, first, last, centre, reach, -dx, -dy)


@kernel
def _push(
    path: Array, first: int, last: int, centre: float, reach: float, dx: float, dy: float
) -> None:
    for index in range(first, last + 1):
        height = (1 - ((index - centre) / reach) ** 2) ** 2
        path[index, 0] += height * dx
        path[index, 1] += height * dy


@kernel
def _energy(path: Array, first: int, last: int, length: float, room: Array) -> float:
    """The terms that depend on the waypoints from `first` to `last`."""
    stretch = bend = intrusion = 0.0
    for index in range(first, last + 2):
        dx, dy = path[index, 0] - path[index - 1, 0], path[index, 1] - path[index - 1, 1]
        stretch += dx * dx + dy * dy
        for back in (0.25, 0.75):
            x, y = path[index, 0] - back * dx, path[index, 1] - back * dy
            column = min(max(int(x * (1 / _CELL_M)), 0), room.shape[0] - 1)
            row = min(max(int(y * (1 / _CELL_M)), 0), room.shape[1] - 1)
            intrusion += max(_MARGIN * length - room[column, row], 0.0) ** 2
    for index in range(max(first - 1, 1), min(last + 2, WAYPOINTS - 1)):
        for axis in range(2):
            bend += (path[index - 1, axis] - 2 * path[index, axis] + path[index + 1, axis]) ** 2
    return (stretch / _STRETCH**2 + bend / _BEND**2 + intrusion / _SOFTNESS**2) / (2 * length**2)
