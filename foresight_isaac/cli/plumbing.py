"""What `foresight` and `franka-bridge` share: argument types, errors and exit statuses."""

import argparse
import math
import os
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from foresight_isaac.cli.output import note
from foresight_isaac.core.errors import InputError

FAILED, BAD_INPUT, FAULT, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 130, 141

Add = Callable[..., Any]
"""A command's `add_argument`."""


def exit_status(outcome: str) -> int:
    """For an episode's outcome."""
    return {"success": 0, "error": FAULT, "fault": FAULT}.get(outcome, FAILED)


def reporting(program: str, work: Callable[[], int]) -> int:
    """Do the work, and turn whatever it raises into a message and an exit status."""
    try:
        status = work()
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (InputError, OSError) as error:
        message = f"{program}: " + " ".join(str(error).splitlines())
        status = BAD_INPUT if isinstance(error, InputError) else FAULT
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        message, status = traceback.format_exc(), FAULT
    with suppress(OSError):  # The terminal may have hung up.
        note(message)
    return status


class Parser(argparse.ArgumentParser):
    """Complains in one line."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """An argument type for numbers from `low` up to, but not including, `high`."""

    def value(text: str) -> Any:
        if not low <= kind(text) < high:
            raise argparse.ArgumentTypeError(f"must be at least {low:g} and below {high:g}")
        return kind(text)

    value.__name__ = "number"
    return value


def add_output(add: Add, metavar: str, summary: str, *, required: bool) -> None:
    """Give a command `--out` and `--force`."""
    add("--out", type=Path, metavar=metavar, required=required, help=summary)
    add("--force", action="store_true", help="replace earlier output")


def add_recording(add: Add) -> None:
    """Give a command the options that say how to read a recording."""
    rate = "the time column's advance per second (default: from the file; ETH/UCY: 25)"
    add("--fps", type=number(float, 1e-3, 1e9), help=rate)
    add("--unit", choices=["m", "cm", "mm"], help="of the positions (default: from the file, or m)")
    add("--columns", metavar="NAMES", help="in order, such as id,frame,x,y (- skips one)")


def add_seeds(add: Add) -> None:
    """Give a command the `--seeds A:B` option."""
    summary = "A up to B-1, or with A:B:STEP only some (default: 0:10)"
    add("--seeds", type=_seed_range, default=range(10), metavar="A:B", help=summary)


def _seed_range(text: str) -> range:
    if re.fullmatch(r"\d+:\d+(:[1-9]\d*)?", text):
        seeds = range(*map(int, text.split(":")))
        if seeds and seeds.stop <= 2**32:
            return seeds
    raise argparse.ArgumentTypeError(f"expected A:B with A below B, such as 0:10, got {text!r}")
