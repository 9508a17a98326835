"""Tube-informed MPPI for a base: forecast tubes become a chance-constraint cost."""

import cmath
import math

import numpy as np
from numpy import float32 as f32

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.planner import ROUTE_GAP, CrowdPlanner, wall_reach
from foresight_isaac.control.base.rollouts import TERMS, BaseProblem, roll_out
from foresight_isaac.control.drives import DifferentialDrive, Motion
from foresight_isaac.control.mppi import Mppi, Rollouts, float32_fields
from foresight_isaac.control.sampling import Sampler
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import BaseObservation, Command
from foresight_isaac.core.settings import SettingError
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.config import ForecasterName
from foresight_isaac.forecast.delayed import Delayed
from foresight_isaac.forecast.forecasters import make_forecaster, weights_key
from foresight_isaac.forecast.tracks import Forecaster, Tracks
from foresight_isaac.geometry.planar import path_distance, wall_distance, walls_near
from foresight_isaac.geometry.polyline import interpolate

_FORECASTERS: dict[str, ForecasterName] = {
    "tube-mppi": "scope",
    "diff-mppi": "scope-means",
    "kalman-mppi": "kalman",
    "log-mppi": "standing",
    "mppi": "standing",
}
_LOG_NOISE_STD, _WARY_MARGIN_M = 0.5, 0.08


def mppi_planner(name: str, cfg: BaseControlCfg) -> "MppiPlanner":
    """The MPPI planner of that name. They differ in their forecaster, noise and margin."""
    model = cfg.forecast.model or _FORECASTERS[name]
    key = weights_key(model)
    forecaster = make_forecaster(model, cfg.forecast, key and getattr(cfg.weights, key))
    log_std = _LOG_NOISE_STD if name == "log-mppi" else 0.0
    return MppiPlanner(cfg, forecaster, log_std, _WARY_MARGIN_M if model == "standing" else 0.0)


