"""`foresight list`."""

import argparse

from foresight_isaac.cli.output import report, table
from foresight_isaac.control.planners import PLANNERS, default_planner
from foresight_isaac.scenario.catalogue import built_in, read_table


def main(args: argparse.Namespace) -> int:
    """Print the built-in scenarios and planners."""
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
    if args.json:
        report({"scenarios": scenarios, "planners": planners}, as_json=True)
        return 0
    table([["SCENARIO", "KIND", ""], *(list(entry.values()) for entry in scenarios)])
    print()
    table([["PLANNER", "KIND", "DEFAULT", ""], *(list(entry.values()) for entry in planners)])
    return 0
