"""The command line. A command's module is imported only when it runs, to keep `--help` quick."""

import argparse
import importlib
from collections.abc import Sequence
from pathlib import Path

from foresight_isaac import __version__
from foresight_isaac.cli.model_arguments import add_model_commands
from foresight_isaac.cli.plumbing import (
    Add,
    Parser,
    add_output,
    add_recording,
    add_seeds,
    number,
    reporting,
)
from foresight_isaac.sim.isaac_app import check_packages, run_inside_isaac

PROGRAM = "foresight"


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    return reporting(PROGRAM, lambda: _start(_parser().parse_args(argv)))


def _start(args: argparse.Namespace) -> int:
    def command() -> int:
        if args.sim == "isaac":
            check_packages()
        return importlib.import_module(f"foresight_isaac.cli.{args.module}").main(args)

    if args.sim == "isaac":
        run_inside_isaac(lambda: reporting(PROGRAM, command))
    return command()


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog=PROGRAM, description="Move robots among people.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> Add:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(module=module, sim="auto")
        sub.add_argument("--json", action="store_true", help="print one JSON value")
        return sub.add_argument

    def simulation(add: Add) -> None:
        summary = "physics engine (default: none for a base, and MuJoCo for an arm)"
        add("--sim", choices=["auto", "mujoco", "isaac"], default="auto", help=summary)
        overrides(add)

    def overrides(add: Add) -> None:
        add(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="override a scenario key",
        )

    def gates(add: Add) -> None:
        for side, example in (("min", "success_rate=0.9"), ("max", "linres/hard_collisions=0")):
            summary = f"fail unless a figure keeps this bound, such as {example}"
            add(f"--{side}", action="append", default=[], metavar="FIGURE=VALUE", help=summary)
        add("--baseline", type=Path, metavar="BENCH", help="fail if worse than this stored bench")
        summary = "further failures or hard collisions allowed, per episode (default: 0)"
        add("--tolerance", type=number(float, 0, 1), default=0.0, metavar="SHARE", help=summary)

    command("list", "listing", "Show the built-in scenarios, suites and planners.")

    add = command("run", "run", "Run one episode.")
    add("scenario", help="a built-in name, or a .toml file")
    add("--planner", help="a built-in name, or module:name")
    add("--seed", type=number(int, 0, 2**32), default=0)
    simulation(add)
    add("--video", type=Path, metavar="FILE", help="write a .gif or .mp4")
    add("--view", action="store_true", help="watch it in a window; space pauses")
    add_output(add, "DIR", "write the result, the trace and the scenario here", required=False)

    add = command("bench", "bench", "Run scenarios and planners on the same seeds.")
    add("scenarios", nargs="+", metavar="SUITE_OR_FILE", help="or built-in scenarios, or folders")
    add("--planners", metavar="P,Q", help="the others are compared with the first")
    add_seeds(add)
    simulation(add)
    add("--workers", type=number(int, 1, 257), default=1, metavar="N", help="local processes")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster, or its scheduler file (.json)")
    add("--include", action="append", default=[], metavar="PATH", help="what your planner reads")
    add(
        "--episode-timeout",
        type=number(float, 1, 1e6),
        default=600.0,
        metavar="SECONDS",
        help="on the wall clock; a longer episode is an error (default: 600)",
    )
    gates(add)
    add_output(add, "DIR", "results and reports go here; a rerun resumes", required=True)

    add = command("report", "report", "Judge a stored bench, and write its reports.")
    add("source", type=Path, metavar="BENCH", help="a bench.json, or its folder")
    gates(add)
    add_output(add, "DIR", "write the reports here", required=True)

    add = command("import", "importing", "Make a scenario from a recorded crowd or a MoveIt scene.")
    add("file", type=Path, help="a recording of people, or a MoveIt planning scene")
    add("--request", type=Path, metavar="FILE", help="a MoveIt motion plan request for that scene")
    add("--walls", type=Path, metavar="FILE", help="occupied points (NavWareSet's JSON), as walls")
    add_recording(add)
    add_output(add, "SCENARIO.toml", "the scenario to write", required=True)

    add = command(
        "export", "export", "Write a scenario as a USD stage, or a run as an animated one."
    )
    add("source", metavar="scenario_or_run", help="a scenario, or a folder from `run --out`")
    add("--seed", type=number(int, 0, 2**32), help="of a scenario (default: 0)")
    overrides(add)
    add_output(add, "FILE.usda", "the .usda, .usdc or .usd file to write", required=True)

    add = command("doctor", "doctor", "Check this installation, and print a report.")
    add("--isaac", dest="sim", action="store_const", const="isaac", help="check in Isaac Sim")

    add_model_commands(command)
    return parser
