"""The crowd QP in a receding horizon."""

from dataclasses import replace

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.crowd_qp import CrowdProblem, build_qp, relax
from foresight_isaac.control.base.manoeuvres import best_manoeuvre, round_standing_people
from foresight_isaac.control.base.planner import CrowdPlanner, wall_reach
from foresight_isaac.control.qp import Solution, certify, solve_qp
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import BaseObservation, Command
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.constant_velocity import ConstantVelocity
from foresight_isaac.geometry.planar import walls_near
from foresight_isaac.geometry.polyline import interpolate


class QpPlanner(CrowdPlanner):
    """Plans against the likeliest path of each person, and its response if the tubes have one."""

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        super().reset(seed)
        self._previous: Array | None = None

    def problem(self, observation: BaseObservation, route: Array, tubes: Tubes) -> CrowdProblem:
        """What `build_qp` needs for this tick."""
        robot, cfg = self.cfg.robot, self.cfg.qp
        gap = max(cfg.wall_gap, wall_reach(self.cfg) - robot.radius + 0.01)
        cfg = cfg if gap == cfg.wall_gap else replace(cfg, wall_gap=gap)
        within = 1.5 * robot.max_speed * tubes.times[-1] + robot.radius + gap
        berth = robot.radius + observation.person_radius + cfg.comfort_gap
        route = round_standing_people(route, tubes, berth, observation.walls, robot.radius + gap)
        return CrowdProblem(
            robot=robot,
            cfg=cfg,
            position=observation.position,
            velocity=observation.velocity,
            wanted=self._along(route, tubes.times),
            tubes=tubes,
            walls=walls_near(observation.position, observation.walls, within),
            person_radius=observation.person_radius,
        )

    def _plan(self, observation: BaseObservation, route: Array, tubes: Tubes) -> Command:
        problem, steps = self.problem(observation, route, tubes), len(tubes.times)
        previous = problem.wanted if self._previous is None else self._previous
        qp = build_qp(problem, best_manoeuvre(problem, previous))
        solution = solve_qp(qp)
        certificate, note = certify(qp, solution), ""
        if not certificate.feasible:
            relaxed, note = relax(qp, problem), "no safe plan: least dangerous motion"
            solution = solve_qp(relaxed)
            if not certify(relaxed, solution).feasible:
                solution, note = Solution(*map(np.zeros_like, solution)), "solver failed: braking"
            certificate = certify(qp, solution)

        velocities, slacks = solution.x[: 2 * steps].reshape(steps, 2), solution.x[2 * steps : -1]
        knots = np.vstack([observation.velocity, velocities])
        times, tick = np.concatenate([[0], tubes.times]), self.drive.tick
        upcoming = interpolate(times + tick, times, knots)
        self._previous, path = upcoming[1:], problem.displacements(velocities)[1:]
        cfg = self.cfg.qp
        velocity = upcoming[0]
        if tick > problem.dt / 2:
            # Held this long, the plan's final velocity would carry the robot off the plan.
            velocity = interpolate(np.linspace(0, tick, 17)[1::2], times, knots).mean(0)
        return Command(
            velocity=self.drive.limit(observation.position, velocity),
            feasible=certificate.feasible,
            plan=observation.position + path,
            tubes=replace(tubes, means=tubes.means_given(path), response=None),
            costs={
                "progress": np.square(velocities - problem.wanted).sum() / 2,
                "smoothness": cfg.smoothness_weight * np.square(knots[1:] - knots[:-1]).sum() / 2,
                "comfort": cfg.comfort_weight * np.square(slacks).sum() / 2,
            },
            certificate=certificate,
            note=note,
        )


def qp_planner(name: str, cfg: BaseControlCfg) -> QpPlanner:
    """The QP planner of that name."""
    if name == "cv":
        return QpPlanner(cfg, ConstantVelocity())
    from foresight_isaac.forecast.linres import LinRes

    return QpPlanner(cfg, LinRes(cfg.weights.linres))
