"""Whether a bench passes: every episode ran, thresholds hold, and a baseline is no better."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from foresight_isaac.bench.provenance import differences, listed
from foresight_isaac.bench.store import Bench, planned
from foresight_isaac.bench.summary import Row, grouped
from foresight_isaac.bench.sweep import Job
from foresight_isaac.core.errors import InputError, unknown

WHOLE = "every episode ran"


class Check(NamedTuple):
    """One verdict on one scenario or suite, with one planner."""

    subject: str
    rule: str
    status: Literal["passed", "failed", "error"]
    detail: str


class Threshold(NamedTuple):
    """A bound on a figure of the summary, for the rows that all the names in `where` pick."""

    where: str
    figure: str
    side: Literal["min", "max"]
    bound: float

    @classmethod
    def parse(cls, side: Literal["min", "max"], text: str) -> "Threshold":
        """From `[SCENARIO_OR_SUITE/][PLANNER/]FIGURE=VALUE`."""
        path, _, value = text.rpartition("=")
        where, _, figure = path.strip().rpartition("/")
        try:
            bound = float(value)
        except ValueError:
            bound = math.nan
        if not figure or not math.isfinite(bound):
            raise InputError(f"--{side} {text}: expected FIGURE=NUMBER, such as success_rate=0.9")
        if figure.endswith("_rate") and not 0 <= bound <= 1:
            raise InputError(f"--{side} {text}: a rate lies between 0 and 1")
        return cls(where, figure, side, bound)

    def picks(self, name: str, planner: str, pooled: bool) -> bool:
        """A suite's pooled row counts only where the suite is named."""
        named = self.where in (name, f"{name}/{planner}")
        return named or (not pooled and self.where in ("", planner))


@dataclass(frozen=True)
class Gates:
    """What a bench must meet. `tolerance` is how much worse than `baseline` it may be."""

    thresholds: Sequence[Threshold] = ()
    baseline: Bench | None = None
    tolerance: float = 0.0

    def check_fit(self, bench: Bench) -> None:
        """Refuse gates that this bench could never be judged by. It needs no results."""
        cases = dict.fromkeys((job.scenario, job.planner) for job in planned(bench))
        rows = [(name, planner, False) for name, planner in cases]
        for suite, members in bench["suites"].items():
            rows += [(suite, planner, True) for name, planner in cases if name in members]
        for threshold in self.thresholds:
            if threshold.where and not any(threshold.picks(*row) for row in rows):
                names = dict.fromkeys(name for row in rows for name in row[:2])
                problem = unknown("scenario, suite or planner", threshold.where, names)
                raise InputError(f"--{threshold.side}: {problem}")
        if self.baseline is not None and (mismatch := _mismatch(self.baseline, bench)):
            raise InputError(f"--baseline is not comparable: {mismatch}")

    def judge(self, bench: Bench) -> list[Check]:
        """Every verdict, passes included."""
        self.check_fit(bench)
        checks = list(_whole(bench))
        for row in bench["summary"]:
            picked = row["scenario"], row["planner"], row["pooled"]
            checks += [_bounded(row, rule) for rule in self.thresholds if rule.picks(*picked)]
        if self.baseline is not None:
            checks += _against(self.baseline, bench, self.tolerance)
        return checks


def _whole(bench: Bench) -> Iterator[Check]:
    found = {Job.of(episode): episode for episode in bench["episodes"]}
    if not found:
        yield Check("bench", WHOLE, "error", "there are no episodes")
    elif not bench["complete"] and "scenarios" not in bench:
        yield Check("bench", WHOLE, "error", "it was cut short")
    faults: dict[str, list[str]] = defaultdict(list)
    for job in planned(bench):
        problems = faults[f"{job.scenario} / {job.planner}"]
        if job not in found:
            problems.append(f"seed {job.seed} is missing")
        elif found[job]["outcome"] == "error":
            problems.append(f"seed {job.seed}: {found[job]['message']}")
    for subject, problems in faults.items():
        yield Check(subject, WHOLE, "error" if problems else "passed", listed(problems, 2))


def _bounded(row: Row, threshold: Threshold) -> Check:
    _, figure, side, bound = threshold
    subject = f"{row['scenario']} / {row['planner']}"
    rule = f"{figure} at {'least' if side == 'min' else 'most'} {bound:g}"
    figures = {
        name: value
        for name, value in (row["details"] | row).items()
        if type(value) in (int, float, type(None)) and not name.endswith("_95")
    }
    if figure not in figures:
        return Check(subject, rule, "failed", unknown("figure", figure, figures))
    if (value := figures[figure]) is None:
        return Check(subject, rule, "failed", "not measured")
    holds = value >= bound if side == "min" else value <= bound
    return Check(subject, rule, "passed" if holds else "failed", f"{value:.6g}")


def _against(baseline: Bench, bench: Bench, tolerance: float) -> Iterator[Check]:
    before = {Job.of(episode): episode for episode in baseline["episodes"]}
    for (name, _), planners in grouped(bench["episodes"], {}).items():
        for planner, episodes in planners.items():
            for rule, score in (("failures", _failures), ("hard collisions", _hard_collisions)):
                pairs = {e["seed"]: (score(before[Job.of(e)]), score(e)) for e in episodes}
                old, new = map(sum, zip(*pairs.values(), strict=True))
                worse = listed((seed for seed, (a, b) in pairs.items() if b > a), 8)
                yield Check(
                    f"{name} / {planner}",
                    f"{rule} against the baseline",
                    "passed" if new - old <= tolerance * len(pairs) + 1e-9 else "failed",
                    f"{old} before and {new} now, in {len(pairs)} episodes"
                    + (f"; worse on seeds {worse.replace(';', ',')}" if worse else ""),
                )


def _failures(episode: Row) -> int:
    return int(episode["outcome"] != "success")


def _hard_collisions(episode: Row) -> int:
    return episode["hard_collisions"] or 0


def _mismatch(baseline: Bench, bench: Bench) -> str | None:
    """Code, weights and a planner's settings may differ, as that is what a baseline is for."""
    if flaw := next((check for check in _whole(baseline) if check.status != "passed"), None):
        return f"it is not whole ({flaw.subject}: {flaw.detail})"
    old, new = set(planned(baseline)), set(planned(bench))
    if old != new:
        return (
            f"it has {min(old - new)}, and this bench does not"
            if old - new
            else f"it lacks {min(new - old)}"
        )
    if (baseline["sim"] == "isaac") != (bench["sim"] == "isaac"):
        return "only one of the two ran in Isaac Sim"
    tuning = {key for entry in bench.get("scenarios", {}).values() for key in entry["tuning"]}
    stored = "provenance" in baseline and "provenance" in bench
    before, now = (_task(one, tuning, stored) for one in (baseline, bench))
    return f"it differs in {changed}" if (changed := listed(differences(before, now))) else None


def _task(bench: Bench, tuning: set[str], stored: bool) -> dict[str, Any]:
    """What the robot was asked to do. The first release stored only its overrides."""
    if not stored:
        overrides = ["".join(text.split()) for text in bench["overrides"]]
        return {"--set": sorted(text for text in overrides if text.split(".")[0] not in tuning)}
    return {
        name: {key: value for key, value in settings.items() if key not in tuning}
        for name, settings in bench["provenance"]["settings"].items()
    }
