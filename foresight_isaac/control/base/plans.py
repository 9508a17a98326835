"""Plans that a base can follow, and where they take it. Positions are relative to the robot.

A plan is the drive's rates [T, 2] at the end of each step: velocities, or twists. The rates change
linearly during a step's ramp, which is the whole step unless the base is very nimble.
"""

import math
from typing import NamedTuple

import numpy as np

from foresight_isaac.control.drives import DifferentialDrive, Motion
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.robots import BaseCfg
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import clip_length, norm, offset_from_wall

_PIECES, _NUDGE = 8, 1e-5
_URGENCY = 2.2
"""The wanted speed over the top speed. Above one, even slowing a little has a price."""
_FLAT_OUT = 1.3
"""Full speed over `max_speed`, since a base with limits per axis is faster on a diagonal."""
_SETTLING_S, _REVERSING_SHARE, _VERTEX_M = 0.4, 0.5, 0.4


class Base(NamedTuple):
    """A base's limits and state, and the steps of its plans.

    Attributes:
        lowest: [2] least of each rate.
        highest: [2] greatest of each rate.
        accel: [2] fastest change of each rate.
        steps: [T] seconds that each step lasts.
        ramps: [T] seconds of each step in which the rates change.
        sag: The farthest that the real motion strays from the chord of the first step, or of any
            as short.
        rates: [2] now.
    """

    differential: bool
    per_axis: bool
    lowest: Array
    highest: Array
    accel: Array
    steps: Array
    ramps: Array
    sag: float
    rates: Array
    heading: float

    @classmethod
    def of(cls, robot: BaseCfg, steps: Array) -> "Base":
        """At rest, for steps [T] that are no shorter than a tick."""
        differential = robot.drive == "differential"
        highest, accel = np.full(2, robot.max_speed), np.full(2, robot.max_accel)
        lowest, turning = -highest, 0.0
        if differential:
            drive = DifferentialDrive(robot)
            lowest, highest, accel[1] = drive.lowest, drive.highest, robot.max_turn_accel
            turning = robot.max_speed * robot.max_turn_rate
        ramps = np.minimum(steps, (2 * highest / accel).max())
        step, ramp = steps[0], ramps[0]
        bend = robot.max_accel * (ramp * (1 - ramp / (2 * step))) ** 2 / 2 + turning * step**2 / 8
        # The base ramps to each command as fast as it can, and so gets a little ahead of the plan.
        lead = robot.max_accel * min(1 / robot.rate_hz, ramp) ** 2 / 8
        limits = differential, robot.per_axis_speed, lowest, highest, accel
        return cls(*limits, steps, ramps, float(bend + lead), np.zeros(2), 0.0)

    def at(self, motion: Motion) -> "Base":
        """The same base in another state."""
        heading = float(motion.pose[2]) if self.differential else 0.0
        return self._replace(rates=motion.rates, heading=heading)


@kernel
def trace(base: Base, plan: Array) -> Array:
    """Positions [T + 1, 2] under a plan, starting now."""
    return _trace(base, plan, _PIECES)


@kernel
def _trace(base: Base, plan: Array, pieces: int) -> Array:
    path, pose = np.zeros((len(plan) + 1, 2)), (0.0, 0.0, base.heading)
    rates, differential = (base.rates[0], base.rates[1]), base.differential
    for t in range(len(plan)):
        after = plan[t, 0], plan[t, 1]
        pose = _move(differential, pose, rates, after, base.steps[t], base.ramps[t], pieces)
        path[t + 1, 0], path[t + 1, 1], rates = pose[0], pose[1], after
    return path


