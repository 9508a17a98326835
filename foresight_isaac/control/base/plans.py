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
_URGENCY = 1.3
"""The wanted speed over the top speed. Above one, even slowing a little has a price."""
_SETTLING_S, _REVERSING_S, _VERTEX_M = 0.4, 1.5, 0.4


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


@kernel
def fan(
    base: Base, route: Array, walls: Array, keep: float, previous: Array, swerves: Array
) -> tuple[Array, Array, Array]:
    """Plans that each leave the route [L, 2] for a while, then follow it.

    Args:
        base: The robot.
        route: From the robot to the goal.
        walls: [W, 4], which the plans slide along.
        keep: The distance that they try to keep from the walls.
        previous: [T, 2] the last plan.
        swerves: [C, 5] rows of along, left, start, end and pace. The plan is the previous one until
            the time `start`. Until `end` it heads along the route and to its left at those shares
            of the wanted speed, and after that it follows the route at the share `pace`.

    Returns:
        Plans [C, T, 2], their paths [C, T + 1, 2], and the velocity [C, T, 2] that the route wants
        at each of their steps.
    """
    count, steps, ramps, differential = len(swerves), base.steps, base.ramps, base.differential
    plans, paths = np.empty((count, len(steps), 2)), np.zeros((count, len(steps) + 1, 2))
    wanted, top, brake = np.empty_like(plans), base.highest[0], base.accel[0]
    lowest, highest = (base.lowest[0], base.lowest[1]), (top, base.highest[1])
    accel = brake, base.accel[1]
    for c in range(count):
        pose, rates = (0.0, 0.0, base.heading), (base.rates[0], base.rates[1])
        along, left, start, end, pace = swerves[c]
        vertex, time, vx, vy = 1, 0.0, 0.0, 0.0
        for t, step in enumerate(steps):
            x, y, heading = pose
            vertex = _next_vertex(route, vertex, x, y)
            dx, dy = route[vertex, 0] - x, route[vertex, 1] - y
            distance, speed = max(norm(dx, dy), 1e-9), _URGENCY * top
            if vertex == len(route) - 1:
                speed = min(speed, distance / max(step, _SETTLING_S), math.sqrt(brake * distance))
            dx, dy = dx * speed / distance, dy * speed / distance
            wanted[c, t, 0], wanted[c, t, 1] = dx, dy
            middle, time = time + step / 2, time + step
            if middle < start:
                target = previous[t, 0], previous[t, 1]
            else:
                if middle < end:
                    scale = _URGENCY * top / max(speed, 1e-9)
                    dx, dy = scale * (along * dx - left * dy), scale * (along * dy + left * dx)
                else:
                    dx, dy = pace * dx, pace * dy
                target = _limited(dx, dy, top, base.per_axis)
                target = _sliding(target, x + vx * step / 2, y + vy * step / 2, walls, keep, brake)
                if differential:
                    reverse = middle < end <= start + _REVERSING_S and lowest[0] < 0
                    target = _twist(target, heading + rates[1] * step / 2, step, accel[1], reverse)
            if differential:
                after = (
                    _towards(rates[0], target[0], lowest[0], highest[0], accel[0] * ramps[t]),
                    _towards(rates[1], target[1], lowest[1], highest[1], accel[1] * ramps[t]),
                )
            else:
                dx, dy = _limited(target[0], target[1], top, base.per_axis)
                dx, dy = clip_length(dx - rates[0], dy - rates[1], brake * ramps[t])
                after = rates[0] + dx, rates[1] + dy
            pose, rates = _move(differential, pose, rates, after, step, ramps[t], 1), after
            vx, vy = (pose[0] - x) / step, (pose[1] - y) / step
            plans[c, t, 0], plans[c, t, 1] = after
            paths[c, t + 1, 0], paths[c, t + 1, 1] = pose[0], pose[1]
    return plans, paths, wanted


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
        if dx * ax + dy * ay < 0 and norm(dx, dy) > _VERTEX_M:
            break
        vertex += 1
    return vertex


@kernel
def _limited(x: float, y: float, top: float, per_axis: bool) -> Pair:
    scale = top / max(max(abs(x), abs(y)) if per_axis else norm(x, y), top)
    return x * scale, y * scale


@kernel
def _sliding(velocity: Pair, x: float, y: float, walls: Array, keep: float, brake: float) -> Pair:
    """The velocity at (x, y), less whatever part of it nears a wall too fast to stop."""
    vx, vy = velocity
    for w in range(len(walls)):
        dx, dy = offset_from_wall(x, y, walls[w])
        if dx * vx + dy * vy < 0:
            distance = norm(dx, dy)
            gap = max(distance - keep, 0.0)
            allowed = min(gap / _SETTLING_S, math.sqrt(brake * gap))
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
