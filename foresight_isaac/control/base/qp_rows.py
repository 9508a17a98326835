"""The crowd QP's constraints. Each function fills the leading rows and bounds that it is given.

Every person and wall is kept behind a line for the length of each step. Both ends of the step must
be on the right side, by enough to cover the path's curvature, so the whole swept motion is.

A track is affine in the 2·T velocities: at instant k it is `slope[k] @ velocities + offset[k]`.
"""

import math

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import nearest_to_origin, norm, offset_from_wall, sweep_offset

_FACES = 6
"""Pairs of sides of the polygons that stand in for the speed and acceleration circles."""


@kernel
def add_people(
    rows: Array, lower: Array, guess: Array, slopes: Array, offsets: Array, distances: Array
) -> None:
    """normal·(robot − person) + slack ≥ distance, for that difference's tracks [N, T + 1, ...]."""
    row, steps = 0, len(distances) - 1
    for n in range(len(slopes)):
        track = _evaluate(slopes[n], offsets[n], guess)
        for t in range(steps):
            a, b = track[t], track[t + 1]
            x, y = nearest_to_origin(a[0], a[1], b[0], b[1])
            if norm(x, y) < 1e-6:  # Dead centre: keep right.
                x, y = b[1] - a[1] + 1e-9, a[0] - b[0]
            for k in (t, t + 1):
                lower[row] = distances[k] - _project(x, y, slopes[n, k], offsets[n, k], rows[row])
                rows[row, 2 * steps + k] = 1
                row += 1


@kernel
def add_walls(
    rows: Array,
    lower: Array,
    guess: Array,
    slope: Array,
    offset: Array,
    walls: Array,
    touching: float,
    gap: float,
) -> None:
    """normal·robot + slack ≥ the wall's farthest extent along the normal + distance."""
    row, track = 0, _evaluate(slope, offset, guess)
    for wall in walls:
        x, y = offset_from_wall(0.0, 0.0, wall)
        # A robot that is already inside the gap only has to come no closer.
        distance, crossed = min(max(norm(x, y), touching), touching + gap), False
        for t in range(len(track) - 1):
            dx, dy = sweep_offset(track[t, 0], track[t, 1], track[t + 1, 0], track[t + 1, 1], wall)
            # Once the guess has crossed the wall, the last normal before that stands.
            crossed = crossed or norm(dx, dy) < 1e-6
            if not crossed:
                x, y = dx, dy
            extent = max(x * wall[0] + y * wall[1], x * wall[2] + y * wall[3]) / max(
                norm(x, y), 1e-12
            )
            for k in (t, t + 1):
                lower[row] = extent + distance - _project(x, y, slope[k], offset[k], rows[row])
                rows[row, -1] = 1
                row += 1


def limit_count(steps: int, per_axis: bool) -> int:
    """How many rows `add_limits` fills."""
    return steps * (_FACES + (2 if per_axis else _FACES))


@kernel
def add_limits(
    rows: Array,
    lower: Array,
    upper: Array,
    velocity: Array,
    wanted: Array,
    speed: float,
    per_axis: bool,
    change: float,
) -> None:
    """Speed, and its `change` per step, inside polygons with a corner in the wanted direction."""
    row, heading = 0, math.atan2(wanted[0, 1], wanted[0, 0])
    inset = math.cos(math.pi / (2 * _FACES))
    for face in range(_FACES):
        angle = heading + (face + 0.5) * math.pi / _FACES
        x, y = math.cos(angle), math.sin(angle)
        for t in range(len(wanted)):
            rows[row, 2 * t], rows[row, 2 * t + 1] = x, y
            if t:
                rows[row, 2 * t - 2], rows[row, 2 * t - 1] = -x, -y
            centre = 0.0 if t else x * velocity[0] + y * velocity[1]
            lower[row], upper[row] = centre - inset * change, centre + inset * change
            row += 1
        if per_axis and face >= 2:
            continue
        x, y, top = (1.0 - face, 1.0 * face, speed) if per_axis else (x, y, inset * speed)
        for t in range(len(wanted)):
            rows[row, 2 * t], rows[row, 2 * t + 1] = x, y
            # A robot that is over the limit gets the time that it needs to slow down.
            left = 1 - (t + 1) * inset * change / max(norm(velocity[0], velocity[1]), 1e-9)
            upper[row] = max(top, left * abs(x * velocity[0] + y * velocity[1]))
            lower[row] = -upper[row]
            row += 1


@kernel
def _evaluate(slope: Array, offset: Array, velocities: Array) -> Array:
    track = offset.copy()
    for k in range(len(track)):
        for axis in range(2):
            for column in range(len(velocities)):
                track[k, axis] += slope[k, axis, column] * velocities[column]
    return track


@kernel
def _project(x: float, y: float, slope: Array, offset: Array, row: Array) -> float:
    """One instant of a track along the direction (x, y): fills `row` and returns the constant."""
    length = max(norm(x, y), 1e-12)
    x, y = x / length, y / length
    for column in range(slope.shape[1]):
        row[column] = x * slope[0, column] + y * slope[1, column]
    return x * offset[0] + y * offset[1]
