"""Settings of a maze's controller. docs/mazes.md describes each."""

from typing import Annotated, Literal

from foresight_isaac.control.config import GuardCfg, Rollouts, Steps, Threads, WeightsCfg
from foresight_isaac.core.robots import BaseCfg
from foresight_isaac.core.settings import Positive, Settings, Weight, Within


class PointRobotCfg(BaseCfg):
    """A base that is nearly a point, and takes up a new velocity at once."""

    radius: Annotated[float, Within(0.005, 5)] = 0.01
    drive: Literal["holonomic"] = "holonomic"
    max_speed: Annotated[float, Within(0.05, 5)] = 1.0
    per_axis_speed: bool = True
    max_accel: Annotated[float, Within(100, 1e4)] = 1e4
    goal_tolerance: Annotated[float, Within(0.01, 10)] = 0.3


class MazeMppiCfg(Settings):
    """MPPI in a maze (paper, C.3 and D.4)."""

    rollouts: Rollouts = 1024
    threads: Threads = 1
    steps: Steps = 15
    temperature: Positive = 0.169
    noise: Positive | None = None
    """Fixed exploration, as a share of the top speed. Each baseline has its own default."""
    tube_scale: Positive = 0.15
    """γ in Eq. 75, which turns the tube into exploration."""
    tube_limits: tuple[Weight, Weight] = (0.25, 0.4)
    """The least and the most of that in any direction, as shares of the top speed."""
    lookahead: Positive = 0.4
    """Metres along the path to the subgoal."""
    pace: Annotated[float, Within(0, 2)] = 1.0
    """How fast the subgoal moves on during a rollout, as a share of the top speed."""
    plain: bool | None = None
    """Textbook MPPI: no guide or stop rollout, and no check of the average. By default, it is
    true for `mppi` and `log-mppi`."""


class PriorCfg(Settings):
    """How the learned paths are used."""

    mode: Literal["best", "random"] = "best"
    refinements: Annotated[int, Within(0, 10)] = 2
    guidance: Annotated[float, Within(0, 10)] = 1.0
    repair: bool = True
    replan: bool = True


class MazeControlCfg(Settings):
    """Everything that a maze's controller is built from."""

    robot: PointRobotCfg = PointRobotCfg()
    mppi: MazeMppiCfg = MazeMppiCfg()
    prior: PriorCfg = PriorCfg()
    guard: GuardCfg = GuardCfg()
    weights: WeightsCfg = WeightsCfg()
