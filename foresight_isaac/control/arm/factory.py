"""The arm's planners by name."""

from typing import Any

import numpy as np

from foresight_isaac.control.arm.cell import Cell
from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.control.arm.pick_place import Blind, PickAndPlace
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.control.guard import Guarded
from foresight_isaac.control.planners import import_plugin
from foresight_isaac.core.messages import ArmObservation, Controller, Hand
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda


def build(name: str, cfg: ArmControlCfg, guard: bool) -> tuple[Guarded[Any], ArmObservation]:
    """The controller, and an observation to warm it up on."""
    planner: Controller[ArmObservation]
    match name:
        case "tube-mppi":
            from foresight_isaac.control.arm.prior import ArmPrior

            planner = PickAndPlace(cfg, ArmPrior(cfg.weights.scope_arm))
        case "blind":
            planner = Blind(cfg)
        case _:
            planner = import_plugin(name)(cfg)
    rehearsal = ArmObservation(
        time=0.0,
        position=np.array(panda.HOME),
        velocity=np.zeros(7),
        gripper_width=panda.OPEN_WIDTH,
        obstacles=(Solid(size=(2, 2, 0.1), position=(0, 0, -0.05)),),
        target=np.array([0.5, 0.1, 0.3]),
        target_radius=0.02,
        place=np.array([0.5, -0.1, 0.3]),
        hands=(Hand(id=0, palm=np.ones(3), elbow=np.ones(3), covariance=np.eye(3)),),
    )
    return Guarded(planner, ArmDrive(cfg.robot), Cell(cfg) if guard else None), rehearsal
