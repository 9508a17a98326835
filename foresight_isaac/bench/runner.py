"""Running a sweep's episodes in this process, so that whatever goes wrong becomes a result."""

import json
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from foresight_isaac.bench.replay import pack_replay
from foresight_isaac.bench.sweep import Job, Sweep
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import Controller
from foresight_isaac.core.results import Result, latencies
from foresight_isaac.scenario.loading import check_scenario, naming


class Finished(NamedTuple):
    """An episode's result as a line of JSON and, if it failed, a packed replay."""

    line: str
    replay: bytes | None = None


def crashed(job: Job, message: str) -> Finished:
    """The result of an episode that could not be played to any end."""
    result = Result(
        **job._asdict(),
        outcome="error",
        reached=None,
        contacts=None,
        hard_collisions=None,
        time_s=0.0,
        path_m=0.0,
        min_clearance_m=None,
        guard_interventions=0,
        infeasible_steps=0,
        deadline_misses=0,
        plan_ms=latencies(np.empty(0)),
        message=message,
    )
    return Finished(json.dumps(result.to_json()))


class Runner:
    """Keeps the latest built-in controller, whose `reset` is exact. A plug-in is built afresh."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._scenarios = {
            name: check_scenario(Path(entry.source), entry.settings)
            for name, entry in sweep.scenarios.items()
        }
        self._kept: dict[tuple[str, str], Controller[Any]] = {}

    def run(self, job: Job) -> Finished:
        """Bad input on the first seed is raised, as it would spoil every other."""
        try:
            return self._play(job)
        except (Exception, SystemExit) as error:
            if isinstance(error, InputError) and job.seed == self._sweep.seeds[0]:
                raise
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"in {frame.name}, line {frame.lineno}"
            return crashed(job, f"{type(error).__name__}: {error} ({where})")

    def _play(self, job: Job) -> Finished:
        from foresight_isaac.control.factory import make_controller
        from foresight_isaac.sim.headless import run_episode

        scenario, case = self._scenarios[job.scenario], (job.scenario, job.planner)
        controller, self._kept = self._kept.get(case), {}
        with naming(scenario.path):
            controller = controller or make_controller(job.planner, scenario.settings)
        sim: Any = self._sweep.sim
        run = run_episode(scenario, controller, job.seed, sim=sim)
        result = replace(run.result, scenario=job.scenario, planner=job.planner)
        if ":" not in job.planner and result.outcome != "error":
            self._kept = {case: controller}
        line = json.dumps(result.to_json(), allow_nan=False)
        return Finished(line, None if result.outcome == "success" else pack_replay(run))
