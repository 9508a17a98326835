"""The keys of a shelf scenario, in the arm's base frame. docs/arm-scenarios.md describes each."""

from typing import Annotated, Literal

from foresight_isaac.core.errors import unknown
from foresight_isaac.core.settings import Gap, SettingError, Settings, Vector3, Within
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.arm import MAX_OBSTACLES, ArmScenario
from foresight_isaac.scenario.hand import HandCfg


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


class ShelfScenario(ArmScenario):
    """A Panda that moves one object."""

    kind: Literal["shelf"] = "shelf"
    table: Solid
    boards: Annotated[tuple[Solid, ...], Within(0, 200)] = ()
    obstacles: Annotated[tuple[ObstacleCfg, ...], Within(0, MAX_OBSTACLES)] = ()
    object: ObjectCfg
    place: PlaceCfg
    hand: HandCfg | None = None

    def check(self) -> None:
        super().check()
        names = [obstacle.name for obstacle in self.obstacles]
        for name in () if self.hand is None else self.hand.boxes:
            if name not in names:
                raise SettingError("hand.boxes", unknown("obstacle", name, names))
            if names.count(name) > 1:
                raise SettingError("hand.boxes", f"several obstacles are named {name!r}")

    @property
    def first_obstacle(self) -> int:
        """Its index among a layout's solids."""
        return 1 + len(self.boards)

    @property
    def box_indices(self) -> list[int]:
        """Of the boxes that the hand reaches for, among a layout's solids."""
        names = [obstacle.name for obstacle in self.obstacles]
        boxes = () if self.hand is None else self.hand.boxes
        return [self.first_obstacle + names.index(name) for name in boxes]
