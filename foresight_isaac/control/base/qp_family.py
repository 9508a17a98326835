"""The QP planners by name."""

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.qp_planner import QpPlanner
from foresight_isaac.control.base.tube_planner import TubePlanner
from foresight_isaac.forecast.constant_velocity import ConstantVelocity


def qp_planner(name: str, cfg: BaseControlCfg) -> QpPlanner:
    """The QP planner of that name."""
    if name == "cv":
        return QpPlanner(cfg, ConstantVelocity())
    from foresight_isaac.forecast.linres import LinRes

    return (TubePlanner if name == "linres-tube" else QpPlanner)(cfg, LinRes(cfg.weights.linres))
