"""What a bench runs: scenarios, planners and seeds, checked before anything starts."""

import json
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from foresight_isaac.control.planners import check_planner, default_planner
from foresight_isaac.core.errors import InputError
from foresight_isaac.scenario.catalogue import members
from foresight_isaac.scenario.loading import ScenarioFile, load_scenario, parse_overrides

MAX_EPISODES = 200_000
_TASK_KEYS = ("robot", "goal_tolerance")
"""A controller is told these, but they also decide what the world and the judge do."""


class Job(NamedTuple):
    """One episode."""

    scenario: str
    planner: str
    seed: int

    @classmethod
    def of(cls, episode: Mapping[str, Any]) -> "Job":
        """The job that gave this result."""
        return cls(episode["scenario"], episode["planner"], episode["seed"])

    def __str__(self) -> str:
        return f"{self.scenario}, {self.planner}, seed {self.seed}"


class Entry(NamedTuple):
    """A scenario as plain data, which can be sent to a worker.

    Attributes:
        source: The name or path that `foresight run` takes.
        settings: Every key, defaults included, and the obstacles of its stage.
        tuning: The keys that set up the controller, not the task.
    """

    source: str
    planners: list[str]
    settings: dict[str, Any]
    tuning: list[str]


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """Every scenario with each of its planners, on the same seeds.

    Attributes:
        suites: The scenarios whose results are also pooled.
        overrides: `KEY=VALUE` strings, which the settings already include.
        included: Files that a plug-in reads, relative to the working folder.
        episode_timeout_s: On the wall clock.
    """

    scenarios: dict[str, Entry]
    suites: dict[str, list[str]]
    seeds: range
    sim: str
    overrides: list[str]
    included: list[str]
    episode_timeout_s: float

    def jobs(self) -> Iterator[Job]:
        """In the order of the results. Neighbours share a controller."""
        for name, entry in self.scenarios.items():
            for planner in entry.planners:
                yield from (Job(name, planner, seed) for seed in self.seeds)


def plan_sweep(
    targets: Sequence[str | Path],
    planners: Sequence[str] = (),
    seeds: range = range(10),
    overrides: Sequence[str] = (),
    *,
    sim: str = "auto",
    include: Sequence[str | Path] = (),
    episode_timeout_s: float = 600.0,
    say: Callable[[str], None] = warnings.warn,
) -> Sweep:
    """Check a sweep over suites, folders, built-in scenarios and files."""
    scenarios: dict[str, Entry] = {}
    paths: dict[str, Path] = {}
    suites = {}
    for target in map(str, targets):
        loaded = {source: load(source, overrides, sim, say) for source in members(target)}
        for source, scenario in loaded.items():
            if not paths.setdefault(scenario.name, scenario.path).samefile(scenario.path):
                both = f"{paths[scenario.name]} and {scenario.path}"
                raise InputError(f"{both} have the same file name, so their results would be mixed")
            settings = json.loads(json.dumps(asdict(scenario.settings)))
            scenario.layout(seeds.start)  # Refuses a scene that cannot be laid out.
            names = _checked(planners, settings["kind"])
            scenarios[scenario.name] = Entry(source, names, settings, _tuning(scenario))
        if len(loaded) > 1:
            suites[Path(target).as_posix()] = [scenario.name for scenario in loaded.values()]
    count = len(seeds) * sum(len(entry.planners) for entry in scenarios.values())
    if not 0 < count <= MAX_EPISODES:
        raise InputError(f"that makes {count:,} episodes; a bench takes 1 to {MAX_EPISODES:,}")
    return Sweep(
        scenarios=scenarios,
        suites=suites,
        seeds=seeds,
        sim=sim,
        overrides=list(overrides),
        included=[_relative(Path(path)) for path in include],
        episode_timeout_s=episode_timeout_s,
    )


def load(
    source: str, overrides: Sequence[str], sim: str, say: Callable[[str], None]
) -> ScenarioFile:
    """Isaac Sim simulates a user's stage as it is now, so it never uses a stored copy of it."""
    scenario = load_scenario(source, parse_overrides(list(overrides)))
    if scenario.settings.stage is None:
        return scenario
    from foresight_isaac.stage.site import surveyed

    return surveyed(scenario, say, afresh=sim == "isaac")


def _checked(planners: Sequence[str], kind: str) -> list[str]:
    for name in planners:
        check_planner(name, kind)
    return list(dict.fromkeys(planners)) or [default_planner(kind)]


def _tuning(scenario: ScenarioFile) -> list[str]:
    bases = type(scenario.settings).__mro__
    control = next(base for base in bases if base.__module__.startswith("foresight_isaac.control"))
    return [field.name for field in fields(control) if field.name not in _TASK_KEYS]


def _relative(path: Path) -> str:
    if not path.exists():
        raise InputError(f"--include {path}: no such file or folder")
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise InputError(f"--include {path}: give a relative path inside the working folder")
    return path.as_posix()
