"""A base's planners by name."""

from typing import Any

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.mppi_planner import MppiPlanner, mppi_planner
from foresight_isaac.control.base.orca_planner import OrcaPlanner
from foresight_isaac.control.base.planner import Blind, WallLimits
from foresight_isaac.control.base.qp_family import qp_planner
from foresight_isaac.control.drives import base_drive
from foresight_isaac.control.guard import Guarded
from foresight_isaac.control.planners import import_plugin
from foresight_isaac.core.messages import BaseObservation, Controller


def build(name: str, cfg: BaseControlCfg, guard: bool) -> tuple[Guarded[Any], BaseObservation]:
    """The controller, and an observation to warm it up on."""
    limits = WallLimits(cfg) if guard else None
    controller = Guarded(_planner(name, cfg), base_drive(cfg.robot), limits)
    size = 4 * cfg.robot.radius + 1
    rehearsal = BaseObservation(
        time=0.0,
        position=np.zeros(2),
        velocity=np.zeros(2),
        goal=np.array([2 * size, 0]),
        people=np.array([[0, size]]),
        heading=0.0,
        walls=np.array([[size, -size, size, size]]),
    )
    return controller, rehearsal


def _planner(name: str, cfg: BaseControlCfg) -> Controller[BaseObservation]:
    if ":" in name:
        plugin = import_plugin(name)(cfg)
        return MppiPlanner(cfg, plugin) if hasattr(plugin, "history_steps") else plugin
    if name == "blind":
        return Blind(cfg)
    if name == "orca":
        return OrcaPlanner(cfg)
    return (mppi_planner if name.endswith("mppi") else qp_planner)(name, cfg)
