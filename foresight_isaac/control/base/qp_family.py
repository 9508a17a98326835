"""The QP planners by name."""

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.qp_planner import QpPlanner
from foresight_isaac.control.base.tube_planner import TubePlanner
from foresight_isaac.forecast.constant_velocity import ConstantVelocity
from foresight_isaac.forecast.linres import LinRes
from foresight_isaac.forecast.residual import Residual
from foresight_isaac.forecast.social_force import SocialForce


def qp_planner(name: str, cfg: BaseControlCfg) -> QpPlanner:
    """The QP planner of that name."""
    match name:
        case "linres-tube":
            return TubePlanner(cfg, LinRes(cfg.weights.linres))
        case "linres":
            return QpPlanner(cfg, LinRes(cfg.weights.linres))
        case "residual":
            return QpPlanner(cfg, Residual(cfg.weights.residual))
        case "sfm":
            return QpPlanner(cfg, SocialForce())
    return QpPlanner(cfg, ConstantVelocity())
