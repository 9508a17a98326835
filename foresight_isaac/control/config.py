"""Settings of the planners and the guard. A scenario file holds each as a table."""

from typing import Annotated

from foresight_isaac.core.robots import ArmCfg, BaseCfg
from foresight_isaac.core.settings import Gap, Positive, Settings, Weight, Within

Steps = Annotated[int, Within(2, 200)]
Rollouts = Annotated[int, Within(4, 65536)]


class BaseMppiCfg(Settings):
    """MPPI for a mobile base (paper, C.1)."""

    rollouts: Rollouts = 1024
    steps: Steps = 8
    temperature: Positive = 15.0
    noise: Positive = 0.5
    """Deviation of the sampled velocities, as a share of the top speed."""
    noise_correlation: Annotated[float, Within(0, 0.999)] = 0.8
    goal_weight: Weight = 50.0
    wall_weight: Weight = 300.0
    wall_margin: Gap = 0.10
    wall_softness: Positive = 0.03
    risk_weight: Weight = 30.0
    risk_budget: Annotated[float, Within(0, 1)] = 0.1
    risk_softness: Positive = 0.1
    person_margin: Gap = 0.10
    smoothness_weight: Weight = 20.0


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


class QpCfg(Settings):
    """The crowd QP. Gaps are between surfaces, in metres."""

    safety_gap: Gap = 0.15
    """A certified plan keeps this from every forecast person."""
    comfort_gap: Gap = 0.35
    comfort_growth: Gap = 0.15
    """Added to the comfort gap per second of look-ahead."""
    wall_gap: Gap = 0.05
    comfort_weight: Positive = 12.0
    smoothness_weight: Weight = 1.5


class ForecastCfg(Settings):
    """Which people a crowd planner considers."""

    reach: Annotated[float, Within(1, 100)] = 8.0
    max_people: Annotated[int, Within(1, 200)] = 24


class GuardCfg(Settings):
    """The last check on every command."""

    enabled: bool = True
    margin: Annotated[float, Within(0.001, 0.5)] | None = None
    """Gap kept from static geometry: by default 20 mm for a base, and 3 mm for the arm."""


class WeightsCfg(Settings):
    """Files from `foresight train`, in place of the shipped ones."""

    linres: str | None = None
    scope_people: str | None = None
    scope_arm: str | None = None


class BaseControlCfg(Settings):
    """Everything that a mobile base's controller is built from."""

    robot: BaseCfg = BaseCfg()
    forecast: ForecastCfg = ForecastCfg()
    qp: QpCfg = QpCfg()
    mppi: BaseMppiCfg = BaseMppiCfg()
    guard: GuardCfg = GuardCfg()
    weights: WeightsCfg = WeightsCfg()


class ArmControlCfg(Settings):
    """Everything that the arm's controller is built from."""

    robot: ArmCfg = ArmCfg()
    mppi: ArmMppiCfg = ArmMppiCfg()
    guard: GuardCfg = GuardCfg()
    weights: WeightsCfg = WeightsCfg()
