"""How simulated people choose their next velocity.

A body is a row (x, y, vx, vy, radius). `people` is [N, 5], and `robot` is one row.
"""

import math
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.orca import closest_allowed, escape, wall_planes
from foresight_isaac.geometry.planar import clip_length, nearest_others, norm, offset_from_wall
from foresight_isaac.geometry.routes import next_node

ORCA_HORIZON_S, ORCA_WALL_HORIZON_S, ORCA_NEIGHBOURS, SIGHT_M = 2.0, 0.5, 10, 6.0
HURRY = 1.3
"""Top speed, relative to a person's preferred speed."""
DONE_WITHIN_M = 0.4
_REGROUP_S = 1.0
_COLUMN = 2**32


class Forces(NamedTuple):
    """Repulsions A·exp(overlap / B), as strength A in m/s² and range B in metres."""

    relaxation_s: float
    person_strength: float
    person_range: float
    rear_weight: float
    robot_strength: float
    robot_range: float
    wall_strength: float
    wall_range: float


FORCE_MODELS = {
    "social-force": Forces(0.5, 6.0, 0.3, 0.35, 6.0, 0.3, 4.0, 0.2),
    # Agrawal, Dengler and Bennewitz, with the values in the authors' benchmark.
    "srfm": Forces(0.6, 2.0, 0.89, 0.4, 7.93, 0.99, 2.0, 0.89),
}


@kernel
def walk(people: Array, dt: float) -> None:
    """Move everyone straight on, in place."""
    for n in range(len(people)):
        people[n, 0] += people[n, 2] * dt
        people[n, 1] += people[n, 3] * dt


@kernel
def _grid(people: Array) -> tuple[Array, Array]:
    """People's rows [N] sorted by the square of side `SIGHT_M` that they are in, and its key."""
    keys = np.empty(len(people), np.int64)
    for n in range(len(people)):
        keys[n] = _square(people[n])
    rows = np.argsort(keys, kind="mergesort")
    return rows, keys[rows]


@kernel
def _square(body: Array) -> int:
    return math.floor(body[0] / SIGHT_M) * _COLUMN + math.floor(body[1] / SIGHT_M)


@kernel
def _in_sight(people: Array, n: int, rows: Array, keys: Array, found: Array) -> Array:
    """Rows of person `n` and then of those within `SIGHT_M`, in the buffer `found` [N]."""
    found[0], count, square = n, 1, _square(people[n])
    for middle in (square - _COLUMN, square, square + _COLUMN):
        for other in rows[np.searchsorted(keys, middle - 1) : np.searchsorted(keys, middle + 2)]:
            dx, dy = people[other, 0] - people[n, 0], people[other, 1] - people[n, 1]
            if other != n and dx * dx + dy * dy < SIGHT_M**2:
                found[count] = other
                count += 1
    return found[:count]


@kernel
def on_their_way(people: Array, ids: Array, goals: Array, speeds: Array) -> Array:
    """Mask [N] of those who stand, or are short of their goal. Trips are indexed by `ids`."""
    staying = np.empty(len(people), np.bool_)
    for n, person in enumerate(ids):
        way = norm(goals[person, 0] - people[n, 0], goals[person, 1] - people[n, 1])
        staying[n] = way > DONE_WITHIN_M or speeds[person] == 0
    return staying


@kernel
def preferred_velocities(
    people: Array, ids: Array, goals: Array, speeds: Array, costs: Array, nodes: Array, walls: Array
) -> Array:
    """[N, 2] along each person's shortest route, given `Roadmap.costs_to` of each goal."""
    preferred = np.empty((len(people), 2))
    for n, person in enumerate(ids):
        node = next_node(people[n, :2], goals[person], costs[person], nodes, walls, people[n, 4])
        target = nodes[node] if node >= 0 else goals[person]
        dx, dy = target[0] - people[n, 0], target[1] - people[n, 1]
        preferred[n, 0], preferred[n, 1] = clip_length(10 * dx, 10 * dy, speeds[person])
    return preferred


@kernel
def keep_together(preferred: Array, people: Array, groups: Array, gap: float) -> None:
    """Bend the preferred velocities of those who stray from their group towards its centre.

    The pull is at most half their pace, so that a group that a wall has split still moves on.
    """
    rows = np.argsort(groups, kind="mergesort")
    ordered, first = groups[rows], 0
    while first < len(rows):
        members = rows[first : np.searchsorted(ordered, ordered[first] + 1)]
        first += len(members)
        x = y = 0.0
        for n in members:
            x, y = x + people[n, 0] / len(members), y + people[n, 1] / len(members)
        for n in members:
            dx, dy = x - people[n, 0], y - people[n, 1]
            strayed = norm(dx, dy) - (len(members) - 1) * (people[n, 4] + gap / 2)
            if strayed > 0:
                pull = min(strayed / _REGROUP_S, norm(preferred[n, 0], preferred[n, 1]) / 2)
                preferred[n, 0] += pull * dx / norm(dx, dy)
                preferred[n, 1] += pull * dy / norm(dx, dy)


