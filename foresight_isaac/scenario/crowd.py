"""The keys of a crowd scenario. docs/scenarios.md describes each."""

from dataclasses import field, replace
from itertools import accumulate, pairwise
from typing import Annotated, Literal

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.core.robots import BaseCfg
from foresight_isaac.core.settings import Coordinate, SettingError, Settings, Within
from foresight_isaac.scenario.common import Scenario
from foresight_isaac.scenario.site import BaseSiteCfg

Point = tuple[Coordinate, Coordinate]
Corners = tuple[Coordinate, Coordinate, Coordinate, Coordinate]
Region = Point | Corners
Regions = Annotated[tuple[Region, ...], Within(2, 100)]
Speed = Annotated[float, Within(0, 4)]
Share = Annotated[float, Within(0, 1)]
Seconds = Annotated[float, Within(0, 3600)]
PerMinute = Annotated[float, Within(0, 60)]
GroupSize = Annotated[int, Within(1, 12)]

MAX_PEOPLE, MAX_WALLS = 2000, 1000


class Trip(Settings):
    """From `start` to `goal`, or from one of the regions in `between` to another."""

    start: Region | None = None
    goal: Region | None = None
    between: Regions | None = None

    def check(self) -> None:
        super().check()
        for key in ("start", "goal"):
            if (getattr(self, key) is None) == (self.between is None):
                raise SettingError(key, "give either start and goal, or between")


class RobotCfg(Trip, BaseCfg):
    """The base, and its trip."""

    heading: Annotated[float, Within(-7, 7)] | None = None
    """Of a differential base at the start. By default it faces along its route."""


class FlowCfg(Trip):
    """People who make similar trips. A pair of numbers is a range to draw from."""

    count: Annotated[int, Within(0, MAX_PEOPLE)]
    speed: Speed | tuple[Speed, Speed] = (1.0, 1.4)
    compliance: Share | tuple[Share, Share] = 1.0
    respawn: bool = False
    inflow: Region | None = None
    """Where those who respawn appear, in place of `start`."""
    due_s: Seconds | tuple[Seconds, Seconds] = 0.0
    group: GroupSize | tuple[GroupSize, GroupSize] = 1
    """How many walk abreast, or stand in a ring."""
    stops_per_min: PerMinute = 0.0
    turns_per_min: PerMinute = 0.0

    def check(self) -> None:
        super().check()
        if self.inflow is not None and not (self.respawn and self.start):
            raise SettingError("inflow", "needs start, goal and respawn = true")


class TrackingCfg(Settings):
    """How the detections that a controller gets differ from the truth."""

    noise: Annotated[float, Within(0, 1)] = 0.0
    """Deviation of each coordinate, drawn afresh at every tick."""
    missed: Annotated[float, Within(0, 0.9)] = 0.0
    """Share of the time in which a person is not detected."""
    missed_s: Annotated[float, Within(0.01, 60)] = 0.3
    """Mean length of such a spell."""
    occlusion: bool = False
    """Whether walls hide people."""


class CrowdCfg(Settings):
    """Who walks, and by which rules."""

    model: Literal["orca", "social-force", "srfm", "replay"] = "orca"
    radius: Annotated[float, Within(0.05, 2)] = 0.25
    flows: Annotated[tuple[FlowCfg, ...], Within(0, MAX_PEOPLE)] = ()
    tracking: TrackingCfg = TrackingCfg()
    recording: str | None = None
    fps: Annotated[float, Within(1e-3, 1e9)] | None = None
    unit: Literal["m", "cm", "mm"] | None = None
    columns: str | None = None
    """The table's columns in order, such as "id,frame,x,y", if it has no usable header."""
    start_s: Annotated[float, Within(0, 1e7)] | None = None

    def check(self) -> None:
        if self.model == "replay":
            if self.recording is None:
                raise SettingError("recording", "missing; model 'replay' needs a file")
            if self.flows:
                raise SettingError("flows", "model 'replay' takes its people from the recording")
        for key in ("recording", "fps", "unit", "columns", "start_s"):
            if self.model != "replay" and getattr(self, key) is not None:
                raise SettingError(key, f"only model 'replay' uses it, not {self.model!r}")
        if sum(flow.count for flow in self.flows) > MAX_PEOPLE:
            raise SettingError("flows", f"the counts add up to more than {MAX_PEOPLE} people")

    def resized(self, count: int) -> "CrowdCfg":
        """The same flows in the same proportions, with `count` people in all."""
        if not self.flows:
            raise SettingError("crowd.flows", "there are none, so the crowd's size cannot be set")
        shares = [flow.count for flow in self.flows]
        running = list(accumulate(shares if any(shares) else [1] * len(shares), initial=0))
        edges = [round(count * share / running[-1]) for share in running]
        sized = zip(self.flows, pairwise(edges), strict=True)
        return replace(self, flows=tuple(replace(flow, count=b - a) for flow, (a, b) in sized))


class CrowdScenario(BaseControlCfg, Scenario):
    """A mobile base among people."""

    kind: Literal["crowd"] = "crowd"
    walls: Annotated[tuple[Corners, ...], Within(0, MAX_WALLS)] = ()
    robot: RobotCfg = field()
    crowd: CrowdCfg = CrowdCfg()
    site: BaseSiteCfg = BaseSiteCfg()

    def check(self) -> None:
        self.site.check_belongs(self.stage, len(self.walls))
        if self.robot.drive == self.site.drive == "differential":
            problem = "robot.drive already makes the base differential; remove this key"
            raise SettingError("site.drive", problem)
