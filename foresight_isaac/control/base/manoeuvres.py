"""Choosing which side to pass on: the one part of crowd planning that is not convex."""

import cmath
import math

import numpy as np

from foresight_isaac.control.base.crowd_qp import CrowdProblem, danger_weights
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import clip_length, is_clear, nearest_to_origin, norm

_TURNS = np.radians([0, 12, -12, 25, -25, 40, -40, 60, -60, 90, -90, 130, -130, 180])
_SWERVES = np.concatenate([np.outer([1.0, 0.5], np.exp(1j * _TURNS)).ravel(), [0]])
_LOYALTY = 0.85
"""The last plan's cost is discounted by this, so that near ties do not make the robot dither."""
_BLOCKED, _STANDING_M = 1e9, 0.4


def best_manoeuvre(problem: CrowdProblem, previous: Array) -> Array:
    """Velocities [T, 2]: the cheapest of the `previous` plan, the route, and a fan of swerves."""
    robot, cfg, wanted, velocity = problem.robot, problem.cfg, problem.wanted, problem.velocity
    swerves = _SWERVES * cmath.rect(robot.max_speed, math.atan2(wanted[0, 1], wanted[0, 0]))
    candidates = _fan(previous, wanted, swerves)
    paths, costs = _follow(
        candidates, velocity, wanted, problem.dt, robot.max_accel, cfg.smoothness_weight
    )
    people = problem.people_given(problem.displacements(previous))
    prices = cfg.comfort_weight, danger_weights(len(wanted))
    costs += _crowding(paths, people, problem.safe_distance, problem.allowance, *prices)
    costs[0] *= _LOYALTY
    costs += _BLOCKED * _steps_blocked(paths + problem.position, problem.walls, robot.radius)
    return candidates[costs.argmin()]


def round_standing_people(
    route: Array, tubes: Tubes, berth: float, walls: Array, radius: float
) -> Array:
    """The route [L, 2], bent to pass `berth` from people who stand on its first leg.

    Within two seconds, stopping in front of them is cheaper than any swerve, and stays so for ever.
    """
    standing = tubes.origins[lengths(tubes.means[:, 0, -1] - tubes.origins) < _STANDING_M]
    if not len(standing):
        return route
    detour = _detour(route[0], route[1], standing, berth, walls, radius)
    return np.insert(route, 1, detour, axis=0)


@kernel
def _detour(
    start: Array, end: Array, standing: Array, berth: float, walls: Array, radius: float
) -> Array:
    """The waypoint [1, 2] that clears them with the least turn; [0, 2] if none helps."""
    leg, ahead = (
        norm(end[0] - start[0], end[1] - start[1]),
        math.atan2(end[1] - start[1], end[0] - start[0]),
    )
    length, point = min(leg - berth, 3 * berth), np.empty((1, 2))
    for attempt in range(37 if length > 0 else 0):
        angle = ahead + (attempt + 1) // 2 * (-1) ** attempt * math.pi / 36
        dx, dy, clear = length * math.cos(angle), length * math.sin(angle), True
        for person in standing:
            x, y = start[0] - person[0], start[1] - person[1]
            passing = norm(*nearest_to_origin(x, y, x + dx, y + dy))
            clear = clear and passing >= min(berth, 0.98 * norm(x, y))
        point[0, 0], point[0, 1] = start[0] + dx, start[1] + dy
        if clear and (
            attempt == 0 or is_clear(start[0], start[1], point[0, 0], point[0, 1], walls, radius)
        ):
            return point[: min(attempt, 1)]
    return point[:0]


@kernel
def _fan(previous: Array, wanted: Array, swerves: Array) -> Array:
    """[C, T, 2]: the two given plans, then each swerve held throughout and held for half."""
    candidates = np.empty((2 + 2 * len(swerves), len(wanted), 2))
    for t in range(len(wanted)):
        for c in range(len(candidates)):
            x, y = (previous[t, 0], previous[t, 1]) if c == 0 else (wanted[t, 0], wanted[t, 1])
            if c >= 2 and (c % 2 == 0 or 2 * t < len(wanted)):
                x, y = swerves[c // 2 - 1].real, swerves[c // 2 - 1].imag
            candidates[c, t, 0], candidates[c, t, 1] = x, y
    return candidates


@kernel
def _follow(
    candidates: Array, velocity: Array, wanted: Array, dt: float, accel: float, smoothness: float
) -> tuple[Array, Array]:
    """Limit the candidates in place to what is reachable. Returns paths [C, T + 1, 2] and costs."""
    paths, costs = np.zeros((len(candidates), len(wanted) + 1, 2)), np.zeros(len(candidates))
    for c in range(len(candidates)):
        vx, vy = velocity[0], velocity[1]
        for t in range(len(wanted)):
            dx, dy = clip_length(candidates[c, t, 0] - vx, candidates[c, t, 1] - vy, accel * dt)
            paths[c, t + 1, 0] = paths[c, t, 0] + (vx + dx / 2) * dt
            paths[c, t + 1, 1] = paths[c, t, 1] + (vy + dy / 2) * dt
            vx, vy = vx + dx, vy + dy
            candidates[c, t, 0], candidates[c, t, 1] = vx, vy
            costs[c] += (vx - wanted[t, 0]) ** 2 + (vy - wanted[t, 1]) ** 2
            costs[c] += smoothness * (dx * dx + dy * dy)
    return paths, costs


@kernel
def _crowding(
    paths: Array, people: Array, safe: float, allowance: Array, comfort: float, danger: Array
) -> Array:
    """[C] what the QP would charge for each path's nearest person at each step."""
    costs = np.zeros(len(paths))
    for c in range(len(paths)):
        for t in range(1, paths.shape[1]):
            nearest = 1e6
            for n in range(len(people)):
                ax, ay = (
                    paths[c, t - 1, 0] - people[n, t - 1, 0],
                    paths[c, t - 1, 1] - people[n, t - 1, 1],
                )
                bx, by = paths[c, t, 0] - people[n, t, 0], paths[c, t, 1] - people[n, t, 1]
                nearest = min(nearest, norm(*nearest_to_origin(ax, ay, bx, by)))
            costs[c] += comfort * max(safe + allowance[t] - nearest, 0.0) ** 2
            costs[c] += danger[t] * max(safe - nearest, 0.0) ** 2
    return costs


@kernel
def _steps_blocked(paths: Array, walls: Array, radius: float) -> Array:
    """[C] steps left when each path first meets a wall."""
    blocked = np.zeros(len(paths))
    for c in range(len(paths)):
        for t in range(1, paths.shape[1]):
            a, b = paths[c, t - 1], paths[c, t]
            if not is_clear(a[0], a[1], b[0], b[1], walls, radius):
                blocked[c] = paths.shape[1] - t
                break
    return blocked
