"""`franka-bridge speed`."""

import argparse
from functools import partial
from pathlib import Path

from foresight_isaac.cli.output import report, working
from foresight_isaac.scenario.loading import load_scenario, parse_overrides
from franka_bridge.runner import RunCfg, run_simulated
from franka_bridge.speed import measure


def main(args: argparse.Namespace) -> int:
    """Fails unless the loop holds 50 Hz."""
    with working():
        scenario = load_scenario(args.scenario, parse_overrides(args.set))
        cfg = RunCfg(scenario=scenario, folder=Path())
        figures = measure(partial(run_simulated, lockstep=False), cfg, args.ticks)
    report(figures, as_json=args.json)
    return int(not figures["holds"])
