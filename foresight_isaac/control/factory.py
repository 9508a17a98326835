"""Building a guarded controller that is ready to run."""

from dataclasses import fields
from typing import Any

import numpy as np

from foresight_isaac.control.config import ArmControlCfg, BaseControlCfg
from foresight_isaac.control.drives import ArmDrive, BaseDrive
from foresight_isaac.control.guard import Guarded
from foresight_isaac.control.planners import check_planner, import_plugin
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import ArmObservation, BaseObservation, Controller, Hand
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda


def make_controller(
    planner: str = "tube-mppi", cfg: BaseControlCfg | ArmControlCfg | None = None
) -> Guarded[Any]:
    """A built-in planner or `module:name`, behind the guard. The type of `cfg` picks the robot.

    Built-in planners are compiled and warmed here, so that their first tick is on time.
    """
    if not isinstance(cfg, BaseControlCfg | ArmControlCfg | None):
        raise InputError(f"cfg must be a BaseControlCfg or an ArmControlCfg, not {type(cfg)}")
    cfg = _only_control(cfg or BaseControlCfg())
    check_planner(planner, "shelf" if isinstance(cfg, ArmControlCfg) else "crowd")
    build = _arm_controller if isinstance(cfg, ArmControlCfg) else _base_controller
    controller, rehearsal = build(planner, cfg, cfg.guard.enabled and planner != "blind")
    if ":" not in planner:
        controller.step(rehearsal)
    controller.reset()
    return controller


def _only_control(cfg: BaseControlCfg | ArmControlCfg) -> Any:
    """A scenario is also a config, but a planner must not see the rest of it."""
    kind = ArmControlCfg if isinstance(cfg, ArmControlCfg) else BaseControlCfg
    return kind(**{field.name: getattr(cfg, field.name) for field in fields(kind)})


def _base_controller(name: str, cfg: Any, guard: bool) -> tuple[Guarded[Any], BaseObservation]:
    from foresight_isaac.control.base.planner import WallLimits

    limits = WallLimits(cfg) if guard else None
    controller = Guarded(_base_planner(name, cfg), BaseDrive(cfg.robot), limits)
    size = 4 * cfg.robot.radius + 1
    rehearsal = BaseObservation(
        time=0.0,
        position=np.zeros(2),
        velocity=np.zeros(2),
        goal=np.array([2 * size, 0]),
        people=np.array([[0, size]]),
        walls=np.array([[size, -size, size, size]]),
    )
    return controller, rehearsal


def _base_planner(name: str, cfg: BaseControlCfg) -> Controller[BaseObservation]:
    from foresight_isaac.control.base.mppi_planner import MppiPlanner
    from foresight_isaac.control.base.planner import Blind
    from foresight_isaac.control.base.qp_planner import QpPlanner
    from foresight_isaac.forecast.constant_velocity import ConstantVelocity

    match name:
        case "linres":
            from foresight_isaac.forecast.linres import LinRes

            return QpPlanner(cfg, LinRes(cfg.weights.linres))
        case "tube-mppi":
            from foresight_isaac.forecast.scope_people import ScopePeople

            return MppiPlanner(cfg, ScopePeople(cfg.weights.scope_people))
        case "cv":
            return QpPlanner(cfg, ConstantVelocity())
        case "mppi":
            return MppiPlanner(cfg, ConstantVelocity(dt=0.4, steps=12, frozen=True))
        case "blind":
            return Blind(cfg)
    return import_plugin(name)(cfg)


def _arm_controller(name: str, cfg: Any, guard: bool) -> tuple[Guarded[Any], ArmObservation]:
    from foresight_isaac.control.arm.cell import Cell
    from foresight_isaac.control.arm.pick_place import Blind, PickAndPlace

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
