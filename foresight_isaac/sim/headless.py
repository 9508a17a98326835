"""Episodes without a window, from start to finish."""

import signal
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from foresight_isaac.control.factory import make_controller
from foresight_isaac.control.guard import PlannerError
from foresight_isaac.control.planners import default_planner
from foresight_isaac.core.messages import Command, Controller
from foresight_isaac.core.results import Result, Trace, save_run
from foresight_isaac.scenario.loading import Layout, ScenarioFile, load_scenario, naming
from foresight_isaac.scenario.saving import RUN_SCENARIO, save_beside_run
from foresight_isaac.sim.episode import Episode
from foresight_isaac.sim.mujoco_world import MujocoWorld
from foresight_isaac.sim.world import World
from foresight_isaac.stage.scenes import build_stage
from foresight_isaac.stage.site import surveyed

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
    sim: Literal["mujoco", "isaac"] = "mujoco",
) -> Run:
    """Run one episode.

    Args:
        scenario: A built-in name or a file, or one that is already loaded.
        planner: A name, which is built and guarded, or a controller, which is used as it is.
        seed: Fixes the layout, the people and the planner's sampling.
        overrides: Dotted scenario keys and their values, for a name or a file.
        on_command: Called with every command.
        sim: `isaac` needs a running `SimulationApp`, and replaces its stage.
    """
    if not isinstance(scenario, ScenarioFile):
        scenario = load_scenario(scenario, overrides)
    elif overrides:
        raise TypeError("pass overrides to load_scenario, not with a scenario that is loaded")
    scenario = surveyed(scenario)
    layout, settings = scenario.layout(seed), scenario.settings
    planner = planner or default_planner(settings.kind)
    with naming(scenario.path):
        controller = make_controller(planner, settings) if isinstance(planner, str) else planner
    stage = build_stage(layout)

    def begin(world: World) -> Episode:
        watched = Watched(controller, settings.planner_timeout_s)
        episode = Episode(layout, stage, world, watched, seed)
        episode.on_command = on_command or episode.on_command
        return episode

    if sim == "isaac":
        from foresight_isaac.sim.isaac_scene import run_to_end

        episode = run_to_end(layout, begin)
    else:
        episode = begin(world := MujocoWorld(stage))
        while episode.advance():
            world.step()
    name = planner if isinstance(planner, str) else type(planner).__name__
    return Run(episode.result(scenario.name, name), episode.trace(), layout)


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
