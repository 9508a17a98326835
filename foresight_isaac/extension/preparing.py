"""The slow part of Load. It never touches Kit, so it runs on another thread."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

from pxr import Usd

from foresight_isaac.control.factory import make_controller
from foresight_isaac.control.planners import default_planner
from foresight_isaac.core.messages import Command, Controller
from foresight_isaac.scenario.crowd import CrowdScenario
from foresight_isaac.scenario.loading import Layout, load_scenario, naming
from foresight_isaac.sim.episode import Episode
from foresight_isaac.sim.headless import Watched
from foresight_isaac.sim.mujoco_world import MujocoWorld
from foresight_isaac.stage.looks import dressed_stage
from foresight_isaac.stage.scenes import build_stage
from foresight_isaac.stage.site import surveyed

_REHEARSAL_S, _PLOTTED_TICKS = 0.5, 200


@dataclass(frozen=True)
class Choice:
    """What to load.

    Attributes:
        scenario: A built-in name or a file.
        planners: By kind of scenario; a kind that is left out gets its default.
        seed: Fixes the episode.
        people: The size of a crowd, in place of the scenario's.
    """

    scenario: str
    planners: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    people: int | None = None


class Timed(Watched):
    """Keeps the wall-clock times of the latest ticks."""

    def __init__(self, controller: Controller[Any], limit_s: float) -> None:
        super().__init__(controller, limit_s)
        self.milliseconds = deque[float](maxlen=_PLOTTED_TICKS)

    def step(self, observation: Any) -> Command:
        """Decide one tick."""
        began = perf_counter()
        command = super().step(observation)
        self.milliseconds.append(1000 * (perf_counter() - began))
        return command


@dataclass(frozen=True)
class Prepared:
    """All that an episode needs, and `notes` on the user's stage."""

    name: str
    planner: str
    seed: int
    layout: Layout
    controller: Controller[Any]
    notes: list[str]


def prepare(choice: Choice) -> tuple[Prepared, Usd.Stage]:
    """Read, check, build and compile. The stage is the one to show."""
    notes: list[str] = []
    scenario = surveyed(load_scenario(choice.scenario), notes.append, afresh=True)
    settings = scenario.settings
    planner = choice.planners.get(settings.kind) or default_planner(settings.kind)
    with naming(scenario.path):
        if choice.people is not None and isinstance(settings, CrowdScenario):
            settings = replace(settings, crowd=settings.crowd.resized(choice.people))
        layout = replace(scenario, settings=settings).layout(choice.seed)
        controller = make_controller(planner, settings)
        # The user's own planner should see no episode but the one that was asked for.
        _rehearse(layout, make_controller("blind", settings) if ":" in planner else controller)
        prepared = Prepared(scenario.name, planner, choice.seed, layout, controller, notes)
        return prepared, dressed_stage(layout)


def _rehearse(layout: Layout, controller: Controller[Any]) -> None:
    """Compile the people's and the judge's kernels here, not in the first physics step."""
    stage = build_stage(layout)
    episode = Episode(layout, stage, world := MujocoWorld(stage), controller, 0)
    while episode.time < _REHEARSAL_S and episode.advance():
        world.step()
