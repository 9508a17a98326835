"""The report's HTML. Tables and charts need no script; the replays do."""

import json
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from string import Template

from foresight_isaac.bench.gates import Check
from foresight_isaac.bench.report.charts import LatencyScale, interval_bar
from foresight_isaac.bench.report.failures import failures
from foresight_isaac.bench.store import Bench
from foresight_isaac.bench.summary import Row, flattened, grouped, headline
from foresight_isaac.bench.tables import (
    Table,
    check_table,
    comparison_table,
    detail_table,
    number,
    summary_table,
    verdict,
)

_HERE = Path(__file__).parent
_CHART_COLUMN = 4


def page(bench: Bench, checks: Sequence[Check], folder: Path) -> str:
    """The whole file, with the replays that `folder` holds."""
    suites = bench["suites"]

    def folded(rows: list[Row], draw: Callable[[list[Row]], str]) -> str:
        """Suites and lone scenarios, with the suites' own scenarios a click away."""
        inner = [row for row in rows if not headline(row, suites)]
        outer = [row for row in rows if headline(row, suites)]
        return draw(outer) + _fold("Each scenario", draw(inner))

    summary, data = bench["summary"], failures(bench, folder)
    passed = [check for check in checks if check.status == "passed"]
    failed = [check for check in checks if check.status != "passed"]
    names = dict.fromkeys(row["scenario"] for row in summary if headline(row, suites))
    planners = len({row["planner"] for row in summary})
    counts = {"episode": len(bench["episodes"]), "planner": planners, "failure": data["total"]}
    return Template(_asset("page.html")).substitute(
        style=_asset("style.css"),
        script=_asset("replay.js") + _asset("failures.js"),
        title=escape(", ".join(names)),
        counts=" · ".join(f"{n:,} {what}{'s' * (n != 1)}" for what, n in counts.items()),
        tone="worse" if failed else "better",
        verdict=verdict(checks),
        checks=_table(check_table(failed), 4, wrap=True)
        + _fold("Checks that passed", _table(check_table(passed), 4, wrap=True)),
        summary=folded(summary, lambda rows: _charted(summary_table(rows), rows, 0, 2)),
        comparisons=folded(
            bench["comparisons"], lambda rows: _charted(comparison_table(rows), rows, -1, 3)
        ),
        details=folded(summary, lambda rows: _table(detail_table(rows), 2)),
        latency=folded(summary, _latencies(bench)),
        inputs=_table(_inputs(bench), 2, wrap=True),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")


def _table(table: Table, names: int, charts: Sequence[str] = (), *, wrap: bool = False) -> str:
    """The first `names` columns are words. `charts` is a column of SVG, with its heading."""
    lines = []
    for index, row in enumerate(table):
        tag = "td" if index else "th"
        cells = [f"<{tag}>{escape(cell)}</{tag}>" for cell in row]
        cells[_CHART_COLUMN:_CHART_COLUMN] = [f"<{tag}>{charts[index]}</{tag}>"] if charts else []
        repeats = index > 1 and not wrap and row[0] == table[index - 1][0]
        lines.append(f"<tr{' class=again' * repeats}>{''.join(cells)}</tr>")
    opening = f'<div class="scroll"><table class="names{names}{" wrap" * wrap}">'
    return f"{opening}{''.join(lines)}</table></div>" if table[1:] else ""


def _charted(table: Table, rows: list[Row], low: int, names: int) -> str:
    bars = [interval_bar(row["success_rate"], row["success_95"], low) for row in rows]
    return _table(table, names, ["", *bars])


def _latencies(bench: Bench) -> Callable[[list[Row]], str]:
    scale, groups = LatencyScale(bench["episodes"]), grouped(bench["episodes"], bench["suites"])

    def draw(rows: list[Row]) -> str:
        keys = "plan_ms", "plan_p99_ms", "plan_max_ms", "deadline_misses"
        table = [["Scenario", "Planner", "Median", "p99", "Worst", "Late steps"]]
        table += [[r["scenario"], r["planner"], *(number(r[key]) for key in keys)] for r in rows]
        charts = [scale.histograms(groups[r["scenario"], r["pooled"]][r["planner"]]) for r in rows]
        return _table(table, 2, [scale.axis(), *charts])

    return draw


def _inputs(bench: Bench) -> Table:
    found = {"--sim": bench["sim"], "--set": " ".join(bench["overrides"])}
    if "seeds" in bench:
        seeds = range(*bench["seeds"])
        found["Seeds"] = f"{seeds[0]} to {seeds[-1]}" + f", every {seeds.step}" * (seeds.step > 1)
    found |= {key: value for key, value in bench.get("provenance", {}).items() if key != "settings"}
    return [["Input", "Value or digest"], *([k, str(v)] for k, v in flattened(found) if v)]


def _fold(title: str, content: str) -> str:
    return content and f"<details><summary>{title}</summary>{content}</details>"
