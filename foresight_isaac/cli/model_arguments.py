"""Arguments of the commands that train, score or time models. This imports nothing heavy."""

from collections.abc import Callable
from pathlib import Path

from foresight_isaac.cli.plumbing import Add, add_output, add_recording, number

MODELS = ("linres", "residual", "scope-people", "scope-maze", "scope-arm", "scope-hand")


def add_model_commands(command: Callable[[str, str, str], Add]) -> None:
    """`command(name, module, summary)` makes a subcommand that already takes `--json`."""
    add = command("train", "train", "Train a model.")
    add("model", choices=MODELS)
    summary = "recordings to learn from too: files or folders"
    add("--data", type=Path, nargs="+", action="extend", default=[], metavar="PATH", help=summary)
    add("--only-data", action="store_true", help="scope-people: leave out the simulated crowds")
    add_recording(add)
    add("--seed", type=number(int, 0, 2**32), default=0)
    add("--scale", type=number(float, 1e-4, 100), default=1.0, help="multiplies data and steps")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    _add_settings(add, "a SCOPE model's size or recipe, such as width=512")
    add("--backbone", type=Path, metavar="FILE", help="keep this SCOPE model, with a new head")
    add_output(add, "FILE", "the .safetensors file to write", required=True)

    add = command("calibrate", "calibrate", "Fit the width of SCOPE's tubes to recorded people.")
    _add_recordings(add)
    add_output(add, "FILE", "the .safetensors file to write", required=True)

    add = command("evaluate", "evaluate", "Score a forecaster on recorded people.")
    add("forecaster", help="scope, linres, kalman, constant-velocity, ..., or module:name")
    _add_recordings(add)
    add("--horizon", type=int, metavar="STEPS", help="default: 12, or 8 for a response model")
    add("--dt", type=float, metavar="SECONDS", help="default: 0.4, or 0.25 for a response model")
    add("--stride", type=int, metavar="STEPS", help="from one scored moment to the next")
    add("--robot-speed", type=float, metavar="M/S", help="only while the robot moves this fast")
    _add_settings(add, "an option of the forecaster, such as modes=3")
    add("--plot", type=Path, metavar="FILE", help="draw the calibration curve")
    add("--force", action="store_true", help="replace the plot if it exists")

    add = command("speed", "speed", "Time the controllers and forecasts on this computer.")
    add("cases", nargs="*", metavar="case", help="only those whose names contain one of these")
    add("--threads", type=number(int, 1, 257), default=1, help="for the MPPI rollouts")


def _add_recordings(add: Add) -> None:
    add("recordings", type=Path, nargs="+", metavar="recording", help="files or folders")
    add("--weights", type=Path, metavar="FILE", help="in place of the shipped ones")
    add_recording(add)


def _add_settings(add: Add, summary: str) -> None:
    add("--set", action="append", default=[], metavar="KEY=VALUE", help=summary)
