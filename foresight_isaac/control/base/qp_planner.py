"""The crowd QP in a receding horizon."""

from typing import NamedTuple

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.crowd_problem import (
    TERMS,
    Bodies,
    CrowdProblem,
    evaluate,
    responding,
)
from foresight_isaac.control.base.crowd_qp import build_qp
from foresight_isaac.control.base.detours import Detours
from foresight_isaac.control.base.horizon import CERTIFIED_S, STEP_S, Horizon, weights_at
from foresight_isaac.control.base.manoeuvres import Way, find_ways
from foresight_isaac.control.base.planner import CrowdPlanner, wall_reach
from foresight_isaac.control.base.plans import Base, trace
from foresight_isaac.control.base.pricing import Pricing
from foresight_isaac.control.qp import Solution, certify, solve_qp
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import BaseObservation, Certificate, Command, amended
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Forecaster, Tracks
from foresight_isaac.geometry.jit import FIRST_STEP, kernel
from foresight_isaac.geometry.planar import norm, path_distance, walls_near

_BEAM = 10
_STANDING_SPEED, _BERTH_M = 0.2, 0.1
"""The route passes anyone who is slower than this, by this much more than the safety gap."""
_WALL_SIGHT_M, _SAG_GAP_M = 0.65, 0.02


class Solved(NamedTuple):
    """A way after its QP: the plan [T, 2], its path [T + 1, 2], its costs and its certificate."""

    cost: float
    plan: Array
    path: Array
    terms: list[float]
    certificate: Certificate


class QpPlanner(CrowdPlanner):
    """One QP a tick, with a fixed gap round each person's likeliest path and its response.

    It looks `seconds` ahead, searches with a `beam` of that many plans, and solves up to `ways`.
    """

    smooths = True

    def __init__(
        self,
        cfg: BaseControlCfg,
        forecaster: Forecaster,
        seconds: float = CERTIFIED_S,
        ways: int = 1,
        beam: int = _BEAM,
    ) -> None:
        self.horizon, self._ways = Horizon(seconds, 1 / cfg.robot.rate_hz), ways
        self._base, self._beam = Base.of(cfg.robot, self.horizon.steps), beam
        super().__init__(cfg, forecaster)
        self._to_forecast = weights_at(STEP_S * np.arange(1, 9), self.horizon.times)
        self._one_tick_on = weights_at(self.horizon.times + self.drive.tick, self.horizon.times)

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        super().reset(seed)
        self._previous = np.zeros((len(self.horizon.times), 2))
        self._detours = Detours(self.cfg.robot.max_speed)
        self._allowance, comfort = self._comfort()
        self._pricing = Pricing(self.cfg, self.horizon, comfort)

    def _route_radius(self) -> float:
        """Slow ticks make plans sag, and the QP would then stall at a door that the route takes."""
        return max(super()._route_radius(), self.cfg.robot.radius + self._base.sag + _SAG_GAP_M)

    def _problem(self, observation: BaseObservation, route: Array, tubes: Tubes) -> CrowdProblem:
        """This tick's arrays, from tubes at the horizon's times."""
        robot, origin, sag = self.cfg.robot, observation.position, self._base.sag
        apart, travel = robot.radius + self.cfg.qp.wall_gap, 1.5 * robot.max_speed * tubes.times[-1]
        walls = walls_near(origin, observation.walls, travel + apart + _WALL_SIGHT_M)
        # The gap gives way where the route itself is tight, but never past the guard's margin.
        room = min(apart + sag, path_distance(route, walls))
        return CrowdProblem(
            base=self._base,
            bodies=self._bodies(observation, tubes),
            prices=self._pricing.update(observation.velocity, route),
            walls=walls - np.concatenate([origin, origin]),
            wall_distance=max(room, wall_reach(self.cfg), robot.radius + sag),
            certified=self.horizon.certified,
        )

    def _comfort(self) -> tuple[Array, Array]:
        """[T] metres beyond the safety gap that the robot would like, and [T] their price."""
        cfg = self.cfg.qp
        comfort = cfg.comfort_gap + cfg.comfort_growth * self.horizon.times
        allowance = np.maximum(comfort - cfg.safety_gap, 1e-3)
        return allowance, cfg.comfort_weight * allowance**2

    def _bodies(self, observation: BaseObservation, tubes: Tubes) -> Bodies:
        paths = np.concatenate([tubes.origins[:, None], tubes.means[:, 0]], axis=1)
        size, touching = 2 * len(tubes.times), self.cfg.robot.radius + observation.person_radius
        safe = touching + self.cfg.qp.safety_gap + self._base.sag
        return Bodies(
            paths=paths - observation.position,
            response=np.empty((0, size, size)) if tubes.response is None else tubes.response,
            spread=tubes.covariances[:, 0],
            safe=np.full((len(paths), len(tubes.times)), safe),
            allowance=self._allowance,
            safe_sigmas=0.0,
            comfort_sigmas=0.0,
        )

    def _forecast(self, observation: BaseObservation, tracks: Tracks) -> Tubes:
        self._base = self._base.at(self.drive.motion(observation))
        self._intended, forecaster, intent = trace(self._base, self._previous), self.forecaster, {}
        if getattr(forecaster, "responds", False):
            intent["plan"] = self._to_forecast @ self._intended[1:]
        tubes = forecaster(tracks, observation.position, observation.walls, **intent)
        return self.horizon.resampled(tubes)

    def _plan(self, observation: BaseObservation, route: Array, tubes: Tubes) -> Command:
        origin, problem = observation.position, self._problem(observation, route, tubes)
        people = responding(problem.bodies, self._intended)
        route = self._round_standing(observation, route, people[: len(tubes.origins)]) - origin
        ways = find_ways(problem, route, self._previous, people, self._beam, self._ways)
        solved = (solve_way(problem, way) for way in ways)
        _, plan, path, terms, certificate = min(solved, key=lambda each: each.cost)
        self._previous, drive, rates = self._one_tick_on @ plan, self.drive, self._base.rates
        control = rates + (plan[0] - rates) * min(drive.tick / self._base.ramps[0], 1)
        return Command(
            **drive.commanded(drive.motion(observation), drive.limit(origin, control)),
            feasible=certificate.feasible,
            plan=origin + path[1:],
            tubes=amended(tubes, means=tubes.means_given(path[1:]), response=None),
            costs=dict(zip(TERMS, terms, strict=True)),
            certificate=certificate,
            note="" if certificate.feasible else "not certified",
        )

    def _round_standing(self, observation: BaseObservation, route: Array, people: Array) -> Array:
        last = self.horizon.certified
        standing = _standing(people, last, _STANDING_SPEED * self.horizon.knots[last], route[0])
        berth = (
            self.cfg.robot.radius + observation.person_radius + self.cfg.qp.safety_gap + _BERTH_M
        )
        map_ = self._roadmap, self._costs
        return self._detours.route(observation.time, route, standing, berth, *map_)


