"""What progress, comfort and danger are worth to the crowd QP, and how that changes on a trip."""

import math

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.crowd_problem import Prices
from foresight_isaac.control.base.horizon import STEP_S, Horizon
from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.polyline import arclength

_PROGRESS_WEIGHT, _DANGER_WEIGHT = 0.6, 2e4
_DANGER_FADES_S, _FORGETTING_S = 0.8, 12.0
_WALKING_SPEED = 1.3
_TURN_LEVER_M = 0.3
"""A change of turn rate costs as much as the change of speed that it makes this far out."""
_AFTER_ARRIVAL_S, _AFTER_ARRIVAL_SHARE = 0.75, 0.1


class Pricing:
    """Prices are per second, whatever the steps' lengths, and by share of the top speed.

    `comfort` [T] is the price of giving up the whole allowance for a short step.
    """

    def __init__(self, cfg: BaseControlCfg, horizon: Horizon, comfort: Array) -> None:
        robot, share = cfg.robot, horizon.steps / STEP_S
        slowness = _WALKING_SPEED / robot.max_speed
        # Later danger costs less because there is time to react, of which a slow base needs more.
        fading = np.exp(-horizon.times / (_DANGER_FADES_S * max(slowness, 1)))
        levers = np.array([1, _TURN_LEVER_M if robot.drive == "differential" else 1])
        self._prices = Prices(
            progress=slowness**2 * _PROGRESS_WEIGHT * share,
            smoothness=slowness**2 * cfg.qp.smoothness_weight * np.outer(1 / share, levers**2),
            comfort=comfort * share,
            danger=_DANGER_WEIGHT * fading * share,
        )
        self._patience = cfg.qp.patience_s * max(slowness, 1) ** 2
        self._robot, self._times, self._lost_s = robot, horizon.times, 0.0

    def update(self, velocity: Array, route: Array) -> Prices:
        """This tick's prices, for a robot with that velocity [2] at the start of `route` [L, 2]."""
        robot, prices = self._robot, self._prices
        arrival = (arclength(route)[-1] - robot.goal_tolerance) / robot.max_speed
        if arrival <= 0:
            self._lost_s = 0.0
            return prices
        # Lost time makes progress dearer, or a steady flow would hold the robot up for ever.
        (x, y), (vx, vy) = (route[1] - route[0]).tolist(), velocity.tolist()
        tick = 1 / robot.rate_hz
        pace = (vx * x + vy * y) / (math.hypot(x, y) * robot.max_speed)
        self._lost_s = self._lost_s * math.exp(-tick / _FORGETTING_S) + max(1 - pace, 0) * tick
        haste = 1 + self._lost_s / self._patience
        prices = Prices(
            prices.progress * haste, prices.smoothness, prices.comfort / haste, prices.danger
        )
        if arrival > self._times[-1]:
            return prices
        # Whoever will cross the goal after the robot gets there is no reason to hang back.
        shares = np.where(self._times > arrival + _AFTER_ARRIVAL_S, _AFTER_ARRIVAL_SHARE, 1.0)
        return prices._replace(comfort=shares * prices.comfort, danger=shares * prices.danger)
