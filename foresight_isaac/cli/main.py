"""The command line. A command's module is imported only when it runs, to keep `--help` quick."""

import argparse
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from foresight_isaac import __version__
from foresight_isaac.cli.plumbing import Parser, add_seeds, number, reporting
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

    def command(name: str, module: str, summary: str) -> Callable[..., Any]:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(module=module, sim="mujoco")
        sub.add_argument("--json", action="store_true", help="print one JSON value")
        return sub.add_argument

    def output(add: Callable[..., Any], metavar: str, summary: str, *, required: bool) -> None:
        add("--out", type=Path, metavar=metavar, required=required, help=summary)
        add("--force", action="store_true", help="replace what --out already holds")

    def simulation(add: Callable[..., Any]) -> None:
        add("--sim", choices=["mujoco", "isaac"], default="mujoco", help="physics engine")
        overrides(add)

    def overrides(add: Callable[..., Any]) -> None:
        add(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="override a scenario key",
        )

    def recording(add: Callable[..., Any]) -> None:
        add("--fps", type=number(float, 1e-3, 1e9), help="frame numbers per second (ETH/UCY: 25)")
        add("--unit", choices=["m", "cm", "mm"], help="of the positions (default: m)")

    command("list", "listing", "Show the built-in scenarios and planners.")

    add = command("run", "run", "Run one episode.")
    add("scenario", help="a built-in name, or a .toml file")
    add("--planner", help="a built-in name, or module:name")
    add("--seed", type=number(int, 0, 2**32), default=0)
    simulation(add)
    add("--video", type=Path, metavar="FILE", help="write a .gif or .mp4")
    output(add, "DIR", "write the result, the trace and the scenario here", required=False)

    add = command("bench", "bench", "Run scenarios and planners on the same seeds.")
    add("scenarios", nargs="+", metavar="scenario", help="built-in names, or .toml files")
    add("--planners", help="separated by commas")
    add_seeds(add)
    simulation(add)
    output(add, "DIR", "write bench.json here", required=True)

    add = command("import", "importing", "Make a scenario that replays a recorded crowd.")
    add("file", type=Path, help="rows of frame, id, x, y")
    recording(add)
    output(add, "SCENARIO.toml", "the scenario to write", required=True)

    add = command(
        "export", "export", "Write a scenario as a USD stage, or a run as an animated one."
    )
    add("source", metavar="scenario_or_run", help="a scenario, or a folder from `run --out`")
    add("--seed", type=number(int, 0, 2**32), help="of a scenario (default: 0)")
    overrides(add)
    output(add, "FILE.usda", "the .usda, .usdc or .usd file to write", required=True)

    add = command("doctor", "doctor", "Check this installation, and print a report.")
    add("--isaac", dest="sim", action="store_const", const="isaac", help="check in Isaac Sim")

    add = command("train", "train", "Train a model.")
    add("model", choices=["linres", "scope-people", "scope-arm"])
    add("--data", type=Path, action="append", default=[], metavar="PATH", help="add a recording")
    recording(add)
    add("--seed", type=number(int, 0, 2**32), default=0)
    add("--scale", type=number(float, 1e-4, 100), default=1.0, help="multiplies data and steps")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    output(add, "FILE", "the .safetensors file to write", required=True)
    return parser
