"""A run's ticks as the result and the trace that simulation gives."""

from typing import Any

import numpy as np

from foresight_isaac.core.results import Result, Trace, latencies
from foresight_isaac.geometry.panda import tool_point
from foresight_isaac.geometry.polyline import arclength
from franka_bridge.clock import TICK_S
from franka_bridge.loop import Row
from franka_bridge.session import Ending

MAX_P99_MS, MAX_MISSED = 10.0, 0.005
"""What holding 50 Hz means."""

_UNMEASURED: dict[str, Any] = dict.fromkeys(
    ["reached", "contacts", "hard_collisions", "min_clearance_m", "hand_contacts"]
)
_WHEN_ABSENT: Row = {
    "requested": [0.0] * 7,
    "command": [0.0] * 7,
    "guarded": False,
    "feasible": True,
    "held_back": False,
    "late": False,
    "fault": "",
    "note": "",
    "plan_ms": np.nan,
}


def to_trace(rows: list[Row]) -> Trace:
    """A column for each key. `hands` is [S, H, 7], padded with NaN."""
    names = dict.fromkeys(name for row in (*rows[:1], _WHEN_ABSENT) for name in row)
    trace = {
        name: np.array([row.get(name, _WHEN_ABSENT.get(name)) for row in rows])
        for name in names
        if name not in ("hands", "plan")
    }
    most = max((len(row["hands"]) for row in rows), default=0)
    hands = trace["hands"] = np.full((len(rows), most, 7), np.nan)
    for padded, row in zip(hands, rows, strict=True):
        padded[: len(row["hands"])] = np.reshape(row["hands"], (-1, 7))
    return trace


def to_result(
    setup: dict[str, Any], rows: list[Row], ending: Ending, verdict: dict[str, Any]
) -> Result:
    """`verdict` holds what a simulator's judge saw, and overrules the controller's own word."""
    driven, (outcome, message) = [row for row in rows if row["driving"]], ending
    if verdict.get("contacts"):
        outcome = "collision"
    elif outcome == "success" and verdict.get("reached") is False:
        outcome, message = "fault", "the controller has finished, but the object is not placed"
    details: dict[str, Any] = _UNMEASURED | {"contact_log": []} | verdict
    shared = {name: details.pop(name) for name in Result.__dataclass_fields__ if name in details}
    tools = tool_point(np.reshape([row["robot"][:7] for row in driven], (-1, 7)))
    faults = [row for row in rows if "fault" in row]
    return Result(
        scenario=setup["scenario"],
        planner=setup["planner"],
        seed=setup["seed"],
        outcome=outcome,
        message=message,
        time_s=driven[-1]["t"] - driven[0]["t"] if driven else 0.0,
        path_m=float(arclength(tools)[-1]) if driven else 0.0,
        guard_interventions=sum(row.get("guarded", False) for row in driven),
        infeasible_steps=sum(not row.get("feasible", True) for row in driven),
        deadline_misses=sum(map(_missed, driven)),
        plan_ms=latencies(np.array([row["plan_ms"] for row in driven if "plan_ms" in row])),
        details=details
        | {
            "tick_ms": timing(driven)["tick_ms"],
            "faults": [{"time_s": r["t"], "kind": r["fault"], "detail": r["note"]} for r in faults],
        },
        **shared,
    )


def timing(driven: list[Row]) -> dict[str, Any]:
    """How long whole ticks took on the wall clock, and whether that holds 50 Hz."""
    spread = latencies(np.array([row["tick_ms"] for row in driven]))
    p99, missed = spread["p99"], sum(map(_missed, driven)) / max(len(driven), 1)
    holds = p99 is not None and p99 <= MAX_P99_MS and missed <= MAX_MISSED
    return {"ticks": len(driven), "tick_ms": spread, "missed_percent": 100 * missed, "holds": holds}


def _missed(row: Row) -> bool:
    return bool(row.get("late") or row["tick_ms"] > 1000 * TICK_S)
