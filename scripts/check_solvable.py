"""Run crowd scenarios with a planner that is shown the true future.

    python scripts/check_solvable.py crowd16 --seeds 0:10

An episode that even this fails says more about the scene than about any planner.
"""

import argparse

from foresight_isaac.cli.plumbing import add_seeds
from foresight_isaac.scenario.catalogue import members
from foresight_isaac.scenario.loading import load_scenario, parse_overrides
from foresight_isaac.sim.oracle import ORACLES, run_oracle


def main() -> None:
    """Print a line for each scenario, and the total."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="+", metavar="SUITE_OR_FILE")
    parser.add_argument("--oracle", choices=ORACLES, default=next(iter(ORACLES)))
    add_seeds(parser.add_argument)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    solved = total = 0
    for wanted in args.scenarios:
        for name in members(wanted):
            scenario = load_scenario(name, parse_overrides(args.set))
            results = [run.result for run in run_oracle(scenario, args.oracle, args.seeds)]
            failed = [f"{r.seed} ({r.outcome})" for r in results if r.outcome != "success"]
            print(f"{name}: failed {', '.join(failed) or 'none'}", flush=True)
            solved, total = solved + len(results) - len(failed), total + len(results)
    print(f"solved {solved} of {total}")


if __name__ == "__main__":
    main()
