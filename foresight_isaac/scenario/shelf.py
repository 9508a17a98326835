"""The keys of a shelf scenario, in the arm's base frame. docs/scenarios.md describes each."""

from typing import Annotated, Literal

from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.core.settings import Gap, Settings, Vector3, Within
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.common import Scenario
from foresight_isaac.scenario.site import SiteCfg

Joints = tuple[float, float, float, float, float, float, float]

MAX_OBSTACLES = 300


class PandaCfg(ArmCfg):
    """The arm, and where it starts; by default, the maker's ready pose."""

    start: Joints | None = None


class ObstacleCfg(Solid):
    """A solid that the seed may move."""

    scatter: tuple[Gap, Gap, Gap] = (0.0, 0.0, 0.0)
    """Largest change of x, y and yaw."""


class ObjectCfg(Settings):
    """The ball to pick up. It must fit between the open fingers with room to spare."""

    name: str = "tomato"
    position: Vector3
    radius: Annotated[float, Within(0.018, 0.028)] = 0.025
    mass: Annotated[float, Within(0.005, 1)] = 0.1
    keep_clear: Gap = 0.08
    """Scattered obstacles stay this far from its surface."""


class PlaceCfg(Settings):
    """Where the object's centre should come to rest."""

    position: Vector3
    scatter: tuple[Gap, Gap] = (0.0, 0.0)
    tolerance: Annotated[float, Within(0.002, 1)] = 0.03


class ShelfScenario(ArmControlCfg, Scenario):
    """A Panda that moves one object."""

    kind: Literal["shelf"] = "shelf"
    timeout_s: Annotated[float, Within(0.1, 3600)] = 120.0
    robot: PandaCfg = PandaCfg()
    table: Solid
    boards: Annotated[tuple[Solid, ...], Within(0, 200)] = ()
    obstacles: Annotated[tuple[ObstacleCfg, ...], Within(0, MAX_OBSTACLES)] = ()
    object: ObjectCfg
    place: PlaceCfg
    site: SiteCfg = SiteCfg()

    def check(self) -> None:
        self.site.check_belongs(self.stage, len(self.obstacles))
