"""The keys that every scenario has."""

from typing import Annotated

from foresight_isaac.core.settings import Settings, Within


class Scenario(Settings):
    """A task, before a seed has fixed its details."""

    description: str = ""
    suite: str | None = None
    """The name under which `foresight bench` runs this built-in scenario with others."""
    timeout_s: Annotated[float, Within(0.1, 3600)] = 60.0
    planner_timeout_s: Annotated[float, Within(0.01, 3600)] = 30.0
    """A controller step that takes longer than this on the wall clock is an error."""
    stage: str | None = None
    """A USD file whose colliders are obstacles too."""
