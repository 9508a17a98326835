"""`foresight bench`."""

import argparse

from foresight_isaac.bench.summary import summarise
from foresight_isaac.cli.output import report, table, working
from foresight_isaac.cli.plumbing import FAULT
from foresight_isaac.cli.scenarios import load
from foresight_isaac.control.planners import check_planner, default_planner
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import claim
from foresight_isaac.core.progress import progress
from foresight_isaac.core.results import FORMAT_VERSION, write_json
from foresight_isaac.scenario.loading import ScenarioFile
from foresight_isaac.sim.headless import run_episode


def main(args: argparse.Namespace) -> int:
    """Run every scenario with every planner on every seed. Only an error fails the command."""
    path = args.out / "bench.json"
    scenarios = [load(name, args.set, args.sim) for name in dict.fromkeys(args.scenarios)]
    if len({scenario.name for scenario in scenarios}) < len(scenarios):
        raise InputError("two scenarios have the same file name, so their results would be mixed")
    jobs = [
        (scenario, planner, seed)
        for scenario in scenarios
        for planner in _planners(args.planners, scenario)
        for seed in args.seeds
    ]
    claim(path, replace=args.force)
    results = []
    try:
        with working():
            for job in progress(jobs, "Episodes"):
                results.append(run_episode(*job, sim=args.sim).result)
    finally:  # What has finished is kept, whatever stops the rest.
        bench = {
            "format_version": FORMAT_VERSION,
            "complete": len(results) == len(jobs),
            "sim": args.sim,
            "overrides": args.set,
            "episodes": [result.to_json() for result in results],
            "summary": (summary := summarise(results)),
        }
        if results:
            write_json(path, bench)
    if args.json:
        report(bench, as_json=True)
    else:
        table([list(summary[0]), *(list(row.values()) for row in summary)])
    return FAULT if any(row["errors"] for row in summary) else 0


def _planners(listed: str | None, scenario: ScenarioFile) -> list[str]:
    kind = scenario.settings.kind
    names = [name.strip() for name in (listed or default_planner(kind)).split(",")]
    with working():
        for name in names:
            check_planner(name, kind)
    return list(dict.fromkeys(names))
