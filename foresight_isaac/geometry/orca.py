"""Optimal reciprocal collision avoidance (van den Berg, Guy, Lin and Manocha, 2011).

A half-plane is a row (nx, ny, c) with a unit normal, and allows velocities with n·v ≥ c.
"""

import math

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import clip_length, norm, offset_from_wall


@kernel
def escape(
    px: float, py: float, vx: float, vy: float, radius: float, horizon: float, dt: float
) -> tuple[float, float, float]:
    """The outward normal of the velocity obstacle nearest to v, and how far v is inside it.

    p is the other body's position minus ours, v our velocity minus theirs, and `radius` the sum.
    """
    squared = px * px + py * py
    overlapping = squared <= radius * radius
    if overlapping:
        horizon = dt
    wx, wy = vx - px / horizon, vy - py / horizon
    length, facing = norm(wx, wy), wx * px + wy * py
    if overlapping or facing < -radius * length:
        if length == 0:
            return 1.0, 0.0, radius / horizon
        return wx / length, wy / length, radius / horizon - length
    leg = math.sqrt(squared - radius * radius) * (1 if px * wy - py * wx > 0 else -1)
    nx, ny = (-px * radius - py * leg) / squared, (px * leg - py * radius) / squared
    return nx, ny, -(vx * nx + vy * ny)


@kernel
def wall_planes(
    x: float, y: float, radius: float, speed: float, horizon: float, walls: Array, planes: Array
) -> int:
    """Fill `planes` so that no wall is reached within `horizon` seconds; returns how many."""
    count = 0
    for w in range(len(walls)):
        dx, dy = offset_from_wall(x, y, walls[w])
        distance = norm(dx, dy)
        if 0 < distance < radius + speed * horizon:
            planes[count, 0], planes[count, 1] = dx / distance, dy / distance
            planes[count, 2] = min(radius - distance, 0.0) / horizon
            count += 1
    return count


@kernel
def closest_allowed(
    vx: float, vy: float, speed: float, planes: Array, rigid: int
) -> tuple[float, float]:
    """The velocity nearest to v within `speed` and all half-planes.

    If there is none, all but the first `rigid` half-planes give way equally, by as little as works.
    """
    found, x, y = _project(vx, vy, speed, planes, rigid, 0.0)
    if found:
        return x, y
    x, y, too_little, enough = 0.0, 0.0, 0.0, 1e-9
    for row in range(rigid, len(planes)):
        enough = max(enough, planes[row, 2])
    for _ in range(24):
        give = (too_little + enough) / 2
        found, trial_x, trial_y = _project(vx, vy, speed, planes, rigid, give)
        if found:
            x, y, enough = trial_x, trial_y, give
        else:
            too_little = give
    return x, y


@kernel
def _project(
    vx: float, vy: float, speed: float, planes: Array, rigid: int, give: float
) -> tuple[bool, float, float]:
    """Add half-planes one at a time: when one is violated, the optimum lies on its edge."""
    x, y = clip_length(vx, vy, speed)
    for row in range(len(planes)):
        nx, ny = planes[row, 0], planes[row, 1]
        offset = planes[row, 2] - (give if row >= rigid else 0.0)
        if nx * x + ny * y >= offset:
            continue
        if abs(offset) > speed:
            return False, x, y
        high = math.sqrt(speed * speed - offset * offset)
        low = -high
        for earlier in range(row):
            mx, my = planes[earlier, 0], planes[earlier, 1]
            needed = planes[earlier, 2] - (give if earlier >= rigid else 0.0)
            needed -= offset * (mx * nx + my * ny)
            slope = my * nx - mx * ny
            if slope > 1e-9:
                low = max(low, needed / slope)
            elif slope < -1e-9:
                high = min(high, needed / slope)
            elif needed > 1e-9:
                return False, x, y
        if low > high:
            return False, x, y
        along = min(max(vy * nx - vx * ny, low), high)
        x, y = offset * nx - along * ny, offset * ny + along * nx
    return True, x, y