class MppiPlanner(CrowdPlanner):
    """Rolls out velocities, or a differential base's twists, at the forecaster's own step.

    `margin` is kept from people unless `mppi.person_margin` is set.
    """

    def __init__(
        self,
        cfg: BaseControlCfg,
        forecaster: Forecaster,
        log_std: float = 0.0,
        margin: float = _WARY_MARGIN_M,
    ) -> None:
        self._settings, self._paper = cfg.mppi.effective(), cfg.mppi.protocol == "paper"
        given = self._settings.person_margin
        self._margin = margin if given is None else given
        steps, correlation = self._settings.steps, self._settings.noise_correlation
        self._sampler = Sampler.autoregressive(steps, correlation, log_std)
        super().__init__(cfg, forecaster)
        self._differential = isinstance(self.drive, DifferentialDrive)
        lowest, highest = np.array([[-1.0, -1], [1, 1]]) * cfg.robot.max_speed
        if isinstance(self.drive, DifferentialDrive):
            lowest, highest = self.drive.lowest, self.drive.highest
        self._roots = np.tile(np.diag(self._settings.noise * highest), (steps, 1, 1)).astype(f32)
        constants = {
            "lowest": lowest,
            "highest": highest,
            "differential": self._differential,
            "swept": not self._paper,
            "radius": wall_reach(cfg),
            "dt": forecaster.dt,
        }
        settings = vars(self._settings) | vars(cfg.robot)
        self._constants = float32_fields(BaseProblem, settings | constants)

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        super().reset(seed)
        cfg, delay = self._settings, self.cfg.forecast.delay_s
        self._mppi = Mppi(
            self._sampler, cfg.rollouts, cfg.temperature, seed, self._paper, threads=cfg.threads
        )
        self._nominal, self._path = np.zeros((2, cfg.steps, 2))
        self._source = Delayed(self.forecaster, delay) if delay else self.forecaster

    def _forecast(self, observation: BaseObservation, tracks: Tracks) -> Tubes:
        return self._source(tracks, observation.position, observation.walls)

    def _plan(self, observation: BaseObservation, route: Array, tubes: Tubes) -> Command:
        steps, motion = self._settings.steps, self.drive.motion(observation)
        if steps > len(tubes.times):
            raise SettingError("mppi.steps", f"the forecast has only {len(tubes.times)} steps")
        times = tubes.times[:steps]
        problem, guide = self._problem(observation, motion, route, tubes), self._along(route, times)
        update = self._mppi.improve(
            self._nominal,
            self._roots,
            lambda controls: Rollouts(*roll_out(controls, problem)),
            self._steered(guide, motion.pose[2]) if self._differential else guide,
        )
        self._nominal = interpolate(times + self.drive.tick, times, update.controls)
        self._path = update.positions
        costs = dict(zip(TERMS, update.terms.tolist(), strict=True))
        # Within its budget at every step, the risk costs at most this.
        affordable = sum(problem.risk_weights.tolist()) * math.log(2) ** 2
        return Command(
            **self.drive.commanded(motion, self.drive.limit(motion.pose, update.controls[0])),
            feasible=update.safe and costs["risk"] <= affordable,
            plan=observation.position + update.positions,
            rollouts=observation.position + update.best,
            tubes=tubes,
            costs=costs,
        )

    def _problem(
        self, observation: BaseObservation, motion: Motion, route: Array, tubes: Tubes
    ) -> BaseProblem:
        """The kernel's inputs. In sight of the goal, the target is the goal, as in Eq. 47.

        Elsewhere it lies along the shortest route from where the last plan was at that step.
        """
        cfg, robot, origin = self._settings, self.cfg.robot, observation.position
        times = tubes.times[: cfg.steps]
        travel = robot.max_speed * times[-1]
        walls = walls_near(origin, observation.walls, 1.5 * travel + robot.radius + 1)
        if self._paper:
            targets, squeeze = np.tile(observation.goal, (cfg.steps, 1)), 1.0
        else:
            targets = self._roadmap.headings(origin + self._path, self._goal, self._costs, travel)
            # The barrier gives way where the route itself is tight, or the robot would stall there.
            reach, (x, y) = wall_reach(self.cfg), observation.goal
            least = min(ROUTE_GAP, wall_distance(x, y, walls) - reach)
            room = max(path_distance(route, walls) - reach, least, 1e-3)
            squeeze = min(room / (cfg.wall_margin + 6 * cfg.wall_softness), 1.0)
        means = np.empty((*tubes.weights.shape, cfg.steps + 1, 2))
        means[:, :, 0], means[:, :, 1:] = tubes.origins[:, None], tubes.means[:, :, : cfg.steps]
        values = {
            "rates": motion.rates,
            "heading": observation.heading or 0.0,
            "targets": targets - origin,
            "walls": walls - np.concatenate([origin, origin]),
            "weights": tubes.weights.ravel(),
            "means": means.reshape(-1, cfg.steps + 1, 2) - origin,
            "covariances": tubes.covariances[:, :, : cfg.steps].reshape(-1, cfg.steps, 2, 2),
            "risk_weights": cfg.risk_weight * np.exp(-cfg.risk_fade * (times - times[0])),
            "reach": robot.radius + observation.person_radius + self._margin,
            "wall_margin": squeeze * cfg.wall_margin,
            "wall_softness": squeeze * cfg.wall_softness,
        }
        return BaseProblem(**self._constants | float32_fields(BaseProblem, values))

    def _steered(self, velocities: Array, heading: float) -> Array:
        """Twists [H, 2] that turn to each world velocity [H, 2], and make its forward part."""
        twists, dt, fastest = (
            np.empty_like(velocities),
            self.forecaster.dt,
            self.cfg.robot.max_turn_rate,
        )
        for twist, (x, y) in zip(twists, velocities.tolist(), strict=True):
            local = complex(x, y) * cmath.rect(1, -heading)
            turn = min(max(0.7 * cmath.phase(local) / dt, -fastest), fastest) if local else 0.0
            twist[:] = max(local.real, 0.0), turn
            heading += turn * dt
        return twists
