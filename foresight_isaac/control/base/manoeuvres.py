"""Choosing the ways of passing or waiting: the one part of crowd planning that is not convex."""

import math
from typing import NamedTuple

import numpy as np

from foresight_isaac.control.base.crowd_problem import CrowdProblem, evaluate
from foresight_isaac.control.base.plans import Tree, grow
from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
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
    base, steps = problem.base, problem.base.steps.tolist()
    guide = route, problem.walls, problem.wall_distance + 0.02, previous, _MOVES
    tree, rows, first, time = Tree.root(base), np.zeros(1, np.int64), 0, 0.0
    while first < len(steps):
        last = min(first + math.ceil(_MOVE_S / steps[first]), len(steps))
        time += sum(steps[first:last])
        tree = grow(base, *guide, tree, rows, first, last)
        terms, _ = evaluate(problem, people, tree.plans, tree.paths, tree.wanted, first, last)
        if not first:
            terms[0, 0] -= _LOYALTY
        rows = _survivors(
            tree, terms, last, steps[last - 1], _APART_M + _APART_GROWTH * time, width
        )
        first = last
    rows = rows[tree.costs[rows].argsort(kind="stable")]
    rows = rows[tree.costs[rows] <= tree.costs[rows[0]] + _WORTH_SOLVING]
    start = tree.plans[0, 0].tolist()
    return [
        Way(tree.plans[row], tree.wanted[row], _LOYALTY * (tree.plans[row, 0].tolist() == start))
        for row in _distinct(rows, tree.paths, people, problem.bodies.safe, count).tolist()
    ]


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
