"""Timing our controllers and forecasts inside real episodes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from foresight_isaac.control.factory import make_controller
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Command, Controller
from foresight_isaac.core.results import latencies
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Forecaster, Tracks
from foresight_isaac.scenario.catalogue import locate, read_table
from foresight_isaac.scenario.loading import ScenarioFile, check_scenario, load_scenario
from foresight_isaac.sim.headless import run_episode

FIRST_SEED = 3000
_ENOUGH_TIMINGS, _ENOUGH_S, _MOST_EPISODES = 1500, 3.0, 20

_EVERYWHERE = [-30, -30, 30, 30]
SQUARE = {
    "kind": "crowd",
    "timeout_s": 15,
    "robot": {"start": [-7, 0], "goal": [7, 0]},
    "crowd": {"flows": [{"count": 900, "start": _EVERYWHERE, "goal": _EVERYWHERE}]},
}
"""A scenario with 900 people on 60 m by 60 m."""

Case = Callable[[int], Iterator[list[float]]]
"""Given a number of threads, yields the seconds that each call took, an episode at a time."""


class Stopwatch:
    """A controller that notes how long each of its steps takes, and which ones optimised."""

    def __init__(self, controller: Controller[Any]) -> None:
        self._controller = controller
        self.seconds: list[float] = []
        self.planned: list[bool] = []

    def reset(self, seed: int = 0) -> None:
        self._controller.reset(seed)
        self.seconds, self.planned = [], []

    def step(self, observation: Any) -> Command:
        began = perf_counter()
        command = self._controller.step(observation)
        self.seconds.append(perf_counter() - began)
        self.planned.append(bool(command.costs))
        return command


class _TimedForecaster:
    def __init__(self, forecaster: Forecaster) -> None:
        self.dt, self.history_steps = forecaster.dt, forecaster.history_steps
        self._forecaster = forecaster
        self.calls: list[tuple[int, float]] = []

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        began = perf_counter()
        tubes = self._forecaster(tracks, robot, walls)
        self.calls.append((len(tracks.ids), perf_counter() - began))
        return tubes


def measure(case: Case, threads: int) -> dict[str, Any]:
    """The number of calls timed, and their milliseconds."""
    seconds: list[float] = []
    for episode in case(threads):
        seconds += episode
        if len(seconds) >= _ENOUGH_TIMINGS or sum(seconds) >= _ENOUGH_S:
            break
    return {"calls": len(seconds)} | latencies(1000 * np.array(seconds))


def _steps(
    scenario: Callable[[], ScenarioFile], planner: str, threads: int
) -> Iterator[list[float]]:
    """Whole steps: tracking, forecast, plan and guard. An arm that only waits is not timed."""
    loaded = _threaded(scenario(), threads)
    watch = Stopwatch(make_controller(planner, loaded.settings))
    for seed in range(FIRST_SEED, FIRST_SEED + _MOST_EPISODES):
        run_episode(loaded, watch, seed)
        yield list(compress(watch.seconds, watch.planned))


def _junction(people: int, model: str, forecast: bool, threads: int) -> Iterator[list[float]]:
    """The forecast, or else the rest of the step, on the ticks with all `people` in view."""
    overrides = {"forecast.reach": 100, "forecast.model": model, "mppi.steps": 12}
    loaded = _threaded(load_scenario(f"y-corridor-{people}", overrides), threads)
    controller = make_controller("tube-mppi", loaded.settings)
    planner: Any = controller.planner
    planner.forecaster = timed = _TimedForecaster(planner.forecaster)
    watch = Stopwatch(controller)
    for seed in range(FIRST_SEED, FIRST_SEED + _MOST_EPISODES):
        timed.calls.clear()
        run_episode(loaded, watch, seed)
        ticks = zip(timed.calls, watch.seconds, strict=True)
        yield [
            part if forecast else whole - part for (seen, part), whole in ticks if seen == people
        ]


def _threaded(scenario: ScenarioFile, threads: int) -> ScenarioFile:
    settings: Any = scenario.settings
    return replace(
        scenario, settings=replace(settings, mppi=replace(settings.mppi, threads=threads))
    )


def _square() -> ScenarioFile:
    return check_scenario(Path("square"), SQUARE)


def _cluttered() -> ScenarioFile:
    """The built-in reach, under a dome of small solids that brings the obstacles to 200."""
    table, rng = read_table(locate("reach")), np.random.default_rng(0)
    while len(table["obstacles"]) < 200:
        way = rng.normal(size=3)
        position = [0, 0, 0.33] + way / np.linalg.norm(way) * rng.uniform(0.95, 1.15)
        shape = ("box", "cylinder", "sphere")[rng.integers(3)]
        if position[2] > 0:
            table["obstacles"].append({"shape": shape, "size": [0.06] * 3, "position": position})
    return check_scenario(Path("cluttered"), table)


def _built_in(name: str, planner: str) -> Case:
    return partial(_steps, partial(load_scenario, name), planner)


CASES: dict[str, Case] = {
    "arm step, shelf and hand": _built_in("shelf-hand", "tube-mppi"),
    "arm step, 200 obstacles": partial(_steps, _cluttered, "tube-mppi"),
    "linres step, 12 people": _built_in("corridor", "linres"),
    "linres step, corridor-90": _built_in("corridor-90", "linres"),
    "linres-tube step, 12 people": _built_in("corridor", "linres-tube"),
    "linres-tube step, 900 people": partial(_steps, _square, "linres-tube"),
    "tube-mppi step, 12 people": _built_in("corridor", "tube-mppi"),
    "tube-mppi step, 900 people": partial(_steps, _square, "tube-mppi"),
    "crowd MPPI without its forecast, 12 people": partial(_junction, 12, "scope", False),
    "SCOPE forecast, 3 people": partial(_junction, 3, "scope", True),
    "SCOPE forecast, 12 people": partial(_junction, 12, "scope", True),
    "ensemble forecast, 3 people": partial(_junction, 3, "ensemble", True),
    "ensemble forecast, 12 people": partial(_junction, 12, "ensemble", True),
}