@kernel
def follow_whims(preferred: Array, ids: Array, whims: Array, time: float) -> None:
    """Apply rows of (person, begin, end, and a complex factor's two parts), in place."""
    for whim in whims:
        if whim[1] <= time < whim[2]:
            for n in np.flatnonzero(ids == whim[0]):
                velocity = complex(preferred[n, 0], preferred[n, 1]) * complex(whim[3], whim[4])
                preferred[n, 0], preferred[n, 1] = velocity.real, velocity.imag


@kernel
def orca_velocities(
    people: Array,
    preferred: Array,
    top_speeds: Array,
    compliance: Array,
    robot: Array,
    walls: Array,
    dt: float,
) -> Array:
    """[N, 2]. People avoid each other by halves, and the robot by half × compliance."""
    velocities = np.empty((len(people), 2))
    planes = np.empty((len(walls) + ORCA_NEIGHBOURS + 1, 3))
    (rows, keys), found = _grid(people), np.empty(len(people), np.int64)
    positions = np.empty((len(people), 2))
    for n in range(len(people)):
        me, top = people[n], top_speeds[n]
        rigid = count = wall_planes(me[0], me[1], me[4], top, ORCA_WALL_HORIZON_S, walls, planes)
        seen = _in_sight(people, n, rows, keys, found)
        for slot, other in enumerate(seen):
            positions[slot, 0], positions[slot, 1] = people[other, 0], people[other, 1]
        for slot in nearest_others(positions[: len(seen)], 0, ORCA_NEIGHBOURS, SIGHT_M):
            share = 0.5 if top_speeds[seen[slot]] > 0 else 1.0
            _share_avoidance(me, people[seen[slot]], share, dt, planes[count])
            count += 1
        if compliance[n] > 0 and norm(robot[0] - me[0], robot[1] - me[1]) < SIGHT_M:
            _share_avoidance(me, robot, 0.5 * compliance[n], dt, planes[count])
            count += 1
        velocities[n, 0], velocities[n, 1] = closest_allowed(
            preferred[n, 0], preferred[n, 1], top, planes[:count], rigid
        )
    return velocities


@kernel
def _share_avoidance(me: Array, other: Array, share: float, dt: float, plane: Array) -> None:
    px, py, vx, vy = other[0] - me[0], other[1] - me[1], me[2] - other[2], me[3] - other[3]
    nx, ny, depth = escape(px, py, vx, vy, me[4] + other[4], ORCA_HORIZON_S, dt)
    plane[0], plane[1], plane[2] = nx, ny, nx * me[2] + ny * me[3] + share * depth


@kernel
def force_velocities(
    people: Array,
    preferred: Array,
    top_speeds: Array,
    compliance: Array,
    robot: Array,
    walls: Array,
    dt: float,
    forces: Forces,
) -> Array:
    """[N, 2] after one step of a social force model. No force pushes anyone through a wall."""
    velocities, planes = np.empty((len(people), 2)), np.empty((len(walls), 3))
    (rows, keys), found = _grid(people), np.empty(len(people), np.int64)
    for n in range(len(people)):
        x, y, vx, vy, radius = people[n, 0], people[n, 1], people[n, 2], people[n, 3], people[n, 4]
        ax = (preferred[n, 0] - vx) / forces.relaxation_s
        ay = (preferred[n, 1] - vy) / forces.relaxation_s
        speed = max(norm(vx, vy), 1e-9)
        for other in _in_sight(people, n, rows, keys, found)[1:]:
            dx, dy = x - people[other, 0], y - people[other, 1]
            ahead = -(dx * vx + dy * vy) / (max(norm(dx, dy), 1e-9) * speed)
            weight = forces.rear_weight + (1 - forces.rear_weight) * (1 + ahead) / 2
            push = weight * forces.person_strength
            push *= _falloff(dx, dy, radius + people[other, 4], forces.person_range)
            ax, ay = ax + push * dx, ay + push * dy
        dx, dy = x - robot[0], y - robot[1]
        push = compliance[n] * forces.robot_strength
        push *= _falloff(dx, dy, radius + robot[4], forces.robot_range)
        ax, ay = ax + push * dx, ay + push * dy
        dx, dy = 1e6, 0.0
        for w in range(len(walls)):
            wx, wy = offset_from_wall(x, y, walls[w])
            if wx * wx + wy * wy < dx * dx + dy * dy:
                dx, dy = wx, wy
        push = forces.wall_strength * _falloff(dx, dy, radius, forces.wall_range)
        vx, vy = vx + (ax + push * dx) * dt, vy + (ay + push * dy) * dt
        count = wall_planes(x, y, radius, top_speeds[n], dt, walls, planes)
        velocities[n, 0], velocities[n, 1] = closest_allowed(
            vx, vy, top_speeds[n], planes[:count], count
        )
    return velocities


@kernel
def _falloff(dx: float, dy: float, radii: float, reach: float) -> float:
    """exp(overlap / reach), per metre of offset."""
    distance = max(norm(dx, dy), 1e-9)
    return math.exp((radii - distance) / reach) / distance
