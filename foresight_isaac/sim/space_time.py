"""A search through space and time, among people whose paths are known. It is the best oracle."""

import math
from typing import NamedTuple

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.planner import ROUTE_GAP, wall_reach
from foresight_isaac.core.arrays import Array, unit_circle
from foresight_isaac.core.messages import BaseObservation, Command
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import clip_length, norm, wall_distance, walls_near
from foresight_isaac.geometry.routes import BLOCKED, DIRECT, Roadmap, next_node
from foresight_isaac.scenario.trips import shared_roadmap
from foresight_isaac.sim.true_future import TrueFuture

_STEP_S, _HOLD_S, _HORIZON_S = 0.1, 0.3, 3.6
_SEARCHES, _BEAM, _CELLS_ACROSS = 3, 400, 10
_CELL_M, _SHUT_OFF_M = 0.25, 1000.0
_WISHED_GAP_M, _LEAST_GAP_M = 0.15, 0.03
_CROWDING_COST, _CONTACT_COST = 1000.0, 1e6


class _Scene(NamedTuple):
    people: Array
    """[T, N, 2] after each step."""
    walls: Array
    to_go: Array
    """Route lengths on a square grid of `_CELL_M` that is centred on the origin, the robot."""
    goal: Array
    tolerance: float
    person_reach: float
    wall_reach: float
    max_speed: float
    max_accel: float
    dt: float


class SpaceTimeSearch:
    """A beam search over held commands, for a holonomic base.

    People who respond move differently under each plan. So a plan is scored against the future
    that it causes itself, and the next search must also avoid that future.
    """

    def __init__(self, cfg: BaseControlCfg) -> None:
        self._ticks = math.ceil(_HOLD_S * cfg.robot.rate_hz - 1e-9)
        hold = self._ticks / cfg.robot.rate_hz
        self._steps, self._layers = round(hold / _STEP_S), round(_HORIZON_S / hold)
        self.forecaster = TrueFuture(dt=hold / self._steps, steps=self._steps * self._layers)
        self._changes = unit_circle(8) * min(cfg.robot.max_accel * hold, cfg.robot.max_speed)
        self.cfg = cfg
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        self._commands, self._held = np.zeros((self._layers, 2)), 0

    def step(self, observation: BaseObservation) -> Command:
        """Search whenever a command has been held for its time."""
        if self._held % self._ticks == 0:
            self._commands = self._improved(observation)
        self._held += 1
        return Command(velocity=self._commands[0])

    def _improved(self, seen: BaseObservation) -> Array:
        robot, origin, future = self.cfg.robot, seen.position, self.forecaster
        times = np.arange(future.steps + 1) * future.dt
        within = robot.max_speed * times[-1]
        roadmap = shared_roadmap(tuple(map(tuple, seen.walls)), wall_reach(self.cfg) + ROUTE_GAP)
        scene = _Scene(
            people=np.empty((future.steps, 0, 2)),
            walls=walls_near(origin, seen.walls, within + robot.radius) - np.tile(origin, 2),
            to_go=_route_lengths(roadmap, seen.goal, origin, within),
            goal=seen.goal - origin,
            tolerance=robot.goal_tolerance,
            person_reach=robot.radius + seen.person_radius,
            wall_reach=wall_reach(self.cfg) + _LEAST_GAP_M,
            max_speed=robot.max_speed,
            max_accel=robot.max_accel,
            dt=future.dt,
        )
        commands = best = np.vstack([self._commands[1:], [0, 0]])
        least, avoided = math.inf, scene.people
        for search in range(_SEARCHES + 1):
            if search:
                changes, wary = np.vstack([[0, 0], self._changes]), scene._replace(people=avoided)
                commands = _search(wary, seen.velocity, changes, self._steps)
            path, _, _ = _try(scene, seen.velocity, commands, self._steps)
            people = (future.given(times, origin + path)[:, 1:] - origin).swapaxes(0, 1).copy()
            _, cost, gap = _try(scene._replace(people=people), seen.velocity, commands, self._steps)
            if cost < least:
                best, least = commands, cost
            if search and gap > _LEAST_GAP_M:
                break
            avoided = np.concatenate([avoided, people], axis=1)
        return best


def _route_lengths(roadmap: Roadmap, goal: Array, at: Array, within: float) -> Array:
    half, costs = math.ceil(within / _CELL_M) + 1, roadmap.costs_to(goal)
    xs, ys = at[:, None] + np.arange(-half, half + 1) * _CELL_M
    return _measure_routes(xs, ys, goal, costs, roadmap.nodes, roadmap.walls, roadmap.radius)


@kernel
def _measure_routes(
    xs: Array, ys: Array, goal: Array, costs: Array, nodes: Array, walls: Array, radius: float
) -> Array:
    lengths, point = np.full((len(xs), len(ys)), _SHUT_OFF_M), np.empty(2)
    for column, point[0] in enumerate(xs):
        for row, point[1] in enumerate(ys):
            node = next_node(point, goal, costs, nodes, walls, radius)
            if node != BLOCKED:
                target, beyond = (goal, 0.0) if node == DIRECT else (nodes[node], costs[node])
                lengths[column, row] = norm(target[0] - point[0], target[1] - point[1]) + beyond
    return lengths


