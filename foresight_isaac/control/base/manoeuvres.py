"""Choosing the ways of passing or waiting: the one part of crowd planning that is not convex."""

import math
from typing import NamedTuple

import numpy as np

from foresight_isaac.control.base.crowd_problem import CrowdProblem, evaluate
from foresight_isaac.control.base.plans import Tree, grow, root
from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import FIRST_STEP, kernel
from foresight_isaac.geometry.planar import nearest_to_origin, norm

_FAST = np.exp(1j * np.radians([0, -20, 20, -45, 45, -85, 85, -140, 140]))
_SLOW = 0.35 * np.exp(1j * np.radians([0, -75, 75, 180]))
_MOVES = np.concatenate([_FAST, _SLOW, [0]]).view(np.float64).reshape(-1, 2)
_MOVE_S = 0.4
"""A move lasts for as many steps as it takes to fill this."""
_APART_M, _APART_GROWTH, _COASTING_S, _HEADING_M = 0.12, 0.1, 0.4, 0.4
_LOYALTY = 0.2
"""Taken off the cost of starting as the last plan would, so that near ties cause no dithering."""
_WORTH_SOLVING = 5.0
"""A QP seldom saves enough to be worth solving for a way that costs this over the best."""


class Way(NamedTuple):
    """A plan [T, 2] to start from, the route's velocities [T, 2] along it, and its head start."""

    plan: Array
    wanted: Array
    bonus: float


def find_ways(
    problem: CrowdProblem, route: Array, previous: Array, people: Array, width: int, count: int
) -> list[Way]:
    """Up to `count` of the cheapest plans of a beam search, no two of which pass everyone alike.

    Args:
        problem: The tick.
        route: [L, 2] from the robot.
        previous: [T, 2] the last plan, which always stays in the beam.
        people: [B, T + 1, 2] the bodies' paths under that plan.
        width: How many plans are carried from one move to the next.
        count: At least one.
    """
    plans, wanted, bonuses = _search(problem, route, previous, people, _MOVES, width, count)
    return [Way(plans[row], wanted[row], bonus) for row, bonus in enumerate(bonuses.tolist())]


@kernel
def _search(
    problem: CrowdProblem,
    route: Array,
    previous: Array,
    people: Array,
    moves: Array,
    width: int,
    count: int,
) -> tuple[Array, Array, Array]:
    base, steps, walls = problem.base, problem.base.steps, problem.walls
    keep, tree, rows = problem.wall_distance + 0.02, root(base), np.zeros(1, np.int64)
    first, time = FIRST_STEP, 0.0
    while first < len(steps):
        last = min(first + math.ceil(_MOVE_S / steps[first]), len(steps))
        for t in range(first, last):
            time += steps[t]
        tree = grow(base, route, walls, keep, previous, moves, tree, rows, first, last)
        terms, _ = evaluate(problem, people, tree.plans, tree.paths, tree.wanted, first, last)
        if not first:
            terms[0, 0] -= _LOYALTY
        apart = _APART_M + _APART_GROWTH * time
        rows, first = _survivors(tree, terms, last, steps[last - 1], apart, width), last
    rows = _distinct(tree, rows, people, problem.bodies.safe, count)
    plans, wanted = np.empty((len(rows), len(steps), 2)), np.empty((len(rows), len(steps), 2))
    bonuses = np.full(len(rows), _LOYALTY)
    for way, row in enumerate(rows):
        for t, axis in np.ndindex(len(steps), 2):
            plans[way, t, axis] = tree.plans[row, t, axis]
            wanted[way, t, axis] = tree.wanted[row, t, axis]
            if not t and tree.plans[row, t, axis] != tree.plans[0, t, axis]:
                bonuses[way] = 0
    return plans, wanted, bonuses


@kernel
def _survivors(tree: Tree, terms: Array, tip: int, step: float, apart: float, width: int) -> Array:
    """Add `terms` to the costs. Returns row 0, and the cheapest rows that end up `apart`."""
    count, costs, headings = len(terms), tree.costs, tree.headings
    points = np.empty((2, count))
    for c in range(count):
        for term in range(terms.shape[1]):
            costs[c] += terms[c, term]
        for axis in range(2):
            here, before = tree.paths[c, tip, axis], tree.paths[c, tip - 1, axis]
            points[axis, c] = here + (here - before) * _COASTING_S / step
    rows, found, open_, waiting = np.zeros(width + 1, np.int64), 1, np.arange(count), count
    best = costs.argmin()
    for _ in range(width):
        if best:
            rows[found] = best
            found += 1
        x, y, heading, kept, cheapest = points[0, best], points[1, best], headings[best], 0, np.inf
        for slot in range(waiting):
            c = open_[slot]
            turn = _HEADING_M * (headings[c] - heading)
            if (points[0, c] - x) ** 2 + (points[1, c] - y) ** 2 + turn**2 > apart**2:
                open_[kept] = c
                kept += 1
                if costs[c] < cheapest:
                    best, cheapest = c, costs[c]
        if not kept:
            break
        waiting = kept
    return rows[:found]


@kernel
def _distinct(tree: Tree, rows: Array, people: Array, safe: Array, count: int) -> Array:
    """The cheapest `rows`, such that a body comes between each two of their paths."""
    chosen, found, paths, costs = np.empty(count, np.int64), 0, tree.paths, tree.costs
    for slot in range(1, len(rows)):  # All but the first are in order already.
        if costs[rows[slot]] < costs[rows[slot - 1]]:
            rows[slot], rows[slot - 1] = rows[slot - 1], rows[slot]
    for row in rows:
        if found == count or costs[row] > costs[rows[0]] + _WORTH_SOLVING:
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
