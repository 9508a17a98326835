"""`foresight list`."""

import argparse

from foresight_isaac.cli.output import report, table
from foresight_isaac.control.planners import PLANNERS, default_planner
from foresight_isaac.scenario.catalogue import built_in, read_table, suites


def main(args: argparse.Namespace) -> int:
    """Print the built-in scenarios, suites and planners."""
    scenarios = [
        {"name": name, "kind": keys["kind"], "description": keys["description"]}
        for name, path in built_in().items()
        for keys in [read_table(path)]
    ]
    planners = [
        {"name": name, "kind": kind, "default": name == default_planner(kind), "description": text}
        for kind, names in PLANNERS.items()
        for name, text in names.items()
    ]
    grouped = [{"name": name, "scenarios": names} for name, names in suites().items()]
    if args.json:
        report({"scenarios": scenarios, "suites": grouped, "planners": planners}, as_json=True)
        return 0
    table([["SCENARIO", "KIND", ""], *(list(entry.values()) for entry in scenarios)])
    print()
    table([["SUITE", "SCENARIOS"], *([s["name"], len(s["scenarios"])] for s in grouped)])
    print()
    table([["PLANNER", "KIND", "DEFAULT", ""], *(list(entry.values()) for entry in planners)])
    return 0
