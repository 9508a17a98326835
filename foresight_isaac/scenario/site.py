"""How a user's USD stage is read. docs/isaac-sim.md describes each key.

Lengths are in metres with Z up, whatever the stage uses: in a Y-up stage, the point
(x, y, z) is (x, -z, y) here.
"""

from typing import Annotated, Literal

from foresight_isaac.core.settings import Coordinate, SettingError, Settings, Vector3, Within


class SiteCfg(Settings):
    """Where the scenario lies in the stage."""

    origin: Vector3 = (0.0, 0.0, 0.0)
    """A point of the floor, or the centre of the arm's base."""
    yaw: Annotated[float, Within(-7, 7)] = 0.0
    ignore: Annotated[tuple[str, ...], Within(0, 1000)] = ()
    """Prims to switch off, with everything below them."""
    taken: Annotated[int, Within(0, 1000)] | None = None
    """How many of the last walls or obstacles are a stored copy of the stage's."""

    def check_belongs(self, stage: str | None, obstacles: int) -> None:
        """Refuse settings that a scenario with this stage and this many obstacles cannot use."""
        if stage is None and self != type(self)():
            raise SettingError("site", "says how to read a stage, but the key `stage` is missing")
        if (self.taken or 0) > obstacles:
            raise SettingError("site.taken", f"only {obstacles} are listed; remove this key")

    def check_surveyed(self, stage: str | None) -> None:
        """Refuse to go on without a stage's obstacles."""
        if stage is not None and self.taken is None:
            advice = "save the set-up from Isaac Sim, or call foresight_isaac.stage.site.surveyed"
            raise SettingError("stage", f"its obstacles have not been read; {advice}")


class BaseSiteCfg(SiteCfg):
    """The slice of the stage that a base can hit, and the user's own base if there is one."""

    step: Annotated[float, Within(0.005, 1)] = 0.05
    """Anything lower is floor."""
    height: Annotated[float, Within(0.02, 10)] = 1.0
    tolerance: Annotated[float, Within(0.005, 0.5)] = 0.02
    """Outlines grow by this much, so that they can be simplified without losing anything."""
    region: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None
    robot: str | None = None
    drive: Literal["holonomic", "differential"] = "holonomic"
    lead: Annotated[float, Within(0.05, 2)] = 0.2
    """A differential base is steered by the point this far ahead of its origin."""

    def check(self) -> None:
        if self.height <= self.step:
            raise SettingError("height", f"must be above step, {self.step:g} m")
        if self.drive == "differential" and self.robot is None:
            raise SettingError("drive", "only your own base can be differential; name it in robot")
        if self.region and (self.region[0] == self.region[2] or self.region[1] == self.region[3]):
            raise SettingError("region", "has no area; expected two opposite corners")

    @property
    def steered_point(self) -> float:
        """Metres ahead of the base's origin of the point that the planner moves."""
        return self.lead if self.drive == "differential" else 0.0
