"""`franka-bridge speed`."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from foresight_isaac.cli.output import report, working
from foresight_isaac.core.results import latencies
from foresight_isaac.scenario.loading import load_scenario, parse_overrides
from franka_bridge.runner import RunCfg, run_simulated
from franka_bridge.speed import TrackingLoad, measure


def main(args: argparse.Namespace) -> int:
    """Fails unless the loop holds 50 Hz."""
    with working():
        scenario = load_scenario(args.scenario, parse_overrides(args.set))
        ages_ms: list[float] = []
        load = partial(TrackingLoad, args.calibration, args.videos, ages_ms)
        cfg = RunCfg(scenario=scenario, folder=Path(), cameras=load if args.videos else None)
        figures = measure(partial(run_simulated, lockstep=False), cfg, args.ticks)
    if ages_ms:
        figures["image_age_ms"] = latencies(np.array(ages_ms))
    report(figures, as_json=args.json)
    return int(not figures["holds"])
