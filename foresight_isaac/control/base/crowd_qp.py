"""The convex QP that improves a plan, among people whose paths are affine in the robot's.

Its variables are the changes to the plan's 2·T rates, then three kinds of slack: for each step the
share of the comfort allowance given up, for each step the metres inside the safe distance, and one
for walls. It therefore always has a solution, which is the least dangerous if none is safe.

Each nearby body and wall is kept behind a line for the length of a step. Both ends of the step must
be on the right side, by enough to cover the path's curvature, so the whole swept motion is.
"""

import math

import numpy as np

from foresight_isaac.control.base.crowd_problem import DANGER_ONSET, CrowdProblem, responding
from foresight_isaac.control.base.manoeuvres import Way
from foresight_isaac.control.base.plans import Base, slopes, trace
from foresight_isaac.control.qp import UNBOUNDED, Qp
from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import nearest_to_origin, norm, offset_from_wall, sweep_offset

_SPEED_CORNERS = np.radians([0, 14, 55, 125, 166, 180])
_CHANGE_CORNERS = np.radians([0, 45, 90, 135, 180])
"""Half the corners of the polygons that stand in for the speed and acceleration circles."""
_LIMIT_ROWS = len(_SPEED_CORNERS) + len(_CHANGE_CORNERS) - 2
_NEAR_M, _NEAR_GROWTH = 0.25, 0.25
"""What the plan clears by more than this, plus this per second, gets no row."""
_BUFFER = 0.01
"""Rows ask for this much more than the certificate, which covers errors of linearisation."""
_DAMPING = (0.2, 0.6)
"""Price on changing a twist, whose effect is only linear nearby."""
_WALL_WEIGHT = 1e6


def build_qp(problem: CrowdProblem, way: Way) -> Qp:
    """The QP over plans that pass everything on the same side as `way.plan`."""
    hessian, gradient, rows, lower, upper = _matrices(problem, way.plan, way.wanted)
    return Qp(hessian=hessian, gradient=gradient, rows=rows, lower=lower, upper=upper)


@kernel
def _objective(
    problem: CrowdProblem, plan: Array, wanted: Array, path: Array, slope: Array
) -> tuple[Array, Array]:
    base, prices, steps = problem.base, problem.prices, len(plan)
    hessian, gradient = np.zeros((4 * steps + 1, 4 * steps + 1)), np.zeros(4 * steps + 1)
    velocity = np.empty(2 * steps)
    for t, step in enumerate(base.steps):
        for axis in range(2):
            error = (path[t + 1, axis] - path[t, axis]) / step - wanted[t, axis]
            for i in range(2 * t + 2):
                velocity[i] = (slope[t + 1, axis, i] - slope[t, axis, i]) / step
            for i in range(2 * t + 2):
                gradient[i] += prices.progress[t] * velocity[i] * error
                for j in range(2 * t + 2):
                    hessian[i, j] += prices.progress[t] * (velocity[i] * velocity[j])
            i, price = 2 * t + axis, prices.smoothness[t, axis]
            change = plan[t, axis] - (plan[t - 1, axis] if t else base.rates[axis])
            hessian[i, i] += price + (_DAMPING[axis] if base.differential else 1e-3)
            gradient[i] += price * change
            if t:
                hessian[i - 2, i - 2] += price
                hessian[i, i - 2] -= price
                hessian[i - 2, i] -= price
                gradient[i - 2] -= price * change
        comfort, danger = 2 * steps + t, 3 * steps + t
        hessian[comfort, comfort], hessian[danger, danger] = prices.comfort[t], prices.danger[t]
        gradient[danger] = prices.danger[t] * DANGER_ONSET
    hessian[-1, -1] = _WALL_WEIGHT
    return hessian, gradient


@kernel
def _matrices(problem: CrowdProblem, plan: Array, wanted: Array) -> tuple[Array, ...]:
    path, slope = trace(problem.base, plan), slopes(problem.base, plan)
    people = responding(problem.bodies, path)
    steps, size = len(plan), 4 * len(plan) + 1
    most = steps * (_LIMIT_ROWS + 2 * len(people) + 2 * len(problem.walls))
    rows, lower = np.empty((most, size)), np.zeros(size + most)
    rows[: steps * _LIMIT_ROWS] = 0
    upper = np.full(size + most, UNBOUNDED)
    for t in range(steps):
        upper[2 * steps + t] = 1
    count = _add_limits(problem.base, plan, rows, lower, upper)
    count = _add_people(problem, people, path, slope, rows, lower[size:], count)
    count = _add_walls(problem, path, slope, rows, lower[size:], count)
    hessian, gradient = _objective(problem, plan, wanted, path, slope)
    return hessian, gradient, rows[:count], lower[: size + count], upper[: size + count]


