"""The command line. A command's module is imported only when it runs, to keep `--help` quick."""

import argparse
import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from foresight_isaac import __version__
from foresight_isaac.cli.plumbing import Parser, add_seeds, number, reporting
from franka_bridge.calibration import commands as calibration
from franka_bridge.tracking import commands as tracking


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""

    def work() -> int:
        args = _parser().parse_args(argv)
        return args.handler(args)

    return reporting("franka-bridge", work)


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="franka-bridge", description="Run Foresight on a Franka arm.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module = f"franka_bridge.cli.{name}"
        sub.set_defaults(handler=lambda args: importlib.import_module(module).main(args))
        sub.add_argument("--json", action="store_true", help="print one JSON value")
        return sub

    def scenario(add: Callable[..., Any], **optional: str) -> None:
        add("scenario", help="a built-in name, or a .toml file", **optional)
        add("--set", action="append", default=[], metavar="KEY=VALUE", help="override a key")

    add = command("doctor", "Check this computer, its franky and its cameras.").add_argument
    add("--robot", metavar="HOST", help="also connect to this arm, without moving it")
    add("--model", choices=["panda", "fr3"], default="panda", help="your arm (default: panda)")
    add("--ticks", type=number(int, 1), default=500, help="to time (default: 500)")
    calibration.add_folder_option(add)

    calibration.add_parsers(commands)
    tracking.add_parsers(commands)

    run = command("run", "Pick and place, on a real arm or a simulated one.")
    add, where = run.add_argument, run.add_mutually_exclusive_group(required=True).add_argument
    scenario(add)
    where("--robot", metavar="HOST", help="the arm's address")
    where("--simulated", action="store_true", help="start franky-sim on loopback instead")
    add("--seed", type=number(int, 0, 2**32), help="the simulated layout (default: 0)")
    add("--confirm", action="store_true", help="rehearse the preview and the confirmation too")
    hands = run.add_mutually_exclusive_group().add_argument
    hands("--cameras", action="store_true", help="show real hands to the simulated arm")
    hands("--nobody-will-reach-in", action="store_true", help="move a real arm with no tracking")
    add(
        "--workspace",
        type=number(float, -10, 10),
        nargs=6,
        metavar=("X0", "Y0", "Z0", "X1", "Y1", "Z1"),
        help="the box that the arm stays in, in metres (default: -0.5 -0.7 -0.05 1 0.7 1.2)",
    )
    calibration.add_folder_option(add)
    add("--out", type=Path, metavar="DIR", help="a fresh folder for the log (default: in runs/)")
    add("--video", type=Path, metavar="FILE", help="afterwards, write a .gif or .mp4")
    add("--force", action="store_true", help="replace the video")

    add = command("replay", "Draw a logged run, even one that crashed.").add_argument
    add("folder", type=Path, metavar="DIR")
    add("--video", type=Path, metavar="FILE", required=True, help="the .gif or .mp4 to write")
    add("--force", action="store_true", help="replace the video")

    add = command("bench", "Run several simulated layouts through franky.").add_argument
    scenario(add, nargs="?", default="shelf")
    add_seeds(add)
    add("--out", type=Path, metavar="DIR", help="a fresh folder for the logs (default: in runs/)")

    add = command("speed", "Time the loop on the wall clock, against franky-sim.").add_argument
    scenario(add, nargs="?", default="shelf")
    add("--ticks", type=number(int, 1), default=3000, help="to time (default: 3000)")
    add("--videos", nargs=2, type=Path, metavar="FILE", help="run both trackers on these meanwhile")
    calibration.add_folder_option(add)
    return parser
