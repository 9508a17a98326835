"""Settings that every controller has. A scenario file holds each as a table."""

from typing import Annotated

from foresight_isaac.core.settings import Settings, Within

Steps = Annotated[int, Within(2, 200)]
Threads = Annotated[int, Within(1, 256)]
Rollouts = Annotated[int, Within(4, 65536)]


class GuardCfg(Settings):
    """The last check on every command."""

    enabled: bool = True
    margin: Annotated[float, Within(0.001, 0.5)] | None = None
    """Gap kept from static geometry: by default 20 mm for a base, and 3 mm for the arm."""


class WeightsCfg(Settings):
    """Files from `foresight train`, in place of the shipped ones."""

    linres: str | None = None
    residual: str | None = None
    scope_people: str | None = None
    scope_maze: str | None = None
    scope_arm: str | None = None
    scope_hand: str | None = None
