"""Episodes without a window, from start to finish."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from foresight_isaac.control.factory import make_controller
from foresight_isaac.control.guard import PlannerError
from foresight_isaac.control.planners import default_planner
from foresight_isaac.core.messages import Command, Controller
from foresight_isaac.core.results import Result, Trace, save_run
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import Layout, ScenarioFile, load_scenario, naming
from foresight_isaac.scenario.saving import RUN_SCENARIO, save_beside_run
from foresight_isaac.sim.episode import Episode
from foresight_isaac.sim.planar_world import PlanarWorld
from foresight_isaac.sim.world import World

Sim = Literal["auto", "mujoco", "isaac"]

RUN_FILES = ("result.json", "trace.npz", RUN_SCENARIO)


class Run(NamedTuple):
    """A finished episode."""

    result: Result
    trace: Trace
    layout: Layout

    def save(self, folder: Path) -> None:
        """Write `RUN_FILES`."""
        save_beside_run(folder, self.layout.scenario)
        save_run(folder, self.result, self.trace)


def run_episode(
    scenario: str | Path | ScenarioFile,
    planner: str | Controller[Any] | None = None,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    on_command: Callable[[Command], None] | None = None,
    sim: Sim = "auto",
    watch: Callable[[Episode], None] | None = None,
) -> Run:
    """Run one episode.

    Args:
        scenario: A built-in name or a file, or one that is already loaded.
        planner: A name, which is built and guarded, or a controller, which is used as it is.
        seed: Fixes the layout, the people and the planner's sampling.
        overrides: Dotted scenario keys and their values, for a name or a file.
        on_command: Called with every command.
        sim: `auto` moves a base without an engine, and an arm in MuJoCo. `isaac` needs a running
            `SimulationApp`, and replaces its stage.
        watch: Called with the episode after every physics step, except under Isaac Sim.
    """
    return next(run_episodes(scenario, planner, [seed], overrides, on_command, sim, watch))


def run_episodes(
    scenario: str | Path | ScenarioFile,
    planner: str | Controller[Any] | None,
    seeds: Iterable[int],
    overrides: Mapping[str, Any] | None = None,
    on_command: Callable[[Command], None] | None = None,
    sim: Sim = "auto",
    watch: Callable[[Episode], None] | None = None,
) -> Iterator[Run]:
    """`run_episode` for each seed, with the scenario read and the planner built only once."""
    scenario = _ready(scenario, overrides)
    planner = planner or default_planner(scenario.settings.kind)
    name = planner if isinstance(planner, str) else type(planner).__name__
    for seed in seeds:
        layout = scenario.layout(seed)
        if isinstance(planner, str):
            with naming(scenario.path):
                planner = make_controller(planner, scenario.settings)
        episode = _play(layout, planner, seed, on_command, sim, watch)
        yield Run(episode.result(scenario.name, name), episode.trace(), layout)


def _ready(
    scenario: str | Path | ScenarioFile, overrides: Mapping[str, Any] | None
) -> ScenarioFile:
    if not isinstance(scenario, ScenarioFile):
        scenario = load_scenario(scenario, overrides)
    elif overrides:
        raise TypeError("pass overrides to load_scenario, not with a scenario that is loaded")
    if scenario.settings.stage is None:
        return scenario
    from foresight_isaac.stage.site import surveyed

    return surveyed(scenario)


def _play(
    layout: Layout,
    controller: Controller[Any],
    seed: int,
    on_command: Callable[[Command], None] | None,
    sim: Sim,
    watch: Callable[[Episode], None] | None,
) -> Episode:
    """USD and the engines are imported only where they are needed: that takes seconds."""
    stage = None

    def begin(world: World) -> Episode:
        watched = Watched(controller, layout.scenario.planner_timeout_s)
        episode = Episode(layout, stage, world, watched, seed)
        episode.on_command = on_command or episode.on_command
        return episode

    if sim == "auto" and isinstance(layout, CrowdLayout):
        return begin(planar := PlanarWorld(layout)).play(planar.step, watch)
    from foresight_isaac.sim.mujoco_world import MujocoWorld
    from foresight_isaac.stage.scenes import build_stage

    stage = build_stage(layout)
    if sim == "isaac":
        from foresight_isaac.sim.isaac_scene import run_to_end

        return run_to_end(layout, begin)
    return begin(engine := MujocoWorld(stage)).play(engine.step, watch)


class Watched:
    """Interrupts a step that hangs, where the platform has alarms: a POSIX main thread."""

    def __init__(self, controller: Controller[Any], limit_s: float) -> None:
        self._controller, self._limit_s = controller, limit_s
        self._can_alarm = hasattr(signal, "setitimer")
        self._can_alarm &= threading.current_thread() is threading.main_thread()

    def reset(self, seed: int = 0) -> None:
        self._controller.reset(seed)

    def step(self, observation: Any) -> Command:
        if not self._can_alarm:
            return self._controller.step(observation)
        handler = signal.signal(signal.SIGALRM, self._interrupt)
        timer = signal.setitimer(signal.ITIMER_REAL, self._limit_s)
        try:
            return self._controller.step(observation)
        finally:
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)

    def _interrupt(self, *_: object) -> None:
        raise PlannerError(f"no command within planner_timeout_s, {self._limit_s:g} s")
