"""The keys that every arm scenario has. docs/arm-scenarios.md describes each."""

from typing import Annotated

from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.core.settings import Settings, Within
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.common import Scenario
from foresight_isaac.scenario.site import SiteCfg

Joints = tuple[float, float, float, float, float, float, float]

MAX_OBSTACLES = 300


class PandaCfg(ArmCfg):
    """The arm, and where it starts; by default, the maker's ready pose."""

    start: Joints | None = None


class ErrorsCfg(Settings):
    """How the simulated world differs from what the controller is told."""

    delay_s: Annotated[float, Within(0, 0.2)] = 0.0
    """The true command delay is within this of `robot.delay_s`."""
    scene: Annotated[float, Within(0, 0.05)] = 0.0
    """Each solid, and the object, is reported this far from where it is."""


class ArmScenario(ArmControlCfg, Scenario):
    """A Panda among solids, in its base frame."""

    timeout_s: Annotated[float, Within(0.1, 3600)] = 120.0
    robot: PandaCfg = PandaCfg()
    obstacles: Annotated[tuple[Solid, ...], Within(0, MAX_OBSTACLES)] = ()
    errors: ErrorsCfg = ErrorsCfg()
    site: SiteCfg = SiteCfg()

    def check(self) -> None:
        self.site.check_belongs(self.stage, len(self.obstacles))
