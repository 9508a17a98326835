"""Settings of a mobile base's controller."""

from typing import Annotated

from foresight_isaac.control.base.orca_config import OrcaCfg
from foresight_isaac.control.base.qp_config import QpCfg
from foresight_isaac.control.config import GuardCfg, Rollouts, Steps, WeightsCfg
from foresight_isaac.core.robots import BaseCfg
from foresight_isaac.core.settings import Gap, Positive, Settings, Weight, Within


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


class ForecastCfg(Settings):
    """Which people a crowd planner considers."""

    reach: Annotated[float, Within(1, 100)] = 8.0
    max_people: Annotated[int, Within(1, 200)] = 24


class BaseControlCfg(Settings):
    """Everything that a mobile base's controller is built from."""

    robot: BaseCfg = BaseCfg()
    forecast: ForecastCfg = ForecastCfg()
    qp: QpCfg = QpCfg()
    mppi: BaseMppiCfg = BaseMppiCfg()
    orca: OrcaCfg = OrcaCfg()
    guard: GuardCfg = GuardCfg()
    weights: WeightsCfg = WeightsCfg()
