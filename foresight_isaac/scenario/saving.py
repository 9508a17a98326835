"""Settings written back to files."""

from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import read_json
from foresight_isaac.core.results import write_json
from foresight_isaac.core.settings import Settings
from foresight_isaac.scenario.loading import AnyScenario, ScenarioFile, anchor_paths, check_scenario

RUN_SCENARIO = "scenario.json"


def to_table(settings: AnyScenario) -> dict[str, Any]:
    """The keys that differ from their defaults."""
    return {"kind": settings.kind} | _plain(settings)


def save_beside_run(folder: Path, settings: AnyScenario) -> None:
    """Keep what a run was made from, overrides included, so that its scene can be rebuilt."""
    table = to_table(settings)
    anchor_paths(table, Path.cwd())
    write_json(folder / RUN_SCENARIO, table)


def load_beside_run(folder: Path) -> ScenarioFile:
    """Read what `save_beside_run` wrote."""
    path = folder / RUN_SCENARIO
    if not path.is_file():
        raise InputError(f"{folder}: has no {RUN_SCENARIO}; name a folder from `run --out`")
    if not isinstance(table := read_json(path, max_megabytes=5), dict):
        raise InputError(f"{path}: not a JSON object")
    return check_scenario(path, table)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if not isinstance(value, Settings):
        return value
    return {
        field.name: _plain(getattr(value, field.name))
        for field in fields(value)
        if field.default is MISSING or getattr(value, field.name) != field.default
    }
