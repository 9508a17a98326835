"""Settings written back to files."""

import json
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import read_text
from foresight_isaac.core.results import write_json
from foresight_isaac.core.settings import Settings
from foresight_isaac.scenario.crowd import CrowdScenario
from foresight_isaac.scenario.loading import ScenarioFile, anchor_paths, check_scenario
from foresight_isaac.scenario.shelf import ShelfScenario

RUN_SCENARIO = "scenario.json"


def to_table(settings: CrowdScenario | ShelfScenario) -> dict[str, Any]:
    """The keys that differ from their defaults."""
    return {"kind": settings.kind} | _plain(settings)


def save_beside_run(folder: Path, settings: CrowdScenario | ShelfScenario) -> None:
    """Keep what a run was made from, overrides included, so that its scene can be rebuilt."""
    table = to_table(settings)
    anchor_paths(table, Path.cwd())
    write_json(folder / RUN_SCENARIO, table)


def load_beside_run(folder: Path) -> ScenarioFile:
    """Read what `save_beside_run` wrote."""
    path = folder / RUN_SCENARIO
    if not path.is_file():
        raise InputError(f"{folder}: has no {RUN_SCENARIO}; name a folder from `run --out`")
    try:
        table = dict(json.loads(read_text(path, max_megabytes=5)))
    except (json.JSONDecodeError, TypeError) as error:
        raise InputError(f"{path}: not a JSON object: {error}") from None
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
