"""`linres-tube`: the crowd QP with chance constraints, several ways, and no trust in anyone."""

from statistics import NormalDist

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.crowd_problem import Bodies
from foresight_isaac.control.base.qp_planner import QpPlanner
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import BaseObservation
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Forecaster, Tracks

_COMFORT_FADES_S = 4.0
_SWERVE_SPEED = 0.5
"""How fast someone may leave their forecast while the robot holds a command."""
_IGNORED = -1e3


class TubePlanner(QpPlanner):
    """Each person is two bodies: a tube that responds to the plan, and a walker who does not."""

    def __init__(self, cfg: BaseControlCfg, forecaster: Forecaster) -> None:
        tube = cfg.qp.tube
        super().__init__(cfg, forecaster, tube.horizon_s, tube.ways, tube.beam)
        safe, comfort = (-NormalDist().inv_cdf(risk) for risk in (tube.risk, tube.comfort_risk))
        self._sigmas = safe, max(comfort - safe, 0.0)
        self._beyond_fallback = self.horizon.knots[:-1] >= tube.fallback_s - 1e-9

    def _comfort(self) -> tuple[Array, Array]:
        cfg, times = self.cfg.qp, self.horizon.times
        comfort = cfg.tube.comfort_gap + _SWERVE_SPEED * self.drive.tick
        allowance = np.full(len(times), max(comfort - cfg.safety_gap, 1e-3))
        return allowance, cfg.tube.comfort_weight * np.exp(-times / _COMFORT_FADES_S)

    def _forecast(self, observation: BaseObservation, tracks: Tracks) -> Tubes:
        self._velocities = (tracks.history[:, -1] - tracks.history[:, -2]) / self.forecaster.dt
        return super()._forecast(observation, tracks)

    def _bodies(self, observation: BaseObservation, tubes: Tubes) -> Bodies:
        bodies = super()._bodies(observation, tubes)
        unyielding = bodies.paths[:, :1] + self._velocities[:, None] * self.horizon.knots[:, None]
        return bodies._replace(
            paths=np.concatenate([bodies.paths, unyielding]),
            spread=np.concatenate([bodies.spread, np.zeros_like(bodies.spread)]),
            safe=np.concatenate([bodies.safe, bodies.safe + _IGNORED * self._beyond_fallback]),
            safe_sigmas=self._sigmas[0],
            comfort_sigmas=self._sigmas[1],
        )
