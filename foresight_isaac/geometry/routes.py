"""Shortest routes for a disc round walls, on a visibility graph."""

import math
from collections import defaultdict

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import is_clear, norm, wall_distance

_CORNER_STEP = math.pi / 4
_CORNER_ROOM = (0.35, 0.25, 0.15, 0.08, 0.02)


class Roadmap:
    """Waypoints round every outer corner of `walls` [W, 4], linked where a disc fits."""

    def __init__(self, walls: Array, radius: float) -> None:
        self.walls, self.radius = walls, radius
        self.nodes = _corner_nodes(walls, radius)
        self._links = _link(self.nodes, walls, radius)

    def costs_to(self, goal: Array) -> Array:
        """Route length [nodes] from each node to `goal` [2]; infinite where there is none."""
        return _costs_to(goal, self.nodes, self._links, self.walls, self.radius)

    def route(self, start: Array, goal: Array, costs: Array) -> Array | None:
        """Vertices [L, 2] from `start` to `goal`, given `costs_to(goal)`; None if walled off."""
        points = [start]
        for _ in range(len(self.nodes) + 1):
            node = next_node(points[-1], goal, costs, self.nodes, self.walls, self.radius)
            if node == DIRECT:
                return np.array([*points, goal])
            if node == BLOCKED:
                break
            points.append(self.nodes[node])
        return None

    def headings(self, points: Array, goal: Array, costs: Array, lead: float) -> Array:
        """What to head for [M, 2] from each point: the goal, or `lead` metres along the route."""
        return _headings(points, lead, goal, costs, self.nodes, self.walls, self.radius)


DIRECT, BLOCKED = -1, -2


@kernel
def next_node(
    point: Array, goal: Array, costs: Array, nodes: Array, walls: Array, radius: float
) -> int:
    """The node to head for from `point`, or `DIRECT` or `BLOCKED`."""
    x, y = point[0], point[1]
    radius = _fitting(point, walls, radius)
    if is_clear(x, y, goal[0], goal[1], walls, _fitting(goal, walls, radius)):
        return DIRECT
    best, best_cost = BLOCKED, math.inf
    for n in range(len(nodes)):
        distance = norm(nodes[n, 0] - x, nodes[n, 1] - y)
        # The discount breaks ties towards the farther of two nodes in line.
        cost = costs[n] + 0.999 * distance
        better = distance > 1e-6 and cost < best_cost
        if better and is_clear(x, y, nodes[n, 0], nodes[n, 1], walls, radius):
            best, best_cost = n, cost
    return best


@kernel
def _headings(
    points: Array, lead: float, goal: Array, costs: Array, nodes: Array, walls: Array, radius: float
) -> Array:
    targets = np.empty(points.shape)
    for row, point in enumerate(points):
        targets[row, 0], targets[row, 1] = goal[0], goal[1]
        node = next_node(point, goal, costs, nodes, walls, radius)
        if node >= 0:
            x, y = nodes[node, 0] - point[0], nodes[node, 1] - point[1]
            scale = lead / norm(x, y)
            targets[row, 0], targets[row, 1] = point[0] + scale * x, point[1] + scale * y
    return targets


@kernel
def _fitting(point: Array, walls: Array, radius: float) -> float:
    """The radius, shrunk so that a disc already pressed against a wall can still leave."""
    return max(min(radius, 0.99 * wall_distance(point[0], point[1], walls)), 1e-6)


def _corner_nodes(walls: Array, radius: float) -> Array:
    bearings = defaultdict(list)
    for x0, y0, x1, y1 in walls.round(6).tolist():
        bearings[x0, y0].append(math.atan2(y1 - y0, x1 - x0))
        bearings[x1, y1].append(math.atan2(y0 - y1, x0 - x1))
    nodes = []
    for corner, angles in bearings.items():
        angles.sort()
        for first, last in zip(angles, [*angles[1:], angles[0] + math.tau], strict=True):
            turn = last - first - math.pi
            if turn > 1e-6:
                steps = math.ceil(turn / _CORNER_STEP - 1e-6)
                for angle in first + math.pi / 2 + np.linspace(0, turn, steps + 1):
                    nodes += _roomiest(corner, angle, walls, radius)
    return np.array(nodes, dtype=np.float64).reshape(-1, 2)


def _roomiest(
    corner: tuple[float, float], angle: float, walls: Array, radius: float
) -> list[Array]:
    """The point along a bearing from a corner that is farthest from every wall, if any fits."""
    reach = radius / math.cos(_CORNER_STEP / 2) + np.array(_CORNER_ROOM)
    points = corner + reach[:, None] * [math.cos(angle), math.sin(angle)]
    room = [wall_distance(x, y, walls) for x, y in points]
    return [points[np.argmax(room)]] if max(room) > radius else []


@kernel
def _link(nodes: Array, walls: Array, radius: float) -> Array:
    links = np.zeros((len(nodes), len(nodes)), np.bool_)
    for a in range(len(nodes)):
        for b in range(a):
            clear = is_clear(nodes[a, 0], nodes[a, 1], nodes[b, 0], nodes[b, 1], walls, radius)
            links[a, b] = links[b, a] = clear
    return links


@kernel
def _costs_to(goal: Array, nodes: Array, links: Array, walls: Array, radius: float) -> Array:
    costs, settled = np.empty(len(nodes)), np.zeros(len(nodes), np.bool_)
    radius = _fitting(goal, walls, radius)
    for n in range(len(nodes)):
        clear = is_clear(nodes[n, 0], nodes[n, 1], goal[0], goal[1], walls, radius)
        costs[n] = norm(nodes[n, 0] - goal[0], nodes[n, 1] - goal[1]) if clear else math.inf
    while True:
        nearest, cost = -1, math.inf
        for n in range(len(nodes)):
            if not settled[n] and costs[n] < cost:
                nearest, cost = n, costs[n]
        if nearest < 0:
            return costs
        settled[nearest] = True
        for n in range(len(nodes)):
            if links[nearest, n]:
                step = norm(nodes[n, 0] - nodes[nearest, 0], nodes[n, 1] - nodes[nearest, 1])
                costs[n] = min(costs[n], cost + step)
