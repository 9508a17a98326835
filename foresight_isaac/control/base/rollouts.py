"""The rollout cost of a base among people (paper, C.1), vectorised across rollouts.

Positions are relative to the robot, so float32 is precise anywhere on a map.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.fastmath import (
    HALF,
    HUGE,
    ONE,
    TINY,
    ZERO,
    Lane,
    normal_cdf,
    softplus,
)
from foresight_isaac.geometry.jit import lane_function, vector_kernel

TERMS = ("goal", "wall", "risk", "smoothness")


class BaseProblem(NamedTuple):
    """One tick's inputs, all float32.

    Attributes:
        velocity: [2].
        targets: [H, 2] point to head for at each step.
        walls: [W, 4].
        weights: [M] probability of each mode of each person.
        means: [M, H + 1, 2], starting now.
        covariances: [M, H, 2, 2].
        reach: Distance between centres that counts as a collision.
    """

    velocity: Array
    targets: Array
    walls: Array
    weights: Array
    means: Array
    covariances: Array
    reach: Lane
    dt: Lane
    radius: Lane
    max_speed: Lane
    max_accel: Lane
    per_axis_speed: Lane
    goal_weight: Lane
    wall_weight: Lane
    wall_margin: Lane
    wall_softness: Lane
    risk_weight: Lane
    risk_budget: Lane
    risk_softness: Lane
    smoothness_weight: Lane


@vector_kernel
def roll_out(controls: Array, problem: BaseProblem) -> tuple[Array, Array, Array]:
    """Positions [H, 2, N], `TERMS` [4, N] and steps in a wall [N], for velocities [H, 2, N]."""
    steps, _, count = controls.shape
    positions, terms = np.zeros((steps + 1, 2, count), f32), np.zeros((4, count), f32)
    velocity, unsafe = np.empty((2, count), f32), np.zeros(count, f32)
    before, after, risk = np.empty(count, f32), np.empty(count, f32), np.empty(count, f32)
    for n in range(count):
        velocity[0, n], velocity[1, n] = problem.velocity[0], problem.velocity[1]
    _wall_distances(positions[0], problem.walls, before)
    floor = min(problem.radius, before[0] - f32(1e-4))
    for t in range(steps):
        last, here = positions[t], positions[t + 1]
        _move(controls[t], velocity, last, here, terms[3], problem)
        _wall_distances(here, problem.walls, after)
        _union_risk(last, here, t, problem, risk)
        x, y, goal_x, goal_y = here[0], here[1], problem.targets[t, 0], problem.targets[t, 1]
        goal, wall, danger = terms[0], terms[1], terms[2]
        for n in range(count):
            goal[n] += problem.goal_weight * _length(x[n] - goal_x, y[n] - goal_y)
            intrusion = problem.wall_margin + problem.radius - after[n]
            wall[n] += problem.wall_weight * softplus(intrusion / problem.wall_softness)
        for n in range(count):
            excess = softplus((risk[n] - problem.risk_budget) / problem.risk_softness)
            danger[n] += problem.risk_weight * excess * excess
        last_x, last_y = last[0], last[1]
        for n in range(count):
            # A step as long as the free distances at its two ends could have jumped a wall.
            jumped = _length(x[n] - last_x[n], y[n] - last_y[n]) > f32(0.99) * (
                before[n] + after[n]
            )
            unsafe[n] += ONE if jumped | (after[n] < floor) else ZERO
        before, after = after, before
    return positions[1:], terms, unsafe


@lane_function
def _length(x: Lane, y: Lane) -> Lane:
    return np.sqrt(x * x + y * y)


@lane_function
def _nearest_to_origin(x: Lane, y: Lane, dx: Lane, dy: Lane) -> tuple[Lane, Lane]:
    along = min(max(-(x * dx + y * dy) / max(dx * dx + dy * dy, TINY), ZERO), ONE)
    return x + along * dx, y + along * dy


@vector_kernel
def _move(
    control: Array, velocity: Array, last: Array, here: Array, cost: Array, problem: BaseProblem
) -> None:
    """One step as `Drive.travel` makes it. The control becomes the velocity that is reached."""
    dt, top, accel = problem.dt, problem.max_speed, problem.max_accel
    ux, uy, vx, vy = control[0], control[1], velocity[0], velocity[1]
    for n in range(len(ux)):
        speed = max(abs(ux[n]), abs(uy[n])) if problem.per_axis_speed else _length(ux[n], uy[n])
        scale = top / max(speed, top)
        dx, dy = ux[n] * scale - vx[n], uy[n] * scale - vy[n]
        scale = accel * dt / max(_length(dx, dy), accel * dt)
        ux[n], uy[n] = vx[n] + dx * scale, vy[n] + dy * scale
    for axis in range(2):
        u, v, start, end = control[axis], velocity[axis], last[axis], here[axis]
        for n in range(len(ux)):
            ramp = _length(ux[n] - vx[n], uy[n] - vy[n]) / accel
            end[n] = start[n] + u[n] * dt - HALF * (u[n] - v[n]) * ramp
    for axis in range(2):
        u, v = control[axis], velocity[axis]
        for n in range(len(ux)):
            cost[n] += problem.smoothness_weight * (u[n] - v[n]) * (u[n] - v[n])
            v[n] = u[n]


@vector_kernel
def _wall_distances(points: Array, walls: Array, distances: Array) -> None:
    x, y = points[0], points[1]
    for n in range(len(x)):
        distances[n] = HUGE
    for w in range(len(walls)):
        ax, ay, dx, dy = (
            walls[w, 0],
            walls[w, 1],
            walls[w, 2] - walls[w, 0],
            walls[w, 3] - walls[w, 1],
        )
        for n in range(len(x)):
            px, py = _nearest_to_origin(ax - x[n], ay - y[n], dx, dy)
            # Adding TINY avoids a masked store, which is slow on AMD.
            distances[n] = min(distances[n], px * px + py * py) + TINY
    for n in range(len(x)):
        distances[n] = np.sqrt(distances[n])


@vector_kernel
def _union_risk(last: Array, here: Array, t: int, problem: BaseProblem, risk: Array) -> None:
    """Eq. 53, at the closest approach within the step so that nobody slips between two steps."""
    x0, y0, x1, y1, reach = last[0], last[1], here[0], here[1], problem.reach
    farthest = f32(t + 1) * problem.dt * f32(1.5) * problem.max_speed
    farthest = max(
        farthest, f32(t + 1) * problem.dt * _length(problem.velocity[0], problem.velocity[1])
    )
    for n in range(len(risk)):
        risk[n] = ZERO
    for m in range(len(problem.weights)):
        weight, mean, covariance = problem.weights[m], problem.means[m], problem.covariances[m, t]
        ax, ay, bx, by = mean[t, 0], mean[t, 1], mean[t + 1, 0], mean[t + 1, 1]
        xx, xy, yy = covariance[0, 0], f32(2) * covariance[0, 1], covariance[1, 1]
        px, py = _nearest_to_origin(ax, ay, bx - ax, by - ay)
        if _length(px, py) > farthest + reach + f32(5) * np.sqrt(xx + yy):
            continue
        for n in range(len(risk)):
            px, py = ax - x0[n], ay - y0[n]
            px, py = _nearest_to_origin(px, py, bx - x1[n] - px, by - y1[n] - py)
            px += f32(1e-6)  # Dead centre has no direction.
            squared = px * px + py * py
            variance = (xx * px * px + xy * px * py + yy * py * py) / max(squared, TINY)
            risk[n] += weight * normal_cdf((reach - np.sqrt(squared)) / np.sqrt(variance + TINY))
