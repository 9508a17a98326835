"""Settings of the arm's controller."""

from typing import Annotated

from foresight_isaac.control.config import GuardCfg, Rollouts, Steps, WeightsCfg
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.core.settings import Positive, Settings, Weight, Within


class ArmMppiCfg(Settings):
    """MPPI for the arm (paper, C.3 and D.7.3)."""

    rollouts: Rollouts = 500
    steps: Steps = 30
    dt: Annotated[float, Within(0.01, 0.1)] = 0.05
    temperature: Positive = 1.0
    tube_scale: Positive = 0.04
    """γ of Eq. 75."""
    tracking_weight: Weight = 100.0
    effort_weight: Weight = 1.0
    clearance_weight: Weight = 1.0
    clearance_margin: Annotated[float, Within(0.001, 0.1)] = 0.015
    """Nearer than this to the scene or to itself, a rollout starts to pay."""
    hand_weight: Weight = 20.0
    hand_margin: Annotated[float, Within(0.01, 1)] = 0.10
    """The same for a hand's forecast."""


class ArmControlCfg(Settings):
    """Everything that the arm's controller is built from."""

    robot: ArmCfg = ArmCfg()
    mppi: ArmMppiCfg = ArmMppiCfg()
    guard: GuardCfg = GuardCfg()
    weights: WeightsCfg = WeightsCfg()
