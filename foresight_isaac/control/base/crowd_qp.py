"""The convex QP that plans through people whose paths are affine in the plan.

The variables are the velocity at each of T steps (acceleration is constant in between), one slack
for each of the T + 1 instants, by which people may come inside the comfort gap, and one for walls.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np

from foresight_isaac.control.base.qp_config import QpCfg
from foresight_isaac.control.base.qp_rows import add_limits, add_people, add_walls, limit_count
from foresight_isaac.control.qp import UNBOUNDED, Qp
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.robots import BaseCfg
from foresight_isaac.core.tubes import Tubes

_DANGER_WEIGHT, _WALL_WEIGHT = 2e3, 1e6


@dataclass(frozen=True, kw_only=True)
class CrowdProblem:
    """One tick, in the world frame.

    Attributes:
        position: [2].
        velocity: [2].
        wanted: [T, 2] velocities that would follow the route.
        tubes: One mode per person, at T even steps.
        walls: [W, 4].
    """

    robot: BaseCfg
    cfg: QpCfg
    position: Array
    velocity: Array
    wanted: Array
    tubes: Tubes
    walls: Array
    person_radius: float

    @property
    def dt(self) -> float:
        """Seconds per step."""
        return float(self.tubes.times[0])

    @property
    def sag(self) -> float:
        """The farthest that the path can stray from the chord of a step."""
        return min(self.robot.max_accel * self.dt, 3 * self.robot.max_speed) * self.dt / 8

    @functools.cached_property
    def allowance(self) -> Array:
        """[T + 1] by how much the comfort gap exceeds the safety gap, at each instant."""
        times = self.dt * np.arange(len(self.wanted) + 1)
        comfort = self.cfg.comfort_gap + self.cfg.comfort_growth * times
        return np.maximum(comfort - self.cfg.safety_gap, 1e-3)

    @property
    def safe_distance(self) -> float:
        """Between the centres of the robot and a person, at the ends of a step."""
        return self.robot.radius + self.person_radius + self.cfg.safety_gap + self.sag

    def displacements(self, velocities: Array) -> Array:
        """[T + 1, 2] from the robot's position, starting now, under velocities [T, 2]."""
        return (
            self.dt
            * _trapezoids(len(velocities))
            @ np.concatenate([self.velocity[None], velocities])
        )

    def people_given(self, displacements: Array) -> Array:
        """[N, T + 1, 2] relative to the robot's position, starting now."""
        future = self.tubes.means_given(displacements[1:])[:, 0]
        return np.concatenate([self.tubes.origins[:, None], future], axis=1) - self.position


def build_qp(problem: CrowdProblem, guess: Array) -> Qp:
    """The QP over plans that pass everything on the same side as the velocities `guess` [T, 2]."""
    steps, cfg, robot, tubes, dt = len(guess), problem.cfg, problem.robot, problem.tubes, problem.dt
    size, count = 3 * steps + 2, len(tubes.origins)
    walls = (problem.walls.reshape(-1, 2) - problem.position).reshape(-1, 4)
    # The displacement at instant k is reach[k] @ velocities + drift[k].
    reach, drift = dt * _reach(steps), problem.displacements(0 * guess)
    relative = np.repeat(reach[None], count, axis=0)
    if tubes.response is not None:
        response = tubes.response @ reach[1:].reshape(2 * steps, 2 * steps)
        relative[:, 1:] -= response.reshape(count, steps, 2, 2 * steps)

    first_wall = 2 * steps * count
    first_limit = first_wall + 2 * steps * len(walls)
    rows = np.zeros((first_limit + limit_count(steps, robot.per_axis_speed), size))
    lower, upper = np.full(size + len(rows), -UNBOUNDED), np.full(size + len(rows), UNBOUNDED)
    lower[2 * steps : size], upper[2 * steps : size - 1], upper[size - 1] = (
        0,
        problem.allowance,
        1e-7,
    )
    low, high, offsets = lower[size:], upper[size:], drift - problem.people_given(drift)
    distances = problem.safe_distance + problem.allowance
    add_people(rows, low, guess.ravel(), relative, offsets, distances)
    gaps = robot.radius + problem.sag, cfg.wall_gap
    add_walls(rows[first_wall:], low[first_wall:], guess.ravel(), reach, drift, walls, *gaps)
    change = min(robot.max_accel * dt, 3 * robot.max_speed)
    limits = problem.velocity, problem.wanted, robot.max_speed, robot.per_axis_speed, change
    add_limits(rows[first_limit:], low[first_limit:], high[first_limit:], *limits)

    gradient = np.zeros(size)
    gradient[: 2 * steps] = -problem.wanted.ravel()
    gradient[:2] -= cfg.smoothness_weight * problem.velocity
    hessian = _hessian(steps, cfg.smoothness_weight, cfg.comfort_weight).copy()
    return Qp(hessian=hessian, gradient=gradient, rows=rows, lower=lower, upper=upper)


def relax(qp: Qp, problem: CrowdProblem) -> Qp:
    """The QP of the least dangerous motion: any gap may shrink, at a price that is highest now."""
    steps = len(problem.wanted)
    slacks = np.arange(2 * steps, 3 * steps + 1)
    hessian, gradient, upper = qp.hessian.copy(), qp.gradient.copy(), qp.upper.copy()
    weights = danger_weights(steps)
    hessian[slacks, slacks] = weights
    gradient[slacks] = -weights * problem.allowance
    upper[2 * steps : 3 * steps + 2] = UNBOUNDED
    return replace(qp, hessian=hessian, gradient=gradient, upper=upper)


@functools.cache
def danger_weights(steps: int) -> Array:
    """[T + 1] price of coming inside the safety gap. Later instants are less certain."""
    return _DANGER_WEIGHT * 0.7 ** np.arange(steps + 1)


@functools.cache
def _trapezoids(steps: int) -> Array:
    """[T + 1, T + 1] weights that integrate velocities, the current one first."""
    halves = (np.eye(steps + 1) + np.eye(steps + 1, k=-1)) / 2
    halves[0] = 0
    return halves.cumsum(0)


@functools.cache
def _reach(steps: int) -> Array:
    return np.kron(_trapezoids(steps)[:, 1:], np.eye(2)).reshape(steps + 1, 2, 2 * steps)


@functools.lru_cache
def _hessian(steps: int, smoothness: float, comfort: float) -> Array:
    changes = np.eye(2 * steps) - np.eye(2 * steps, k=-2)
    hessian = np.diag(np.repeat([1, comfort, _WALL_WEIGHT], [2 * steps, steps + 1, 1]))
    hessian[: 2 * steps, : 2 * steps] += smoothness * changes.T @ changes
    return hessian
