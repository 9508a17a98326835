"""The rollout cost of a base among people (paper, C.1), vectorised across rollouts.

Positions are relative to the robot, so float32 is precise anywhere on a map.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from foresight_isaac.control.base.risk import make_crowd, set_step, union_risk
from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.fastmath import (
    HALF,
    HUGE,
    ONE,
    TINY,
    ZERO,
    Lane,
    length,
    nearest_on_step,
    sin_cos,
    softplus,
)
from foresight_isaac.geometry.jit import vector_kernel

TERMS = ("goal", "wall", "risk", "smoothness")
_CHORDS = 4


class BaseProblem(NamedTuple):
    """One tick's inputs, all float32.

    Attributes:
        rates: [2] velocity, or a differential base's twist.
        lowest, highest: [2] limits of a twist.
        targets: [H, 2] point to head for at each step.
        walls: [W, 4].
        weights: [M] probability of each mode of each person.
        means: [M, H + 1, 2], starting now.
        covariances: [M, H, 2, 2].
        risk_weights: [H].
        swept: Whether the risk is taken at the closest approach within a step, or at its end.
        reach: Distance between centres that counts as a collision.
    """

    rates: Array
    lowest: Array
    highest: Array
    targets: Array
    walls: Array
    weights: Array
    means: Array
    covariances: Array
    risk_weights: Array
    swept: Lane
    differential: Lane
    heading: Lane
    max_turn_accel: Lane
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
    risk_budget: Lane
    risk_softness: Lane
    smoothness_weight: Lane


@vector_kernel
def roll_out(controls: Array, problem: BaseProblem) -> tuple[Array, Array, Array]:
    """Positions [H, 2, N], `TERMS` [4, N] and steps in a wall [N], for controls [H, 2, N]."""
    steps, _, count = controls.shape
    positions, terms = np.zeros((steps + 1, 2, count), f32), np.zeros((4, count), f32)
    rates, unsafe = np.empty((2, count), f32), np.zeros(count, f32)
    facing = np.empty((2, count), f32)
    facing[0], facing[1] = np.cos(problem.heading), np.sin(problem.heading)
    before, after, risk = np.empty(count, f32), np.empty(count, f32), np.empty(count, f32)
    rates[0], rates[1] = problem.rates[0], problem.rates[1]
    _wall_distances(positions[0], problem.walls, before)
    floor = min(problem.radius, before[0] - f32(1e-4))
    crowd = make_crowd(problem.weights, count)
    for t in range(steps):
        last, here = positions[t], positions[t + 1]
        if problem.differential:
            _roll(controls[t], rates, facing, last, here, problem)
        else:
            _slide(controls[t], rates, last, here, problem)
        _adopt(controls[t], rates, terms[3], problem)
        _wall_distances(here, problem.walls, after)
        begin, means = t if problem.swept else t + 1, problem.means
        set_step(crowd, means[:, begin], means[:, t + 1], problem.covariances[:, t])
        union_risk(crowd, positions[begin], here, problem.reach, risk)
        x, y, goal_x, goal_y = here[0], here[1], problem.targets[t, 0], problem.targets[t, 1]
        goal, wall, danger, risk_weight = terms[0], terms[1], terms[2], problem.risk_weights[t]
        for n in range(count):
            goal[n] += problem.goal_weight * length(x[n] - goal_x, y[n] - goal_y)
            intrusion = problem.wall_margin + problem.radius - after[n]
            wall[n] += problem.wall_weight * softplus(intrusion / problem.wall_softness)
        for n in range(count):
            excess = softplus((risk[n] - problem.risk_budget) / problem.risk_softness)
            danger[n] += risk_weight * excess * excess
        last_x, last_y = last[0], last[1]
        for n in range(count):
            # A step as long as the free distances at its two ends could have jumped a wall.
            jumped = length(x[n] - last_x[n], y[n] - last_y[n]) > f32(0.99) * (before[n] + after[n])
            unsafe[n] += ONE if jumped | (after[n] < floor) else ZERO
        before, after = after, before
    return positions[1:], terms, unsafe


@vector_kernel
def _slide(control: Array, velocity: Array, last: Array, here: Array, problem: BaseProblem) -> None:
    """One step as `BaseDrive` makes it. The control becomes the velocity that is reached."""
    dt, top, accel = problem.dt, problem.max_speed, problem.max_accel
    ux, uy, vx, vy = control[0], control[1], velocity[0], velocity[1]
    for n in range(len(ux)):
        speed = max(abs(ux[n]), abs(uy[n])) if problem.per_axis_speed else length(ux[n], uy[n])
        scale = top / max(speed, top)
        dx, dy = ux[n] * scale - vx[n], uy[n] * scale - vy[n]
        scale = accel * dt / max(length(dx, dy), accel * dt)
        ux[n], uy[n] = vx[n] + dx * scale, vy[n] + dy * scale
    for axis in range(2):
        u, v, start, end = control[axis], velocity[axis], last[axis], here[axis]
        for n in range(len(ux)):
            ramp = length(ux[n] - vx[n], uy[n] - vy[n]) / accel
            end[n] = start[n] + u[n] * dt - HALF * (u[n] - v[n]) * ramp


@vector_kernel
def _roll(
    control: Array, twist: Array, facing: Array, last: Array, here: Array, problem: BaseProblem
) -> None:
    """One step as `DifferentialDrive` makes it, along chords. `facing` is a unit vector."""
    dt, piece = problem.dt, problem.dt / f32(_CHORDS)
    speed, turn, v, w = control[0], control[1], twist[0], twist[1]
    cos, sin, x, y = facing[0], facing[1], here[0], here[1]
    (slowest, rightmost), (fastest, leftmost) = problem.lowest, problem.highest
    ramp = np.empty(len(v), f32)
    for n in range(len(v)):
        dv = min(max(speed[n], slowest), fastest) - v[n]
        dw = min(max(turn[n], rightmost), leftmost) - w[n]
        needed = max(abs(dv) / problem.max_accel, abs(dw) / problem.max_turn_accel, f32(1e-6))
        ramp[n] = min(needed, dt)
        speed[n], turn[n] = v[n] + dv * ramp[n] / needed, w[n] + dw * ramp[n] / needed
    for n in range(len(v)):
        x[n], y[n] = last[0, n], last[1, n]
    for chord in range(_CHORDS):
        middle = (f32(chord) + HALF) * piece
        for n in range(len(v)):
            share = min(middle / ramp[n], ONE)
            s, c = sin_cos(HALF * piece * (w[n] + share * (turn[n] - w[n])))
            along, across = cos[n] * c - sin[n] * s, sin[n] * c + cos[n] * s
            rolled = piece * (v[n] + share * (speed[n] - v[n]))
            x[n], y[n] = x[n] + rolled * along, y[n] + rolled * across
            cos[n], sin[n] = along * c - across * s, across * c + along * s


@vector_kernel
def _adopt(control: Array, rates: Array, cost: Array, problem: BaseProblem) -> None:
    """Take on the new rates, and pay for the change. A turn counts by the speed of the rim."""
    for axis in range(2):
        u, v = control[axis], rates[axis]
        lever = problem.radius if problem.differential and axis else ONE
        weight = problem.smoothness_weight * lever * lever
        for n in range(len(u)):
            cost[n] += weight * (u[n] - v[n]) * (u[n] - v[n])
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
            px, py = nearest_on_step(ax - x[n], ay - y[n], dx, dy)
            # Adding TINY avoids a masked store, which is slow on AMD.
            distances[n] = min(distances[n], px * px + py * py) + TINY
    for n in range(len(x)):
        distances[n] = np.sqrt(distances[n])
