"""The outside baseline: ORCA (van den Berg et al., 2011) along the other planners' route."""

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.planner import CrowdPlanner, wall_reach
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import BaseObservation, Command
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.constant_velocity import ConstantVelocity
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.orca import closest_allowed, escape, wall_planes

_LOOK_AHEAD_S = 0.3
_WALL_GAP = 0.01
"""Kept outside the guard's margin, so that the guard need not brake along a wall."""


class OrcaPlanner(CrowdPlanner):
    """Takes the allowed velocity that is nearest to the route's."""

    def __init__(self, cfg: BaseControlCfg) -> None:
        super().__init__(cfg, ConstantVelocity(dt=cfg.orca.smoothing_s, steps=1))

    def _plan(self, observation: BaseObservation, route: Array, tubes: Tubes) -> Command:
        cfg, robot, (x, y) = self.cfg.orca, self.cfg.robot, observation.position
        wanted = complex(*self._along(route, np.array([_LOOK_AHEAD_S]))[0])
        wanted *= np.exp(-1j * cfg.keep_right * bool(len(tubes.origins)))
        planes = np.empty((len(observation.walls) + len(tubes.origins), 3))
        reach, walls = wall_reach(self.cfg) + _WALL_GAP, observation.walls
        top = robot.max_speed * (np.sqrt(2) if robot.per_axis_speed else 1.0)
        rigid = wall_planes(x, y, reach, top, cfg.wall_horizon_s, walls, planes)
        planes = planes[: rigid + len(tubes.origins)]
        _people_planes(
            tubes.origins - observation.position,
            (tubes.means[:, 0, 0] - tubes.origins) / cfg.smoothing_s,
            observation.velocity,
            robot.radius + observation.person_radius + cfg.person_margin,
            cfg.share,
            cfg.horizon_s,
            self.drive.tick,
            planes[rigid:],
        )
        velocity = np.array(closest_allowed(wanted.real, wanted.imag, top, planes, rigid))
        feasible = bool((planes[:, :2] @ velocity >= planes[:, 2] - 1e-6).all())
        return Command(
            velocity=velocity,
            feasible=feasible,
            plan=observation.position + cfg.horizon_s * np.outer([0.5, 1.0], velocity),
            note="" if feasible else "no safe velocity: least dangerous motion",
        )


@kernel
def _people_planes(
    offsets: Array,
    velocities: Array,
    own: Array,
    reach: float,
    share: float,
    horizon: float,
    dt: float,
    planes: Array,
) -> None:
    """Fill `planes` [N, 3], given where people are relative to the robot and how they move."""
    for n in range(len(offsets)):
        vx, vy = own[0] - velocities[n, 0], own[1] - velocities[n, 1]
        nx, ny, depth = escape(offsets[n, 0], offsets[n, 1], vx, vy, reach, horizon, dt)
        planes[n, 0], planes[n, 1], planes[n, 2] = nx, ny, nx * own[0] + ny * own[1] + share * depth
