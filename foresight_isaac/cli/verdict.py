"""What `bench` and `report` share: gates from their options, and the verdict."""

import argparse
from pathlib import Path

from foresight_isaac.bench.exports import write_reports
from foresight_isaac.bench.gates import Gates, Threshold
from foresight_isaac.bench.store import Bench, load_bench, locate_bench
from foresight_isaac.bench.summary import headline
from foresight_isaac.bench.tables import comparison_table, summary_table, verdict
from foresight_isaac.cli.output import note, report, table
from foresight_isaac.cli.plumbing import FAILED, FAULT
from foresight_isaac.core.errors import InputError

_MAX_NOTES = 20


def read_gates(args: argparse.Namespace, judged: Path) -> Gates:
    """`judged` is the bench.json that they are for."""
    thresholds = [Threshold.parse("min", text) for text in args.min]
    thresholds += [Threshold.parse("max", text) for text in args.max]
    if args.baseline is None:
        if args.tolerance:
            raise InputError("--tolerance needs a --baseline")
        return Gates(thresholds)
    if locate_bench(args.baseline).resolve() == judged.resolve():
        raise InputError(f"--baseline {args.baseline}: is this bench itself; name a copy")
    return Gates(thresholds, load_bench(args.baseline), args.tolerance)


def conclude(args: argparse.Namespace, bench: Bench, gates: Gates, source: Path) -> int:
    """Write the reports, print the results and return the exit status."""
    checks = gates.judge(bench)
    write_reports(args.out, bench, checks, source)
    if args.json:
        report(bench, as_json=True)
    else:
        table(summary_table(bench["summary"]))
        if compared := [row for row in bench["comparisons"] if headline(row, bench["suites"])]:
            print()
            table(comparison_table(compared))
        print(flush=True)
    failed = [check for check in checks if check.status != "passed"]
    for subject, rule, status, detail in failed[:_MAX_NOTES]:
        note(f"{status.upper()} {subject}, {rule}: {detail}")
    note(f"{verdict(checks)}. The report is {args.out / 'report.html'}")
    return max((FAULT if check.status == "error" else FAILED for check in failed), default=0)
