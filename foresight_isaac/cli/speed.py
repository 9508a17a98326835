"""`foresight speed`."""

import argparse

from foresight_isaac.bench.speed import CASES, measure
from foresight_isaac.cli.output import report, table, working
from foresight_isaac.core.errors import InputError, unknown
from foresight_isaac.core.progress import progress


def main(args: argparse.Namespace) -> int:
    """Time each case on the wall clock."""
    words = [word.lower() for word in args.cases or [""]]
    for word in words:
        if not any(word in name.lower() for name in CASES):
            raise InputError(unknown("case", word, map(repr, CASES)))
    names = [name for name in CASES if any(word in name.lower() for word in words)]
    with working():
        cases = {name: measure(CASES[name], args.threads) for name in progress(names, "Timing")}
    if args.json:
        report({"threads": args.threads, "milliseconds": cases}, as_json=True)
    else:
        columns = "calls", "p50", "p99", "max"
        rows = [[name, *(times[column] for column in columns)] for name, times in cases.items()]
        table([["", "calls", "median, ms", "p99, ms", "worst, ms"], *rows])
    return 0
