"""`franka-bridge bench`."""

import argparse

from foresight_isaac.cli.output import note, report, table, working
from foresight_isaac.scenario.loading import load_scenario, parse_overrides
from franka_bridge.cli.run import RUNS
from franka_bridge.log import choose_folder
from franka_bridge.runner import RunCfg, run_simulated

_ENOUGH = 0.9
_COLUMNS = ("seed", "outcome", "time_s", "min_clearance_m", "place_error_m", "top_link_speed")


def main(args: argparse.Namespace) -> int:
    """Fails unless nine layouts in ten succeed."""
    episodes = []
    with working():
        scenario = load_scenario(args.scenario, parse_overrides(args.set))
        folder = choose_folder(args.out, RUNS, scenario.name)
        for seed in args.seeds:
            result = run_simulated(RunCfg(scenario=scenario, folder=folder / str(seed), seed=seed))
            note(f"seed {seed}: {result.outcome} {result.message}")
            if result.outcome == "aborted":
                raise KeyboardInterrupt
            episodes.append(result.to_json())
    successes = sum(episode["outcome"] == "success" for episode in episodes)
    summary = {"successes": successes, "layouts": len(episodes), "log": str(folder)}
    if not args.json:
        table([list(_COLUMNS), *([episode[name] for name in _COLUMNS] for episode in episodes)])
    report({"episodes": episodes, "summary": summary} if args.json else summary, as_json=args.json)
    return int(successes < _ENOUGH * len(episodes))