@kernel
def _add_people(
    problem: CrowdProblem,
    people: Array,
    path: Array,
    slope: Array,
    rows: Array,
    lower: Array,
    row: int,
) -> int:
    """normal·(robot − body) + allowance·comfort + danger ≥ safe distance + allowance."""
    bodies, steps, time = problem.bodies, len(path) - 1, 0.0
    for t in range(steps):
        time += problem.base.steps[t]
        for b in range(len(people)):
            ax, ay = path[t, 0] - people[b, t, 0], path[t, 1] - people[b, t, 1]
            bx, by = path[t + 1, 0] - people[b, t + 1, 0], path[t + 1, 1] - people[b, t + 1, 1]
            x, y = nearest_to_origin(ax, ay, bx, by)
            distance = norm(x, y)
            x, y = _unit(x, y) if distance > 1e-6 else _unit(by - ay + 1e-9, ax - bx)  # Keep right.
            xx, xy, yy = (
                bodies.spread[b, t, 0, 0],
                bodies.spread[b, t, 0, 1],
                bodies.spread[b, t, 1, 1],
            )
            sigma = math.sqrt(max(xx * x * x + 2 * xy * x * y + yy * y * y, 0.0))
            allowance = bodies.allowance[t] + bodies.comfort_sigmas * sigma
            wanted = bodies.safe[b, t] + bodies.safe_sigmas * sigma + allowance + _BUFFER
            for k in range(max(t, 1), t + 2):
                short = wanted - (x * ax + y * ay if k == t else x * bx + y * by)
                if short < -_NEAR_M - _NEAR_GROWTH * time:
                    continue
                _project(x, y, slope[k], rows[row])
                if b < len(bodies.response):
                    for j in range(2 * steps):
                        pull = x * bodies.response[b, 2 * k - 2, j]
                        pull += y * bodies.response[b, 2 * k - 1, j]
                        for i in range(2 * steps):
                            rows[row, i] -= pull * slope[1 + j // 2, j % 2, i]
                rows[row, 2 * steps + t], rows[row, 3 * steps + t], lower[row] = allowance, 1, short
                row += 1
    return row


@kernel
def _add_walls(
    problem: CrowdProblem, path: Array, slope: Array, rows: Array, lower: Array, row: int
) -> int:
    """normal·robot + slack ≥ the wall's farthest extent along the normal + distance."""
    for wall in problem.walls:
        (x, y), crossed, time = _unit(*offset_from_wall(0.0, 0.0, wall)), False, 0.0
        for t, step in enumerate(problem.base.steps):
            dx, dy = sweep_offset(path[t, 0], path[t, 1], path[t + 1, 0], path[t + 1, 1], wall)
            # Once the plan has crossed the wall, the last normal before that stands.
            crossed, time = crossed or norm(dx, dy) < 1e-6, time + step
            x, y = (x, y) if crossed else _unit(dx, dy)
            extent = max(x * wall[0] + y * wall[1], x * wall[2] + y * wall[3])
            for k in range(max(t, 1), t + 2):
                short = extent + problem.wall_distance + _BUFFER - x * path[k, 0] - y * path[k, 1]
                if short > -_NEAR_M - _NEAR_GROWTH * time:
                    _project(x, y, slope[k], rows[row])
                    rows[row, -1], lower[row] = 1, short
                    row += 1
    return row


@kernel
def _add_limits(base: Base, plan: Array, rows: Array, lower: Array, upper: Array) -> int:
    """Rates and their changes. `plan` itself meets these, even while it sheds excess speed."""
    row, size = 0, rows.shape[1]
    low, high = lower[size:], upper[size:]
    for t in range(len(plan)):
        rates, before = plan[t], plan[t - 1] if t else base.rates
        for axis in range(2):
            lower[2 * t + axis] = min(base.lowest[axis] - rates[axis], 0.0)
            upper[2 * t + axis] = max(base.highest[axis] - rates[axis], 0.0)
        x, y = rates[0] - before[0], rates[1] - before[1]
        first = row
        if base.differential:
            for axis, change in enumerate((x, y)):
                rows[row, 2 * t + axis], most = 1, base.accel[axis] * base.ramps[t]
                low[row], high[row] = -most - change, most - change
                row += 1
        else:
            most = base.accel[0] * base.ramps[t]
            row = _add_polygon(x, y, most, _CHANGE_CORNERS, 2 * t, rows, low, high, row)
        for earlier in range(first, row if t else first):
            for axis in range(2):
                rows[earlier, 2 * t - 2 + axis] = -rows[earlier, 2 * t + axis]
        if not base.differential and not base.per_axis:
            x, y = rates[0], rates[1]
            most = max(base.highest[0], norm(x, y))
            row = _add_polygon(x, y, most, _SPEED_CORNERS, 2 * t, rows, low, high, row)
    return row


@kernel
def _add_polygon(
    x: float,
    y: float,
    radius: float,
    corners: Array,
    column: int,
    rows: Array,
    lower: Array,
    upper: Array,
    row: int,
) -> int:
    """Keep (x, y) plus two variables in an inscribed polygon with a corner towards (x, y)."""
    bearing = math.atan2(y, x)
    for face in range(len(corners) - 1):
        angle = bearing + (corners[face] + corners[face + 1]) / 2
        cos, sin = math.cos(angle), math.sin(angle)
        inset = radius * math.cos((corners[face + 1] - corners[face]) / 2)
        rows[row, column], rows[row, column + 1] = cos, sin
        lower[row], upper[row] = -inset - cos * x - sin * y, inset - cos * x - sin * y
        row += 1
    return row


@kernel
def _unit(x: float, y: float) -> tuple[float, float]:
    length = max(norm(x, y), 1e-12)
    return x / length, y / length


@kernel
def _project(x: float, y: float, slope: Array, row: Array) -> None:
    """Fill `row` with the derivative of one position along the direction (x, y)."""
    for column in range(len(row)):
        row[column] = x * slope[0, column] + y * slope[1, column] if column < slope.shape[1] else 0
