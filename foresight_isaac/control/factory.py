"""Building a guarded controller that is ready to run."""

import importlib
from dataclasses import fields
from typing import Any

from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.guard import Guarded
from foresight_isaac.control.maze.config import MazeControlCfg
from foresight_isaac.control.planners import check_planner, default_planner
from foresight_isaac.core.errors import InputError

ControlCfg = BaseControlCfg | MazeControlCfg | ArmControlCfg
_ROBOTS: dict[Any, tuple[str, str]] = {
    BaseControlCfg: ("crowd", "base"),
    MazeControlCfg: ("maze", "maze"),
    ArmControlCfg: ("shelf", "arm"),
}
"""For each type of config, the kind that lists its planners and the package that builds them."""


def make_controller(planner: str | None = None, cfg: ControlCfg | None = None) -> Guarded[Any]:
    """A built-in planner or `module:name`, behind the guard. The type of `cfg` picks the robot.

    Built-in planners are compiled and warmed here, so that their first tick is on time.
    """
    cfg = BaseControlCfg() if cfg is None else cfg
    control = next((kind for kind in type(cfg).__mro__ if kind in _ROBOTS), None)
    if control is None:
        choices = " or ".join(kind.__name__ for kind in _ROBOTS)
        raise InputError(f"cfg must be a {choices}, not {type(cfg)}")
    kind, package = _ROBOTS[control]
    planner = planner or default_planner(kind)
    check_planner(planner, kind)
    # A scenario is also a config, but a planner must not see the rest of it.
    only_control = control(**{field.name: getattr(cfg, field.name) for field in fields(control)})
    factory = importlib.import_module(f"foresight_isaac.control.{package}.factory")
    guarded = cfg.guard.enabled and planner != "blind"
    controller, rehearsal = factory.build(planner, only_control, guarded)
    if ":" not in planner:
        controller.step(rehearsal)
    controller.reset()
    return controller
