"""Settings of a mobile base's controller."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from foresight_isaac.control.base.orca_config import OrcaCfg
from foresight_isaac.control.base.qp_config import QpCfg
from foresight_isaac.control.config import GuardCfg, Rollouts, Steps, Threads, WeightsCfg
from foresight_isaac.core.robots import BaseCfg
from foresight_isaac.core.settings import Gap, Positive, SettingError, Settings, Weight, Within
from foresight_isaac.forecast.config import ForecasterCfg, ForecasterName

_TABLE_6: dict[str, Any] = {
    "steps": 4,
    "temperature": 1.5,
    "noise_correlation": 0.8,
    "goal_weight": 50,
    "wall_weight": 1000,
    "wall_margin": 0.25,
    "wall_softness": 0.05,
    "risk_weight": 30,
    "risk_budget": 0.1,
    "risk_softness": 0.1,
    "risk_fade": 0,
    "person_margin": 0,
    "smoothness_weight": 0,
}


class BaseMppiCfg(Settings):
    """MPPI for a mobile base (paper, C.1)."""

    protocol: Literal["foresight", "paper"] = "foresight"
    """`paper` is textbook MPPI straight at the goal, with Table 6's values in place of these."""
    rollouts: Rollouts = 1024
    threads: Threads = 1
    steps: Steps = 10
    temperature: Positive = 15.0
    noise: Positive = 0.7
    """Deviation of the sampled velocities, as a share of the top speed."""
    noise_correlation: Annotated[float, Within(0, 0.999)] = 0.8
    goal_weight: Weight = 50.0
    wall_weight: Weight = 300.0
    wall_margin: Gap = 0.10
    wall_softness: Positive = 0.03
    risk_weight: Weight = 120.0
    risk_budget: Annotated[float, Within(0, 1)] = 0.05
    risk_softness: Positive = 0.05
    risk_fade: Annotated[float, Within(0, 10)] = 1.2
    """The risk's weight falls by this much per second ahead, as there is time to react."""
    person_margin: Gap | None = None
    """By default none, as tubes allow for error; 0.08 with no forecast, or with a plug-in's."""
    smoothness_weight: Weight = 20.0

    def check(self) -> None:
        for key, value in _TABLE_6.items() if self.protocol == "paper" else ():
            if getattr(self, key) not in (value, getattr(BaseMppiCfg, key)):
                raise SettingError(key, f"the paper's protocol fixes it at {value}")

    def effective(self) -> "BaseMppiCfg":
        """With the protocol applied."""
        return replace(self, **_TABLE_6) if self.protocol == "paper" else self


class ForecastCfg(ForecasterCfg):
    """Which people a crowd planner considers, and how an MPPI planner forecasts them."""

    model: ForecasterName | None = None
    """In place of the MPPI planner's own forecaster."""
    delay_s: Annotated[float, Within(0, 4)] = 0.0
    """How long an MPPI planner's forecast takes to arrive (paper, D.3)."""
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
