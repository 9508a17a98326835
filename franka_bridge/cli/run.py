"""`franka-bridge run`."""

import argparse
import os
from functools import partial
from pathlib import Path

import numpy as np

from foresight_isaac.cli.output import report, working
from foresight_isaac.cli.plumbing import exit_status
from foresight_isaac.core.errors import InputError
from foresight_isaac.scenario.loading import load_scenario, parse_overrides
from franka_bridge import runner
from franka_bridge.console import Terminal, say
from franka_bridge.log import choose_folder
from franka_bridge.tracking import open_vision

RUNS = Path("runs")
_STDIN = 0


def main(args: argparse.Namespace) -> int:
    """Everything that can be refused is, before the arm moves."""
    with working():
        cfg = _configure(args)
        if args.video:
            from foresight_isaac.bench.video import check_target

            check_target(args.video, replace=args.force)
        if args.simulated:
            result = runner.run_simulated(cfg, lockstep=not args.cameras, confirm=args.confirm)
        else:
            result = runner.run_on_robot(cfg, args.robot, args.calibration)
        if args.video and result.time_s:
            from franka_bridge.replay import write_replay

            say(f"Drawing {args.video}.")
            write_replay(cfg.folder, args.video)
    report(result.to_json() | {"log": str(cfg.folder)}, as_json=args.json)
    return exit_status(result.outcome)


def _configure(args: argparse.Namespace) -> runner.RunCfg:
    real, attended = not args.simulated, os.isatty(_STDIN)
    if real and not args.robot.strip():
        raise InputError("--robot: give the arm's address")
    if real and args.seed is not None:
        raise InputError("--seed is for --simulated; a real scene comes from `calibrate scene`")
    workspace = np.reshape(args.workspace or runner.WORKSPACE, (2, 3))
    if (workspace[0] >= workspace[1]).any():
        raise InputError("--workspace: X0, Y0 and Z0 must be below X1, Y1 and Z1")
    scenario = load_scenario(args.scenario, parse_overrides(args.set))
    runner.shelf_settings(scenario)
    if (real or args.confirm) and not attended:
        raise InputError("each motion must be confirmed at a terminal, and the input is not one")
    tracked = args.cameras or (real and not args.nobody_will_reach_in)
    return runner.RunCfg(
        scenario=scenario,
        folder=choose_folder(args.out, RUNS, scenario.name),
        seed=args.seed or 0,
        workspace=workspace,
        cameras=partial(open_vision, args.calibration) if tracked else None,
        console=Terminal(_STDIN) if attended else None,
    )