def solve_way(problem: CrowdProblem, way: Way) -> Solved:
    """The QP's plan, certified on the motion that it really makes. If it fails, the way's own."""
    qp = build_qp(problem, way)
    solution = solve_qp(qp)
    conditions = certify(qp, solution)
    if not conditions.feasible:
        solution = Solution(*map(np.zeros_like, solution))
        conditions = amended(certify(qp, solution), violation=0.0)
    plan, path, terms, shortfall = _outcome(problem, way.plan, solution.x, way.wanted)
    certificate = amended(conditions, violation=max(conditions.violation, shortfall))
    return Solved(sum(costs := terms.tolist()) - way.bonus, plan, path, costs, certificate)


@kernel
def _outcome(
    problem: CrowdProblem, start: Array, changes: Array, wanted: Array
) -> tuple[Array, Array, Array, float]:
    """The changed plan, its path, its cost terms and how far it is from being certified."""
    plan = start.copy()
    for t, axis in np.ndindex(plan.shape):
        plan[t, axis] += changes[2 * t + axis]
    path = trace(problem.base, plan)
    people, one = responding(problem.bodies, path), (1, -1, 2)
    plans, paths = plan.reshape(one), path.reshape(one)
    terms, shortfall = evaluate(
        problem, people, plans, paths, wanted.reshape(one), FIRST_STEP, len(plan)
    )
    return plan, path, terms[0], shortfall[0]


@kernel
def _standing(people: Array, step: int, reach: float, origin: Array) -> Array:
    """World positions [S, 2] of those whose paths [N, T + 1, 2] stay within `reach` to `step`."""
    standing, count = np.empty((len(people), 2)), 0
    for path in people:
        if norm(path[step, 0] - path[0, 0], path[step, 1] - path[0, 1]) < reach:
            standing[count, 0], standing[count, 1] = path[0, 0] + origin[0], path[0, 1] + origin[1]
            count += 1
    return standing[:count]
