"""The record of an episode, and its files."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import atomic

FORMAT_VERSION = 1

Outcome = Literal["success", "collision", "timeout", "unreachable", "fault", "aborted", "error"]
Trace = dict[str, Array]
"""Arrays with one row per control tick; docs/results.md lists them."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """The figures of one episode; docs/results.md defines each. None is not measured."""

    scenario: str
    planner: str
    seed: int
    outcome: Outcome
    reached: bool | None
    contacts: int | None
    hard_collisions: int | None
    time_s: float
    path_m: float
    min_clearance_m: float | None
    guard_interventions: int
    infeasible_steps: int
    deadline_misses: int
    plan_ms: dict[str, float | None]
    message: str = ""
    contact_log: list[dict[str, Any]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """Figures that only one kind of scenario has."""

    def to_json(self) -> dict[str, Any]:
        """The flat JSON object that commands print and store."""
        fields = asdict(self)
        details = fields.pop("details")
        return {"format_version": FORMAT_VERSION} | fields | details


def latencies(milliseconds: Array) -> dict[str, float | None]:
    """The mean, the median, the 99th percentile and the worst."""
    names = ("mean", "p50", "p99", "max")
    if not len(milliseconds):
        return dict.fromkeys(names)
    values = milliseconds.mean(), *np.percentile(milliseconds, [50, 99, 100])
    return dict(zip(names, map(float, values), strict=True))


def write_json(path: Path, value: object) -> None:
    """Write strict JSON atomically."""
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def save_run(folder: Path | str, result: Result, trace: Trace) -> None:
    """Write `trace.npz`, then `result.json`."""
    arrays: dict[str, Any] = {"format_version": FORMAT_VERSION, **trace}
    with atomic(Path(folder, "trace.npz")) as partial:
        np.savez_compressed(partial, **arrays)
    write_json(Path(folder, "result.json"), result.to_json())


def load_run(folder: Path | str) -> tuple[dict[str, Any], Trace]:
    """Read a folder written by `save_run`."""
    result = json.loads(Path(folder, "result.json").read_text(encoding="utf-8"))
    if result["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: written by a newer Foresight; upgrade to read it")
    with np.load(Path(folder, "trace.npz")) as arrays:
        return result, {name: arrays[name] for name in arrays if name != "format_version"}
