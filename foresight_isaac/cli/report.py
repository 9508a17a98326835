"""`foresight report`."""

import argparse

from foresight_isaac.bench.store import REPORTS, load_bench, locate_bench
from foresight_isaac.cli.verdict import conclude, read_gates
from foresight_isaac.core.files import claim


def main(args: argparse.Namespace) -> int:
    """Judge stored results, and write their reports, without running anything."""
    path = locate_bench(args.source)
    bench, gates = load_bench(path), read_gates(args, path)
    for name in REPORTS:
        claim(args.out / name, replace=args.force)
    return conclude(args, bench, gates, path.parent)
