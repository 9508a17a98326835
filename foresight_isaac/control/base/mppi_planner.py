"""Tube-informed MPPI for a base: forecast tubes become a chance-constraint cost."""

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.planner import ROUTE_GAP, CrowdPlanner, wall_reach
from foresight_isaac.control.base.rollouts import TERMS, BaseProblem, roll_out
from foresight_isaac.control.mppi import Mppi, Rollouts, Sampler, as_float32
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import BaseObservation, Command
from foresight_isaac.core.settings import SettingError
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.constant_velocity import ConstantVelocity
from foresight_isaac.geometry.planar import path_distance, walls_near
from foresight_isaac.geometry.polyline import interpolate


class MppiPlanner(CrowdPlanner):
    """Rolls out velocities at the forecaster's own step."""

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        super().reset(seed)
        cfg = self.cfg.mppi
        sampler = Sampler.autoregressive(cfg.steps, cfg.noise_correlation)
        self._mppi = Mppi(sampler, cfg.rollouts, cfg.temperature, seed)
        self._nominal, self._path = np.zeros((2, cfg.steps, 2))
        self._roots = np.tile(np.eye(2) * cfg.noise * self.cfg.robot.max_speed, (cfg.steps, 1, 1))

    def _plan(self, observation: BaseObservation, route: Array, tubes: Tubes) -> Command:
        steps = self.cfg.mppi.steps
        if steps > len(tubes.times):
            raise SettingError("mppi.steps", f"the forecast has only {len(tubes.times)} steps")
        times = tubes.times[:steps]
        problem = self.problem(observation, route, tubes)
        update = self._mppi.improve(
            self._nominal,
            self._roots,
            lambda controls: Rollouts(*roll_out(controls, problem)),
            self._along(route, times),
        )
        self._nominal = interpolate(times + self.drive.tick, times, update.controls)
        self._path = update.positions
        costs = dict(zip(TERMS, update.terms.tolist(), strict=True))
        # Within its budget at every step, the risk costs at most this.
        affordable = self.cfg.mppi.risk_weight * steps * np.log(2) ** 2
        return Command(
            velocity=self.drive.limit(observation.position, update.controls[0]),
            feasible=update.safe and bool(costs["risk"] <= affordable),
            plan=observation.position + update.positions,
            rollouts=observation.position + update.best,
            tubes=tubes,
            costs=costs,
        )

    def problem(self, observation: BaseObservation, route: Array, tubes: Tubes) -> BaseProblem:
        """The kernel's inputs. In sight of the goal, the target is the goal, as in Eq. 47.

        Elsewhere it lies along the shortest route from where the last plan was at that step.
        """
        cfg, robot, origin = self.cfg.mppi, self.cfg.robot, observation.position
        travel = robot.max_speed * tubes.times[cfg.steps - 1]
        walls = walls_near(origin, observation.walls, 1.5 * travel + robot.radius + 1)
        # The barrier gives way where the route itself is tight, or the robot would stall there.
        room = max(path_distance(route, walls) - wall_reach(self.cfg), ROUTE_GAP)
        squeeze = min(room / (cfg.wall_margin + 6 * cfg.wall_softness), 1.0)
        starts = np.repeat(tubes.origins, tubes.weights.shape[1], axis=0)[:, None]
        means = tubes.means[:, :, : cfg.steps].reshape(-1, cfg.steps, 2)
        values = {
            "velocity": observation.velocity,
            "targets": self._headings(origin + self._path, travel) - origin,
            "walls": walls - np.tile(origin, 2),
            "weights": tubes.weights.ravel(),
            "means": np.concatenate([starts, means], axis=1) - origin,
            "covariances": tubes.covariances[:, :, : cfg.steps].reshape(-1, cfg.steps, 2, 2),
            "reach": robot.radius + observation.person_radius + cfg.person_margin,
            "radius": wall_reach(self.cfg),
            "wall_margin": squeeze * cfg.wall_margin,
            "wall_softness": squeeze * cfg.wall_softness,
            "dt": self.forecaster.dt,
        }
        return as_float32(BaseProblem, vars(cfg) | vars(robot) | values)


def mppi_planner(name: str, cfg: BaseControlCfg) -> MppiPlanner:
    """The MPPI planner of that name."""
    if name == "mppi":
        return MppiPlanner(cfg, ConstantVelocity(dt=0.4, steps=12, frozen=True))
    from foresight_isaac.forecast.scope_people import ScopePeople

    return MppiPlanner(cfg, ScopePeople(cfg.weights.scope_people))
