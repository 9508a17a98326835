"""The rollout cost in a maze (paper, D.4), vectorised across rollouts.

Positions are relative to the robot, so float32 is precise anywhere.
"""

import numpy as np
from numpy import float32 as f32

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.fastmath import HALF, ONE, ZERO, Lane
from foresight_isaac.geometry.jit import inner_kernel, kernel, vector_kernel
from foresight_isaac.geometry.planar import norm

TERMS = ("goal", "terminal")


@kernel
def inflate(walls: Array, origin: Array, radius: float, reach: float) -> Array:
    """The walls within `reach` of `origin` [2], as rectangles [R, 6] that are `radius` thick.

    A row holds the centre, the unit axis, half the length and half the width. A rectangle that
    would hold the origin is thinner, so that a robot pressed against a wall can still leave.
    """
    rectangles, count = np.empty((len(walls), 6), f32), 0
    for x0, y0, x1, y1 in walls:
        length = norm(x1 - x0, y1 - y0)
        ax, ay = ((x1 - x0) / length, (y1 - y0) / length) if length else (1.0, 0.0)
        x, y = (x0 + x1) / 2 - origin[0], (y0 + y1) / 2 - origin[1]
        away = max(abs(x * ax + y * ay) - length / 2, abs(y * ax - x * ay))
        if away < reach + radius:
            half_width = radius if away > radius else 0.9999 * away
            for column, value in enumerate((x, y, ax, ay, length / 2 + half_width, half_width)):
                rectangles[count, column] = value
            count += 1
    return rectangles[:count]


@vector_kernel
def roll_out(
    controls: Array, targets: Array, rectangles: Array, dt: Lane, top: Lane, per_axis: bool
) -> tuple[Array, Array, Array]:
    """Positions [H, 2, N], `TERMS` [2, N] and the steps [N] from the first collision onwards.

    Velocities `controls` [H, 2, N] are clipped in place to the speed `top`. The cost is the squared
    distance from `targets` [H, 2], and for the last step also H times the distance.
    """
    steps, _, count = controls.shape
    positions, terms = np.zeros((steps + 1, 2, count), f32), np.zeros((2, count), f32)
    hit, unsafe, goal, terminal = np.zeros(count, f32), np.zeros(count, f32), terms[0], terms[1]
    for t in range(steps):
        ux, uy, last, here = controls[t, 0], controls[t, 1], positions[t], positions[t + 1]
        _clip(ux, uy, top, per_axis)
        for axis in range(2):
            speed, start, end = controls[t, axis], last[axis], here[axis]
            for n in range(count):
                end[n] = start[n] + speed[n] * dt
        _sweep(last, here, rectangles, hit)
        x, y, target_x, target_y = here[0], here[1], targets[t, 0], targets[t, 1]
        for n in range(count):
            terminal[n] = (x[n] - target_x) ** 2 + (y[n] - target_y) ** 2
        for n in range(count):
            goal[n] += terminal[n]
            unsafe[n] += min(hit[n], ONE)
    for n in range(count):
        terminal[n] = f32(steps) * np.sqrt(terminal[n])
    return positions[1:], terms, unsafe


@inner_kernel
def _clip(ux: Array, uy: Array, top: Lane, per_axis: bool) -> None:
    if per_axis:
        for n in range(len(ux)):
            ux[n], uy[n] = min(max(ux[n], -top), top), min(max(uy[n], -top), top)
    else:
        for n in range(len(ux)):
            scale = top / max(np.sqrt(ux[n] * ux[n] + uy[n] * uy[n]), top)
            ux[n], uy[n] = ux[n] * scale, uy[n] * scale


@inner_kernel
def _sweep(last: Array, here: Array, rectangles: Array, hit: Array) -> None:
    """Add one to `hit` [N] for each rectangle that no axis separates from a step [2, N]."""
    x0, y0, x1, y1 = last[0], last[1], here[0], here[1]
    for r in range(len(rectangles)):
        cx, cy, ax, ay = rectangles[r, 0], rectangles[r, 1], rectangles[r, 2], rectangles[r, 3]
        half_length, half_width = rectangles[r, 4], rectangles[r, 5]
        for n in range(len(hit)):
            dx, dy = HALF * (x1[n] - x0[n]), HALF * (y1[n] - y0[n])
            x, y = x0[n] + dx - cx, y0[n] + dy - cy
            along, across = x * ax + y * ay, y * ax - x * ay
            run, rise = abs(dx * ax + dy * ay), abs(dy * ax - dx * ay)
            gap = max(abs(along) - half_length - run, abs(across) - half_width - rise)
            gap = max(gap, abs(x * dy - y * dx) - half_length * rise - half_width * run)
            hit[n] += ONE if gap <= ZERO else ZERO
