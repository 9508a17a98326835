"""The keys of a maze scenario. docs/mazes.md describes each."""

from typing import Annotated, ClassVar, Literal

from foresight_isaac.control.maze.config import MazeControlCfg, PointRobotCfg
from foresight_isaac.core.settings import SettingError, Settings, Within
from foresight_isaac.scenario.common import Scenario
from foresight_isaac.scenario.crowd import Corners, CrowdCfg, Point
from foresight_isaac.scenario.site import BaseSiteCfg

Length = Annotated[float, Within(0.01, 100)]
Count = Annotated[int, Within(0, 100)]


class MazeRobotCfg(PointRobotCfg):
    """The robot and its trip. The seed draws a start or a goal that is left out."""

    start: Point | None = None
    goal: Point | None = None


class MazeCfg(Settings):
    """A walled floor from the origin to `size`, with the user's `boxes` or with random squares."""

    size: tuple[Length, Length] = (5.0, 5.0)
    boxes: Annotated[tuple[Corners, ...], Within(0, 200)] | None = None
    squares: Count = 7
    side: Length = 1.0
    l_shapes: tuple[Count, Count] = (1, 2)
    """The fewest and the most. Each takes three of the squares."""
    gap: Length = 0.25
    """The narrowest passage between random pieces, or beside the outer wall."""
    min_trip: Annotated[float, Within(0, 1)] = 0.5
    """The least distance from a drawn start to the goal, as a share of the floor's diagonal."""

    def check(self) -> None:
        if self.boxes is None and 3 * max(self.l_shapes) > self.squares:
            problem = f"each takes 3 squares, so {self.squares} make at most {self.squares // 3}"
            raise SettingError("l_shapes", problem)
        for index, (x0, y0, x1, y1) in enumerate(self.boxes or ()):
            if x0 == x1 or y0 == y1:
                raise SettingError(f"boxes[{index}]", "has no area; expected two opposite corners")


class MazeScenario(MazeControlCfg, Scenario):
    """A point robot among boxes. To a world, it is a base in a crowd of nobody."""

    crowd: ClassVar[CrowdCfg] = CrowdCfg()
    site: ClassVar[BaseSiteCfg] = BaseSiteCfg()

    kind: Literal["maze"] = "maze"
    timeout_s: Annotated[float, Within(0.1, 3600)] = 20.0
    robot: MazeRobotCfg = MazeRobotCfg()
    maze: MazeCfg = MazeCfg()

    def check(self) -> None:
        if self.stage is not None:
            raise SettingError("stage", 'a maze is made of boxes; use kind = "crowd" for a stage')
