"""`foresight bench`."""

import argparse

from foresight_isaac.bench.provenance import provenance
from foresight_isaac.bench.running import run_sweep
from foresight_isaac.bench.store import describe
from foresight_isaac.bench.sweep import plan_sweep
from foresight_isaac.cli.output import note, report, table, working
from foresight_isaac.cli.plumbing import FAULT


def main(args: argparse.Namespace) -> int:
    """Everything that can be refused is, before the first episode."""
    with working():
        sweep = plan_sweep(
            args.scenarios,
            [name.strip() for name in args.planners.split(",")] if args.planners else [],
            args.seeds,
            args.set,
            sim=args.sim,
            include=args.include,
            episode_timeout_s=args.episode_timeout,
            say=note,
        )
        described = describe(sweep, provenance(sweep))
        where = {"workers": args.workers, "scheduler": args.scheduler}
        bench = run_sweep(sweep, described, args.out, note, replace=args.force, **where)
    if args.json:
        report(bench, as_json=True)
    else:
        keys = ["scenario", "planner", "episodes", "successes", "success_95", "reached", "contacts"]
        keys += ["hard_collisions", "errors", "time_s", "path_m", "plan_ms"]
        table([keys, *([row[key] for key in keys] for row in bench["summary"])])
    return FAULT if any(row["errors"] for row in bench["summary"]) else 0
