"""The most that the bridge lets a scenario ask of the arm."""

from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.core.settings import SettingError
from franka_bridge.clock import TICK_S

LINK_SPEED, JOINT_SPEED, JOINT_ACCEL = 0.25, 1.0, 5.0
"""Ceilings, in m/s, rad/s and rad/s². A scenario can only lower them."""


def check_settings(robot: ArmCfg) -> None:
    """Refuse a controller that would count on more than the supervisor allows."""
    ceilings = {
        "max_link_speed": LINK_SPEED,
        "max_joint_speed": JOINT_SPEED,
        "max_joint_accel": JOINT_ACCEL,
    }
    for key, ceiling in ceilings.items():
        if getattr(robot, key) > ceiling:
            raise SettingError(f"robot.{key}", f"the bridge allows at most {ceiling:g}")
    if robot.rate_hz != 1 / TICK_S:
        raise SettingError("robot.rate_hz", f"the bridge runs at {1 / TICK_S:g}")
