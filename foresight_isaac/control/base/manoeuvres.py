"""Choosing the ways of passing or waiting: the one part of crowd planning that is not convex."""

from typing import NamedTuple

import numpy as np

from foresight_isaac.control.base.crowd_problem import CrowdProblem, evaluate
from foresight_isaac.control.base.plans import fan
from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import nearest_to_origin, norm

_TURNS = np.radians([0, -15, 15, -30, 30, -50, 50, -75, 75, -105, 105, -140, 140, 180])
_VELOCITIES = [*np.exp(1j * _TURNS[1:]), *0.4 * np.exp(1j * _TURNS), 0j]
_DODGES = [*np.exp(1j * np.radians([0, -35, 35, -80, 80, -135, 135])), 0j]
_LOYALTY = 0.2
"""Taken off the last plan's cost, so that near ties do not make the robot dither."""
_WORTH_SOLVING = 1.5
"""A QP seldom saves enough to be worth solving for a way that costs this many times the best."""


class Way(NamedTuple):
    """A plan [T, 2] to start from, the route's velocities [T, 2] along it, and its head start."""

    plan: Array
    wanted: Array
    bonus: float


def swerves_within(horizon: float) -> Array:
    """The rows that `fan` takes. The first is the last plan."""
    durations = [duration for duration in (0.5, 1.25, 2.5) if duration < horizon] + [horizon]
    later = [start for start in (1.0, 2.0, 3.0) if start < horizon]
    rows = [(0j, start, 0.0, 1.0) for start in (horizon, *later, 0.0)]
    rows += [(velocity, 0, end, 1) for end in durations for velocity in _VELOCITIES]
    if horizon > 2:
        rows += [(velocity, 0, end, 0) for end in (0.75, 1.5) for velocity in _DODGES]
        rows += [(velocity, start, start + 1, 1) for start in later for velocity in _DODGES]
    return np.array([(velocity.real, velocity.imag, *times) for velocity, *times in rows])


def find_ways(
    problem: CrowdProblem, route: Array, previous: Array, people: Array, swerves: Array, count: int
) -> list[Way]:
    """Up to `count` of the cheapest plans in the fan, no two of which pass everyone alike.

    Args:
        problem: The tick.
        route: [L, 2] from the robot.
        previous: [T, 2] the last plan.
        people: [B, T + 1, 2] the bodies' paths under that plan.
        swerves: From `swerves_within`.
        count: At least one.
    """
    keep = problem.wall_distance + 0.02
    plans, paths, wanted = fan(problem.base, route, problem.walls, keep, previous, swerves)
    costs = evaluate(problem, people, plans, paths, wanted)[0].sum(1)
    costs[0] -= _LOYALTY
    order = costs.argsort()
    order = order[costs[order] <= _WORTH_SOLVING * abs(costs[order[0]])]
    chosen = _distinct(order, paths, people, problem.bodies.safe, count).tolist()
    return [Way(plans[row], wanted[row], _LOYALTY * (row == 0)) for row in chosen]


@kernel
def _distinct(order: Array, paths: Array, people: Array, safe: Array, count: int) -> Array:
    """The first rows of `order`, such that a body comes between each two of their paths."""
    chosen, found = np.empty(count, np.int64), 0
    for row in order:
        if found == count:
            break
        new = True
        for other in chosen[:found]:
            new = new and _is_split(paths[row], paths[other], people, safe)
        if new:
            chosen[found] = row
            found += 1
    return chosen[:found]


@kernel
def _is_split(first: Array, second: Array, people: Array, safe: Array) -> bool:
    for t in range(1, len(first)):
        for b in range(len(people)):
            ax, ay = first[t, 0] - people[b, t, 0], first[t, 1] - people[b, t, 1]
            bx, by = second[t, 0] - people[b, t, 0], second[t, 1] - people[b, t, 1]
            if ax * bx + ay * by < 0 and norm(*nearest_to_origin(ax, ay, bx, by)) < safe[b, t - 1]:
                return True
    return False
