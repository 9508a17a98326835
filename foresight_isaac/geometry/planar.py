"""Distances in the plane. Walls are [W, 4] segments x0, y0, x1, y1, in metres."""

import math

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel


@kernel
def nearest_to_origin(ax: float, ay: float, bx: float, by: float) -> tuple[float, float]:
    """The point of segment ab that is nearest to the origin."""
    dx, dy = bx - ax, by - ay
    along = min(max(-(ax * dx + ay * dy) / max(dx * dx + dy * dy, 1e-18), 0.0), 1.0)
    return ax + along * dx, ay + along * dy


@kernel
def offset_from_wall(x: float, y: float, wall: Array) -> tuple[float, float]:
    """The vector from the wall's nearest point to (x, y)."""
    return nearest_to_origin(x - wall[0], y - wall[1], x - wall[2], y - wall[3])


@kernel
def norm(x: float, y: float) -> float:
    """Faster than `hypot`, which guards against overflow."""
    return math.sqrt(x * x + y * y)


@kernel
def wall_distances(x: float, y: float, walls: Array) -> Array:
    """Distance [W] from a point to each wall."""
    distances = np.empty(len(walls))
    for w in range(len(walls)):
        distances[w] = norm(*offset_from_wall(x, y, walls[w]))
    return distances


def walls_near(point: Array, walls: Array, reach: float) -> Array:
    """The walls that come within `reach` of a point [2]."""
    return walls[wall_distances(point[0], point[1], walls) < reach]


@kernel
def wall_distance(x: float, y: float, walls: Array) -> float:
    """Distance from a point to the nearest wall; infinite without walls."""
    nearest = math.inf
    for w in range(len(walls)):
        nearest = min(nearest, norm(*offset_from_wall(x, y, walls[w])))
    return nearest


@kernel
def _crossing(x: float, y: float, dx: float, dy: float, wall: Array) -> float:
    """How many times (dx, dy) a ray from (x, y) travels to meet the wall; infinite on a miss."""
    ex, ey, ox, oy = wall[2] - wall[0], wall[3] - wall[1], wall[0] - x, wall[1] - y
    determinant = dx * ey - dy * ex
    if determinant == 0:
        return math.inf
    travel, along = (ox * ey - oy * ex) / determinant, (ox * dy - oy * dx) / determinant
    return travel if travel >= 0 and 0 <= along <= 1 else math.inf


@kernel
def sweep_offset(ax: float, ay: float, bx: float, by: float, wall: Array) -> tuple[float, float]:
    """The shortest vector from a wall to segment ab; zero where they cross."""
    if _crossing(ax, ay, bx - ax, by - ay, wall) <= 1:
        return 0.0, 0.0
    best_x, best_y = offset_from_wall(ax, ay, wall)
    for x, y in (
        offset_from_wall(bx, by, wall),
        nearest_to_origin(ax - wall[0], ay - wall[1], bx - wall[0], by - wall[1]),
        nearest_to_origin(ax - wall[2], ay - wall[3], bx - wall[2], by - wall[3]),
    ):
        if x * x + y * y < best_x * best_x + best_y * best_y:
            best_x, best_y = x, y
    return best_x, best_y


@kernel
def path_distance(path: Array, walls: Array) -> float:
    """Least distance between a polyline [M, 2] and the walls; infinite without walls."""
    nearest = math.inf
    for m in range(1, len(path)):
        ax, ay, bx, by = path[m - 1, 0], path[m - 1, 1], path[m, 0], path[m, 1]
        for w in range(len(walls)):
            nearest = min(nearest, norm(*sweep_offset(ax, ay, bx, by, walls[w])))
    return nearest


@kernel
def is_clear(ax: float, ay: float, bx: float, by: float, walls: Array, radius: float) -> bool:
    """Whether a disc can slide from a to b without overlapping a wall."""
    left, right = min(ax, bx) - radius, max(ax, bx) + radius
    bottom, top = min(ay, by) - radius, max(ay, by) + radius
    for w in range(len(walls)):
        x0, y0, x1, y1 = walls[w, 0], walls[w, 1], walls[w, 2], walls[w, 3]
        if max(x0, x1) < left or min(x0, x1) > right or max(y0, y1) < bottom or min(y0, y1) > top:
            continue
        if norm(*sweep_offset(ax, ay, bx, by, walls[w])) < radius:
            return False
    return True


@kernel
def cast_rays(origins: Array, angles: Array, walls: Array, reach: float) -> Array:
    """Free distance [N, R], at most `reach`, from origins [N, 2] along angles [N, R]."""
    ranges = np.empty(angles.shape)
    for n in range(angles.shape[0]):
        for r in range(angles.shape[1]):
            dx, dy, free = math.cos(angles[n, r]), math.sin(angles[n, r]), reach
            for w in range(len(walls)):
                free = min(free, _crossing(origins[n, 0], origins[n, 1], dx, dy, walls[w]))
            ranges[n, r] = free
    return ranges


@kernel
def clip_length(x: float, y: float, limit: float) -> tuple[float, float]:
    """The vector, shortened to `limit` if it is longer."""
    scale = limit / norm(x, y) if x * x + y * y > limit * limit else 1.0
    return x * scale, y * scale


@kernel
def distances_from(point: Array, points: Array) -> Array:
    """Distance [N] from a point [2] to each of `points` [N, 2]."""
    distances = np.empty(len(points))
    for n in range(len(points)):
        distances[n] = norm(points[n, 0] - point[0], points[n, 1] - point[1])
    return distances


@kernel
def nearest_others(points: Array, index: int, count: int, reach: float) -> Array:
    """Rows of up to `count` other points [N, 2] within `reach` of one, nearest first."""
    rows, distances = np.empty(count + 1, np.int64), np.empty(count + 1)
    found = 0
    for other in range(len(points)):
        dx, dy = points[other, 0] - points[index, 0], points[other, 1] - points[index, 1]
        squared = dx * dx + dy * dy
        if other == index or squared >= reach * reach:
            continue
        slot = found
        while slot > 0 and distances[slot - 1] > squared:
            rows[slot], distances[slot] = rows[slot - 1], distances[slot - 1]
            slot -= 1
        rows[slot], distances[slot] = other, squared
        found = min(found + 1, count)
    return rows[:found]