@kernel
def _search(scene: _Scene, velocity: Array, changes: Array, hold: int) -> Array:
    """The best commands [layers, 2], each held for `hold` steps.

    A node is x, y, vx, vy, its cost, its command and its parent's row. Each layer keeps the
    cheapest nodes, but only one for each cell and rough velocity. Cells grow with the reach of
    the robot, so that waiting and retreating are never crowded out.
    """
    depth, count = len(scene.people) // hold, 1
    layers, children = np.zeros((depth + 1, _BEAM, 8)), np.empty((_BEAM * len(changes), 8))
    layers[0, 0, 2], layers[0, 0, 3] = velocity[0], velocity[1]
    for layer in range(depth):
        for row in range(count * len(changes)):
            parent, change = layers[layer, row // len(changes)], changes[row % len(changes)]
            child = children[row]
            for column in range(5):
                child[column] = parent[column]
            wanted = parent[2] + change[0], parent[3] + change[1]
            child[5], child[6] = clip_length(*wanted, scene.max_speed)
            child[7] = row // len(changes)
            _follow(scene, child, layer * hold, (layer + 1) * hold)
        cell = 2 * scene.max_speed * (layer + 1) * hold * scene.dt / _CELLS_ACROSS
        born = children[: count * len(changes)]
        count = _keep_varied(born, cell, scene.max_speed, layers[layer + 1])
    commands, row = np.empty((depth, 2)), 0
    for layer in range(depth - 1, -1, -1):
        node = layers[layer + 1, row]
        commands[layer, 0], commands[layer, 1], row = node[5], node[6], int(node[7])
    return commands


@kernel
def _try(scene: _Scene, velocity: Array, commands: Array, hold: int) -> tuple[Array, float, float]:
    """The path [1 + T, 2] that commands give, its cost, and its least gap to a person."""
    path, node, gap = np.zeros((len(scene.people) + 1, 2)), np.zeros(8), math.inf
    node[2], node[3] = velocity[0], velocity[1]
    for step in range(len(scene.people)):
        node[5], node[6] = commands[step // hold, 0], commands[step // hold, 1]
        gap = min(gap, _follow(scene, node, step, step + 1))
        path[step + 1, 0], path[step + 1, 1] = node[0], node[1]
    return path, node[4], gap


@kernel
def _follow(scene: _Scene, node: Array, first: int, last: int) -> float:
    """Move a node by its command until it arrives, and add the cost; returns the last gap."""
    x, y, vx, vy, cost, dt, gap = node[0], node[1], node[2], node[3], node[4], scene.dt, math.inf
    for step in range(first, last):
        if norm(scene.goal[0] - x, scene.goal[1] - y) < 0.8 * scene.tolerance:
            break
        ax, ay = clip_length(node[5] - vx, node[6] - vy, scene.max_accel * dt)
        x, y, vx, vy = x + (vx + ax / 2) * dt, y + (vy + ay / 2) * dt, vx + ax, vy + ay
        nearest = math.inf
        for n in range(scene.people.shape[1]):
            dx, dy = scene.people[step, n, 0] - x, scene.people[step, n, 1] - y
            nearest = min(nearest, dx * dx + dy * dy)
        gap = math.sqrt(nearest) - scene.person_reach
        depth = max(_LEAST_GAP_M - gap, 0) + max(
            scene.wall_reach - wall_distance(x, y, scene.walls), 0
        )
        # A distant contact counts for less, since later searches can still avoid it.
        cost += _CONTACT_COST * depth / (1 + step * dt) ** 4 + _way_left(scene.to_go, x, y)
        cost += _CROWDING_COST * max(_WISHED_GAP_M - gap, 0) ** 2
    node[0], node[1], node[2], node[3], node[4] = x, y, vx, vy, cost
    return gap


@kernel
def _way_left(grid: Array, x: float, y: float) -> float:
    """Bilinear in the grid."""
    x, y = x / _CELL_M + len(grid) // 2, y / _CELL_M + len(grid) // 2
    i, j = min(max(int(x), 0), len(grid) - 2), min(max(int(y), 0), len(grid) - 2)
    below = grid[i, j] + (x - i) * (grid[i + 1, j] - grid[i, j])
    above = grid[i, j + 1] + (x - i) * (grid[i + 1, j + 1] - grid[i, j + 1])
    return below + (y - j) * (above - below)


@kernel
def _keep_varied(nodes: Array, cell: float, max_speed: float, kept: Array) -> int:
    """Fill `kept` with the cheapest of each kind of node; returns how many."""
    count, kinds = 0, {(0, 0, 9, 9)}
    for row in np.argsort(nodes[:, 4]):
        x, y, vx, vy = nodes[row, 0], nodes[row, 1], nodes[row, 2], nodes[row, 3]
        place = round(x / cell), round(y / cell)
        kind = (*place, round(1.4 * vx / max_speed), round(1.4 * vy / max_speed))
        if kind not in kinds and count < len(kept):
            kinds.add(kind)
            kept[count] = nodes[row]
            count += 1
    return count
