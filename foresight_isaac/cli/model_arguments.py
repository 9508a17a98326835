"""Arguments of the commands that work on models. Like `main`, this imports nothing heavy."""

from collections.abc import Callable
from pathlib import Path

from foresight_isaac.cli.plumbing import Add, add_output, add_recording, number


def add_model_commands(command: Callable[[str, str, str], Add]) -> None:
    """`command(name, module, summary)` makes a subcommand that already takes `--json`."""
    add = command("train", "train", "Train a model.")
    add("model", choices=["linres", "scope-people", "scope-arm"])
    add("--data", type=Path, action="append", default=[], metavar="PATH", help="add a recording")
    add_recording(add)
    add("--seed", type=number(int, 0, 2**32), default=0)
    add("--scale", type=number(float, 1e-4, 100), default=1.0, help="multiplies data and steps")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add_output(add, "FILE", "the .safetensors file to write", required=True)
