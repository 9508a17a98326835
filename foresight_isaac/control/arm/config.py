"""Settings of the arm's controller."""

from typing import Annotated, Literal

from foresight_isaac.control.config import GuardCfg, Rollouts, Steps, Threads, WeightsCfg
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.core.settings import Positive, Settings, Weight, Within


class ArmMppiCfg(Settings):
    """MPPI for the arm (paper, C.3 and D.7.3)."""

    rollouts: Rollouts = 500
    threads: Threads = 1
    steps: Steps = 30
    dt: Annotated[float, Within(0.01, 0.1)] = 0.05
    temperature: Positive = 1.0
    tube_scale: Positive = 0.005
    """γ of Eq. 75."""
    exploration: Annotated[float, Within(0.001, 2)] | None = None
    """A fixed deviation of the joint speeds, in rad/s, in place of the tube."""
    memory_s: Annotated[float, Within(0.01, 100)] = 0.15
    """What MPPI has added to the reference's velocity fades over this time."""
    tracking_weight: Weight = 100.0
    effort_weight: Weight = 1.0
    clearance_weight: Weight = 1.0
    clearance_margin: Annotated[float, Within(0.001, 0.1)] = 0.012
    """Nearer than this to the scene or to itself, a rollout starts to pay."""
    hand_weight: Weight = 20.0
    hand_margin: Annotated[float, Within(0.01, 1)] = 0.10
    """The same for a hand's forecast."""


class YieldingCfg(Settings):
    """How the arm keeps out of a person's way."""

    forecaster: Literal["scope", "ensemble", "kalman", "still"] = "scope"
    """`still` takes a hand to stay where it is."""
    samples: Annotated[int, Within(8, 4096)] = 64
    """Of the ensemble."""
    take_turns: bool = True
    """Wait outside where a hand may come, and go in when it has just left."""
    zone: Annotated[float, Within(0, 2)] = 0.3
    """A hand may come this far from the line between it and the object, before it ever has."""
    patience_s: Annotated[float, Within(0, 3600)] = 12.0
    """A hand that has stayed away for this long is no longer waited for."""


class ArmControlCfg(Settings):
    """Everything that the arm's controller is built from."""

    robot: ArmCfg = ArmCfg()
    mppi: ArmMppiCfg = ArmMppiCfg()
    yielding: YieldingCfg = YieldingCfg()
    goal_tolerance: Annotated[float, Within(0.005, 1)] = 0.02
    """How far each joint may end from a goal configuration, in radians."""
    guard: GuardCfg = GuardCfg()
    weights: WeightsCfg = WeightsCfg()
