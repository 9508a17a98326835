"""A bench as tables of plain text, for the terminal, for Markdown and for the report."""

from collections.abc import Sequence

from foresight_isaac.bench.gates import WHOLE, Check
from foresight_isaac.bench.summary import Row

Table = list[list[str]]
"""Headings, then rows."""


def summary_table(rows: Sequence[Row]) -> Table:
    """Times and paths are medians over the successes."""
    headings = ["Scenario", "Planner", "Successes", "Rate, % (95%)", "Reached", "Contacts", "Hard"]
    return [[*headings, "Errors", "Time, s", "Path, m", "Step, ms"]] + [
        [
            *_names(row),
            f"{row['successes']} of {row['episodes']}",
            _estimate(row["success_rate"], row["success_95"], ".1f", 100),
            *(str(row[key]) for key in ("reached", "contacts", "hard_collisions", "errors")),
            *(number(row[key]) for key in ("time_s", "path_m", "plan_ms")),
        ]
        for row in rows
    ]


def comparison_table(rows: Sequence[Row]) -> Table:
    """Each planner minus its reference."""
    headings = ["Scenario", "Planner", "Minus", "Success, points (95%)", "Won, lost", "p"]
    return [[*headings, "Contacts (95%)", "Time, s (95%)"]] + [
        [
            *_names(row),
            row["reference"],
            _estimate(row["success_rate"], row["success_95"], "+.1f", 100),
            f"{row['wins']}, {row['losses']}",
            f"{row['p_value']:.2g}",
            *(_estimate(row[key], row[f"{key}_95"], "+.2f") for key in ("contacts", "time_s")),
        ]
        for row in rows
    ]


def detail_table(rows: Sequence[Row]) -> Table:
    """The figures that only some kinds of scenario have."""
    keys = dict.fromkeys(key for row in rows for key in row["details"] if not key.endswith("_95"))
    return [["Scenario", "Planner", *keys]] + [
        [*_names(row), *(_detail(row["details"], key) for key in keys)]
        for row in rows
        if row["details"]
    ]


def check_table(checks: Sequence[Check]) -> Table:
    """In the order given."""
    return [["Verdict", "Subject", "Rule", "Found"]] + [
        [check.status, check.subject, check.rule, check.detail] for check in checks
    ]


def verdict(checks: Sequence[Check]) -> str:
    """One line on all the checks."""
    if failed := sum(check.status != "passed" for check in checks):
        return f"{failed} of {len(checks)} checks failed"
    gated = any(check.rule != WHOLE for check in checks)
    return "Every gate passed" if gated else "Every episode ran; no gate was set"


def number(value: float | None) -> str:
    """Three significant digits, or a whole number."""
    if value is None:
        return "-"
    return f"{value:.0f}" if isinstance(value, int) or abs(value) >= 99.95 else f"{value:#.3g}"


def _names(row: Row) -> list[str]:
    return [row["scenario"] + " (pooled)" * row["pooled"], row["planner"]]


def _detail(details: Row, key: str) -> str:
    interval = details.get(f"{key}_95")
    margin = f" ± {number((interval[1] - interval[0]) / 2)}" if interval else ""
    return number(details.get(key)) + margin


def _estimate(value: float | None, interval: list[float] | None, form: str, scale: int = 1) -> str:
    if value is None:
        return "-"
    ends = " to ".join(format(scale * end, form) for end in interval or ())
    return format(scale * value, form) + (f" ({ends})" if ends else "")
