"""Statistics over episodes."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import Any

from foresight_isaac.core.results import Result


def wilson_interval(successes: int, trials: int, z: float = 1.959964) -> tuple[float, float]:
    """The 95% score interval of a proportion."""
    centre, total = successes + z * z / 2, trials + z * z
    spread = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4)
    return max((centre - spread) / total, 0.0), min((centre + spread) / total, 1.0)


def summarise(results: Iterable[Result]) -> list[dict[str, Any]]:
    """A row for each scenario and planner. Times are medians, `time_s` over successes only."""
    groups = defaultdict(list)
    for result in results:
        groups[result.scenario, result.planner].append(result)
    rows = []
    for (scenario, planner), group in groups.items():
        times = [result.time_s for result in group if result.outcome == "success"]
        steps = [p50 for result in group if (p50 := result.plan_ms["p50"]) is not None]
        rows.append(
            {
                "scenario": scenario,
                "planner": planner,
                "episodes": len(group),
                "successes": len(times),
                "success_95": list(wilson_interval(len(times), len(group))),
                "reached": sum(bool(result.reached) for result in group),
                "contacts": sum(result.contacts or 0 for result in group),
                "hard_collisions": sum(result.hard_collisions or 0 for result in group),
                "errors": sum(result.outcome == "error" for result in group),
                "time_s": median(times) if times else None,
                "plan_ms": median(steps) if steps else None,
            }
        )
    return rows