@kernel
def slopes(base: Base, plan: Array) -> Array:
    """Derivative [T + 1, 2, 2·T] of `trace` by the plan. For a holonomic base it is constant."""
    path, nudged = _trace(base, plan, 1), plan.copy()
    result = np.empty((len(path), 2, plan.size))
    for column in range(plan.size):
        nudged[column // 2, column % 2] += _NUDGE
        moved = _trace(base, nudged, 1)
        nudged[column // 2, column % 2] -= _NUDGE
        for t in range(len(path)):
            for axis in range(2):
                result[t, axis, column] = (moved[t, axis] - path[t, axis]) / _NUDGE
    return result


class Tree(NamedTuple):
    """C plans that have been grown as far as some step.

    Attributes:
        plans: [C, T, 2].
        paths: [C, T + 1, 2] that they make.
        wanted: [C, T, 2] the velocity that the route wants at each of their steps.
        headings: [C] at their tips.
        vertices: [C] of the route, that their tips head for.
        costs: [C] so far.
    """

    plans: Array
    paths: Array
    wanted: Array
    headings: Array
    vertices: Array
    costs: Array


@kernel
def root(base: Base) -> Tree:
    """One plan, with no steps yet."""
    plan, path = np.zeros((1, len(base.steps), 2)), np.zeros((1, len(base.steps) + 1, 2))
    return Tree(plan, path, plan, np.full(1, base.heading), np.full(1, 1), np.zeros(1))


@kernel
def grow(
    base: Base,
    route: Array,
    walls: Array,
    keep: float,
    previous: Array,
    moves: Array,
    tree: Tree,
    rows: Array,
    first: int,
    last: int,
) -> Tree:
    """Extend some of a tree's `rows` over the steps from `first` to `last`, in 1 + M ways each.

    The first way is the `previous` plan's [T, 2]. The others head for `moves` [M, 2], which are
    shares of full speed along the `route` [L, 2] and to its left, the route itself first.
    They slide along the `walls` [W, 4] at the distance `keep`. A child has its parent's cost.
    """
    count, steps, differential = len(rows) * (1 + len(moves)), base.steps, base.differential
    plans, wanted = np.empty((count, len(steps), 2)), np.empty((count, len(steps), 2))
    paths, headings = np.empty((count, len(steps) + 1, 2)), np.empty(count)
    vertices, costs = np.empty(count, np.int64), np.empty(count)
    top, brake = base.highest[0], base.accel[0]
    for c in range(count):
        parent, move = rows[c // (1 + len(moves))], c % (1 + len(moves)) - 1
        rates, paths[c, 0, 0], paths[c, 0, 1] = (base.rates[0], base.rates[1]), 0.0, 0.0
        for t in range(first):
            rates = tree.plans[parent, t, 0], tree.plans[parent, t, 1]
            for axis in range(2):
                plans[c, t, axis], wanted[c, t, axis] = rates[axis], tree.wanted[parent, t, axis]
                paths[c, t + 1, axis] = tree.paths[parent, t + 1, axis]
        pose = paths[c, first, 0], paths[c, first, 1], tree.headings[parent]
        vertex, costs[c] = tree.vertices[parent], tree.costs[parent]
        for t in range(first, last):
            (x, y, heading), step, ramp = pose, steps[t], base.ramps[t]
            vertex = _next_vertex(route, vertex, x, y)
            dx, dy = route[vertex, 0] - x, route[vertex, 1] - y
            distance, speed = max(norm(dx, dy), 1e-9), _URGENCY * top
            if vertex == len(route) - 1:
                speed = min(
                    speed, distance / max(step, _SETTLING_S), math.sqrt(2 * brake * distance)
                )
            dx, dy = dx / distance, dy / distance
            wanted[c, t, 0], wanted[c, t, 1] = speed * dx, speed * dy
            target = previous[t, 0], previous[t, 1]
            if move >= 0:
                along, left = moves[move, 0], moves[move, 1]
                speed = _FLAT_OUT * top if move else speed
                dx, dy = speed * (along * dx - left * dy), speed * (along * dy + left * dx)
                target = _sliding(_limited(dx, dy, top, base.per_axis), x, y, walls, keep, brake)
                if differential:
                    reverse = norm(along, left) < _REVERSING_SHARE and base.lowest[0] < 0
                    target = _twist(
                        target, heading + rates[1] * step / 2, step, base.accel[1], reverse
                    )
            if differential:
                after = (
                    _towards(rates[0], target[0], base.lowest[0], top, brake * ramp),
                    _towards(
                        rates[1], target[1], base.lowest[1], base.highest[1], base.accel[1] * ramp
                    ),
                )
            else:
                dx, dy = _limited(target[0], target[1], top, base.per_axis)
                dx, dy = clip_length(dx - rates[0], dy - rates[1], brake * ramp)
                after = rates[0] + dx, rates[1] + dy
            pose, rates = _move(differential, pose, rates, after, step, ramp, 1), after
            plans[c, t, 0], plans[c, t, 1] = after
            paths[c, t + 1, 0], paths[c, t + 1, 1] = pose[0], pose[1]
        headings[c], vertices[c] = pose[2], vertex
    return Tree(plans, paths, wanted, headings, vertices, costs)


Pair = tuple[float, float]
Pose = tuple[float, float, float]


@kernel
def _move(
    differential: bool, pose: Pose, before: Pair, after: Pair, step: float, ramp: float, pieces: int
) -> Pose:
    x, y, start = pose
    first, second = after[0] - before[0], after[1] - before[1]
    if not differential:
        return (
            x + after[0] * step - first * ramp / 2,
            y + after[1] * step - second * ramp / 2,
            start,
        )
    rolled, heading = 0.0, start
    for piece in range(1, pieces + 1):
        time = step * piece / pieces
        lost = min(time, ramp) * (1 - min(time, ramp) / (2 * ramp))
        distance, turned = after[0] * time - first * lost, start + after[1] * time - second * lost
        x += (distance - rolled) * math.cos((heading + turned) / 2)
        y += (distance - rolled) * math.sin((heading + turned) / 2)
        rolled, heading = distance, turned
    return x, y, heading


@kernel
def _next_vertex(route: Array, vertex: int, x: float, y: float) -> int:
    """The vertex to head for, once those that (x, y) is at or beyond are dropped."""
    while vertex < len(route) - 1:
        dx, dy = x - route[vertex, 0], y - route[vertex, 1]
        ax, ay = route[vertex, 0] - route[vertex - 1, 0], route[vertex, 1] - route[vertex - 1, 1]
        if dx * ax + dy * ay < 0 and dx * dx + dy * dy > _VERTEX_M**2:
            break
        vertex += 1
    return vertex


@kernel
def _limited(x: float, y: float, top: float, per_axis: bool) -> Pair:
    if not per_axis:
        return clip_length(x, y, top)
    scale = top / max(abs(x), abs(y), top)
    return x * scale, y * scale


@kernel
def _sliding(velocity: Pair, x: float, y: float, walls: Array, keep: float, brake: float) -> Pair:
    """The velocity at (x, y), less whatever part of it nears a wall too fast to stop."""
    (vx, vy), speed = velocity, abs(velocity[0]) + abs(velocity[1])
    sight = keep + speed * max(1.5 * _SETTLING_S, speed / brake)
    for w in range(len(walls)):
        dx, dy = offset_from_wall(x, y, walls[w])
        if dx * dx + dy * dy < sight * sight and dx * vx + dy * vy < 0:
            distance = norm(dx, dy)
            gap = max(distance - keep, 0.0)
            allowed = min(gap / (1.5 * _SETTLING_S), math.sqrt(brake * gap))
            excess = max(-(dx * vx + dy * vy) / distance - allowed, 0.0) / distance
            vx, vy = vx + excess * dx, vy + excess * dy
    return vx, vy


@kernel
def _twist(velocity: Pair, heading: float, step: float, accel: float, reverse: bool) -> Pair:
    """The twist that brings the base onto a velocity, backwards if that is allowed and nearer."""
    cos, sin = math.cos(heading), math.sin(heading)
    ahead, left = cos * velocity[0] + sin * velocity[1], cos * velocity[1] - sin * velocity[0]
    sign = -1.0 if reverse and ahead < 0 else 1.0
    error = math.atan2(sign * left, sign * ahead) if ahead or left else 0.0
    turn = min(abs(error) / max(step, _SETTLING_S), math.sqrt(accel * abs(error)))
    return ahead if reverse else max(ahead, 0.0), math.copysign(turn, error)


@kernel
def _towards(rate: float, target: float, lowest: float, highest: float, change: float) -> float:
    return min(max(min(max(target, lowest), highest), rate - change), rate + change)
