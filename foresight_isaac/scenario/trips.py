"""Seeded places and routes within a scenario's regions."""

from functools import lru_cache

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.settings import SettingError
from foresight_isaac.geometry.planar import wall_distance, wall_distances
from foresight_isaac.geometry.routes import Roadmap
from foresight_isaac.scenario.crowd import Corners, Region, RobotCfg, Trip

_ATTEMPTS = 50


@lru_cache(maxsize=8)
def shared_roadmap(walls: tuple[Corners, ...], radius: float) -> Roadmap:
    """Built once for all the seeds of a scenario, so it must not be changed."""
    return Roadmap(np.array(walls, dtype=np.float64).reshape(-1, 4), radius)


def draw_robot_trip(robot: RobotCfg, walls: tuple[Corners, ...], rng: Generator) -> Array:
    """A route [L, 2]. If no draw has one, just its ends: the planner is left to find that out."""
    roadmap = shared_roadmap(walls, robot.radius)
    route, ends = _draw(robot, "robot", roadmap, rng)
    return ends if route is None else route


def draw_route(
    trip: Trip,
    key: str,
    roadmap: Roadmap,
    rng: Generator,
    taken: Array | None = None,
    spread: float = 0.0,
) -> Array:
    """A trip [L, 2] that can be made.

    Args:
        trip: Its regions.
        key: Its name, for errors.
        roadmap: The walls, and the walker's radius.
        rng: Makes the choices.
        taken: [N, 2] people whom the start avoids, where there is room.
        spread: Both ends have this much more room, for a group.
    """
    route, ends = _draw(trip, key, roadmap, rng, taken, spread)
    if route is None:
        start, goal = ends.round(2).tolist()
        raise SettingError(key, f"the walls leave no way from {start} to {goal}")
    return route


def _draw(
    trip: Trip,
    key: str,
    roadmap: Roadmap,
    rng: Generator,
    taken: Array | None = None,
    spread: float = 0.0,
) -> tuple[Array | None, Array]:
    """A route and its ends. Part of a region may be shut off, as inside a pillar, so it retries."""
    for _ in range(_ATTEMPTS):
        (start_key, starts), (goal_key, goals) = _regions(trip, rng)
        start = _draw_point(starts, f"{key}.{start_key}", roadmap, spread, rng, taken)
        goal = _draw_point(goals, f"{key}.{goal_key}", roadmap, spread, rng)
        if (route := roadmap.route(start, goal, roadmap.costs_to(goal))) is not None:
            break
    return route, np.array([start, goal])


def _regions(trip: Trip, rng: Generator) -> list[tuple[str, Region]]:
    if trip.start is not None and trip.goal is not None:
        return [("start", trip.start), ("goal", trip.goal)]
    regions = trip.between or ()
    return [(f"between[{i}]", regions[i]) for i in rng.permutation(len(regions))[:2]]


def _draw_point(
    region: Region,
    key: str,
    roadmap: Roadmap,
    spread: float,
    rng: Generator,
    taken: Array | None = None,
) -> Array:
    corner, opposite = np.array(region[:2]), np.array(region[-2:])
    fitting, walls, radius = None, roadmap.walls, roadmap.radius + spread
    for _ in range(1 if len(region) == 2 else 200):
        point = corner + rng.random(2) * (opposite - corner)
        if wall_distance(point[0], point[1], walls) >= radius:
            fitting = point
            if taken is None or (lengths(taken - point) > 2.2 * roadmap.radius + spread).all():
                break
    if fitting is None:
        wall = wall_distances(point[0], point[1], walls).argmin()
        whose = "the group's" if spread else "the"
        raise SettingError(
            key,
            f"{list(region)} is inside walls[{wall}]; "
            f"valid places are at least {whose} radius, {radius:g} m, from every wall",
        )
    return fitting
