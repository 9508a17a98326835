"""From episodes to a row for each scenario and planner, and to differences between planners."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from statistics import fmean, median
from typing import Any

from foresight_isaac.bench.statistics import (
    mcnemar,
    mean_interval,
    paired_interval,
    wilson_interval,
)
from foresight_isaac.core.results import Result

Row = dict[str, Any]
"""An episode as `Result.to_json` gives it, or a line of a summary."""
Suites = Mapping[str, list[str]]

_COMMON = {"format_version", *(field.name for field in fields(Result))}
_TOTALS = "contacts", "hard_collisions", "guard_interventions", "infeasible_steps"


def summarise(episodes: Iterable[Row], suites: Suites) -> list[Row]:
    """A row for each scenario and planner, then pooled ones for each suite."""
    return [
        {"scenario": name, "planner": planner, "pooled": pooled} | _figures(group)
        for (name, pooled), planners in grouped(episodes, suites).items()
        for planner, group in planners.items()
    ]


def compare(episodes: Iterable[Row], suites: Suites) -> list[Row]:
    """Each planner minus the first, seed by seed, for each scenario and suite."""
    rows = []
    for (name, pooled), planners in grouped(episodes, suites).items():
        reference, *others = planners
        partners = {(e["scenario"], e["seed"]): e for e in planners[reference]}
        for planner in others:
            keyed = (((e["scenario"], e["seed"]), e) for e in planners[planner])
            if pairs := [(episode, partners[key]) for key, episode in keyed if key in partners]:
                names = {"scenario": name, "planner": planner, "reference": reference}
                rows.append(names | {"pooled": pooled} | _differences(pairs))
    return rows


def grouped(
    episodes: Iterable[Row], suites: Suites
) -> dict[tuple[str, bool], dict[str, list[Row]]]:
    """Episodes by the name of their scenario or suite and whether it is one, then by planner."""
    groups: dict[tuple[str, bool], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for episode in episodes:
        groups[episode["scenario"], False][episode["planner"]].append(episode)
    for suite, members in suites.items():
        for member in members:
            for planner, group in groups.get((member, False), {}).items():
                groups[suite, True][planner] += group
    return groups


def headline(row: Row, suites: Suites) -> bool:
    """Whether a row is a suite's, or that of a scenario in no suite."""
    return row["pooled"] or not any(row["scenario"] in members for members in suites.values())


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _figures(group: list[Row]) -> Row:
    count, outcomes = len(group), Counter(episode["outcome"] for episode in group)
    successes = [episode for episode in group if episode["outcome"] == "success"]
    reached = sum(bool(episode["reached"]) for episode in group)
    times, paths = (_measured(successes, key) for key in ("time_s", "path_m"))
    latencies = [episode["plan_ms"] for episode in group]
    p50, p99, worst = (_measured(latencies, key) for key in ("p50", "p99", "max"))
    return {
        "episodes": count,
        "successes": len(successes),
        "success_rate": len(successes) / count,
        "success_95": list(wilson_interval(len(successes), count)),
        "reached": reached,
        "reach_rate": reached / count,
        "reach_95": list(wilson_interval(reached, count)),
        "collisions": outcomes["collision"],
        "collision_rate": outcomes["collision"] / count,
        "collision_95": list(wilson_interval(outcomes["collision"], count)),
        "timeouts": outcomes["timeout"],
        "errors": outcomes["error"],
        **{key: sum(_measured(group, key)) for key in (*_TOTALS, "deadline_misses")},
        "min_clearance_m": min(_measured(group, "min_clearance_m"), default=None),
        "time_s": median(times) if times else None,
        "path_m": median(paths) if paths else None,
        **_mean("mean_time_s", times),
        **_mean("mean_path_m", paths),
        "plan_ms": median(p50) if p50 else None,
        "plan_p99_ms": median(p99) if p99 else None,
        "plan_max_ms": max(worst, default=None),
        "details": _details(group),
    }


def _details(group: list[Row]) -> Row:
    """Figures of one kind of scenario: counts are added, measures averaged and words tallied."""
    values: dict[str, list[float]] = defaultdict(list)
    for episode in group:
        for key, value in flattened({k: v for k, v in episode.items() if k not in _COMMON}):
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, str):
                    values[f"{key}.{item}"].append(1)
                elif isinstance(item, int | float):
                    values[key].append(item)
    details: Row = {}
    for key, measured in values.items():
        counted = all(isinstance(value, int) for value in measured)
        details |= {key: sum(measured)} if counted else _mean(key, measured)
    return details


def _differences(pairs: list[tuple[Row, Row]]) -> Row:
    won = Counter((a["outcome"] == "success", b["outcome"] == "success") for a, b in pairs)
    wins, losses = won[True, False], won[False, True]
    both = [(a, b) for a, b in pairs if a["outcome"] == b["outcome"] == "success"]
    judged = [(a, b) for a, b in pairs if "error" not in (a["outcome"], b["outcome"])]
    return {
        "pairs": len(pairs),
        "wins": wins,
        "losses": losses,
        "success_rate": (wins - losses) / len(pairs),
        "success_95": list(paired_interval(len(both), wins, losses, won[False, False])),
        "p_value": mcnemar(wins, losses),
        **_mean("contacts", [a["contacts"] - b["contacts"] for a, b in judged]),
        **_mean("time_s", [a["time_s"] - b["time_s"] for a, b in both]),
        **_mean("path_m", [a["path_m"] - b["path_m"] for a, b in both]),
    }


def _measured(rows: list[Row], key: str) -> list[Any]:
    return [row[key] for row in rows if row[key] is not None]


def _mean(name: str, values: list[Any]) -> Row:
    interval = mean_interval(values)
    return {name: fmean(values) if values else None, f"{name}_95": interval and list(interval)}
