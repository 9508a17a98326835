"""One tick of crowd planning as plain arrays, and what any plan costs in it."""

import math
from typing import NamedTuple

import numpy as np

from foresight_isaac.control.base.plans import Base
from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel, vector_kernel
from foresight_isaac.geometry.planar import is_clear, norm, sweep_offset

TERMS = ("progress", "smoothness", "comfort", "danger", "wall")
DANGER_ONSET = 0.05
"""Danger costs (d² / 2 + this · d) at d metres inside the gap, so that even a graze has a price."""
_WALL_PRICE, _CROSSING_PRICE = 1e3, 1e6


class Bodies(NamedTuple):
    """B predicted paths to keep away from, relative to the robot. A person may have several.

    During step t, the robot must stay `safe[b, t]` plus `safe_sigmas` deviations from body b, and
    would like `allowance[t]` plus `comfort_sigmas` deviations more.

    Attributes:
        paths: [B, T + 1, 2] starting now, if the robot's displacements are zero.
        response: [R, 2·T, 2·T] derivative of the first R paths by those displacements.
        spread: [B, T, 2, 2] covariance at the end of each step.
        safe: [B, T] between centres; far below zero for a step in which the body does not count.
        allowance: [T].
    """

    paths: Array
    response: Array
    spread: Array
    safe: Array
    allowance: Array
    safe_sigmas: float
    comfort_sigmas: float


class Prices(NamedTuple):
    """The weight of each squared term at each step.

    Attributes:
        progress: [T] on the difference from the wanted velocity.
        smoothness: [T, 2] on the change of each rate.
        comfort: [T] on the share of its allowance that the nearest body is denied.
        danger: [T] on metres inside the safe distance.
    """

    progress: Array
    smoothness: Array
    comfort: Array
    danger: Array


class CrowdProblem(NamedTuple):
    """Everything is relative to the robot's position.

    Attributes:
        walls: [W, 4] within reach.
        wall_distance: From the robot's centre, to be kept along the chord of each step.
        certified: How many of the first steps a certificate covers.
    """

    base: Base
    bodies: Bodies
    prices: Prices
    walls: Array
    wall_distance: float
    certified: int


@kernel
def responding(bodies: Bodies, path: Array) -> Array:
    """The bodies' paths [B, T + 1, 2] if the robot follows `path` [T + 1, 2]."""
    paths, response, moves = bodies.paths.copy(), bodies.response, path[1:].ravel()
    for b in range(len(response)):
        for i in range(len(moves)):
            shift = 0.0
            for j in range(len(moves)):
                shift += response[b, i, j] * moves[j]
            paths[b, 1 + i // 2, i % 2] += shift
    return paths


@kernel
def evaluate(
    problem: CrowdProblem,
    people: Array,
    plans: Array,
    paths: Array,
    wanted: Array,
    first: int,
    last: int,
) -> tuple[Array, Array]:
    """`TERMS` [C, 5], and the metres [C] by which each plan misses being certified.

    This is plain geometry on each step's chord, with nothing linearised and nobody left out.

    Args:
        problem: The tick.
        people: [B, T + 1, 2] from `responding`.
        plans: [C, T, 2].
        paths: [C, T + 1, 2] that they make.
        wanted: [C, T, 2] velocities along the route.
        first: The first step that counts.
        last: The one after the last.
    """
    base, prices, walls, keep = problem.base, problem.prices, problem.walls, problem.wall_distance
    terms, shortfall = np.zeros((len(plans), len(TERMS))), np.zeros(len(plans))
    denied, inside = _intrusions(problem.bodies, people, paths, first, last)
    for c in range(len(plans)):
        for t in range(first, last):
            step, share, depth = base.steps[t], denied[t - first, c], inside[t - first, c]
            for axis in range(2):
                error = (paths[c, t + 1, axis] - paths[c, t, axis]) / step - wanted[c, t, axis]
                change = plans[c, t, axis] - (plans[c, t - 1, axis] if t else base.rates[axis])
                terms[c, 0] += prices.progress[t] * error**2 / 2
                terms[c, 1] += prices.smoothness[t, axis] * change**2 / 2
            terms[c, 2] += prices.comfort[t] * min(share, 1.0) ** 2 / 2
            terms[c, 3] += prices.danger[t] * depth * (depth / 2 + DANGER_ONSET)
            ax, ay, bx, by = paths[c, t, 0], paths[c, t, 1], paths[c, t + 1, 0], paths[c, t + 1, 1]
            room = keep
            if not is_clear(ax, ay, bx, by, walls, keep):
                for w in range(len(walls)):
                    room = min(room, norm(*sweep_offset(ax, ay, bx, by, walls[w])))
                terms[c, 4] += _WALL_PRICE * (keep - room) ** 2 if room else _CROSSING_PRICE
            if t < problem.certified:
                shortfall[c] = max(shortfall[c], depth, keep - room)
    return terms, shortfall


@vector_kernel
def _intrusions(
    bodies: Bodies, people: Array, paths: Array, first: int, last: int
) -> tuple[Array, Array]:
    """[steps, C] the worst share of an allowance denied, and metres inside a safe distance."""
    count, steps = len(paths), last - first
    lanes = np.empty((steps + 1, 2, count))
    for k in range(steps + 1):
        for c in range(count):
            lanes[k, 0, c], lanes[k, 1, c] = paths[c, first + k, 0], paths[c, first + k, 1]
    denied, inside = np.zeros((steps, count)), np.zeros((steps, count))
    low, high = bodies.safe_sigmas, bodies.comfort_sigmas
    for k, t in enumerate(range(first, last)):
        x0, y0, x1, y1 = lanes[k, 0], lanes[k, 1], lanes[k + 1, 0], lanes[k + 1, 1]
        share, depth, allowance = denied[k], inside[k], bodies.allowance[t]
        left, right, bottom, top = x0[0], x0[0], y0[0], y0[0]
        for c in range(count):
            left, right = min(left, x0[c], x1[c]), max(right, x0[c], x1[c])
            bottom, top = min(bottom, y0[c], y1[c]), max(top, y0[c], y1[c])
        for b in range(len(people)):
            ax, ay = people[b, t, 0], people[b, t, 1]
            bx, by, safe = people[b, t + 1, 0], people[b, t + 1, 1], bodies.safe[b, t]
            xx, yy = bodies.spread[b, t, 0, 0], bodies.spread[b, t, 1, 1]
            xy = 2 * bodies.spread[b, t, 0, 1]
            widest = safe + allowance + (low + high) * math.sqrt(xx + yy)
            beside = max(min(ax, bx) - right, left - max(ax, bx))
            if max(beside, min(ay, by) - top, bottom - max(ay, by)) > widest:
                continue
            for c in range(count):
                px, py = x0[c] - ax, y0[c] - ay
                dx, dy = x1[c] - bx - px, y1[c] - by - py
                along = min(max(-(px * dx + py * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
                px, py = px + along * dx, py + along * dy
                squared = px * px + py * py + 1e-12
                sigma = math.sqrt((xx * px * px + xy * px * py + yy * py * py) / squared + 1e-18)
                short = safe + low * sigma - math.sqrt(squared)
                # Adding a trace avoids a masked store, which is slow on AMD.
                share[c] = max(share[c], 1 + short / (allowance + high * sigma)) + 1e-300
                depth[c] = max(depth[c], short) + 1e-300
    return denied, inside
