"""`foresight bench`."""

import argparse

from foresight_isaac.bench.provenance import provenance
from foresight_isaac.bench.running import run_sweep
from foresight_isaac.bench.store import BENCH, describe
from foresight_isaac.bench.sweep import plan_sweep
from foresight_isaac.cli.output import note, working
from foresight_isaac.cli.verdict import conclude, read_gates


def main(args: argparse.Namespace) -> int:
    """Everything that can be refused is, before the first episode."""
    gates = read_gates(args, args.out / BENCH)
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
        gates.check_fit(described)
        where = {"workers": args.workers, "scheduler": args.scheduler}
        bench = run_sweep(sweep, described, args.out, note, replace=args.force, **where)
    return conclude(args, bench, gates, args.out)
