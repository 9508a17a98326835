"""`foresight train`."""

import argparse
import importlib
import shlex
import time
from pathlib import Path

import torch

from foresight_isaac.cli.output import report
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import claim
from foresight_isaac.recordings.table import read_recording
from foresight_isaac.training.job import TRAINERS, Job


def main(args: argparse.Namespace) -> int:
    """Train one model and store it with its scores and the command that made it."""
    claim(args.out, replace=args.force)
    if args.data and args.model != "scope-people":
        raise InputError(f"--data: only scope-people learns from recordings, not {args.model}")
    if args.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device: PyTorch finds no CUDA device; valid choices here: cpu")
    recordings = [read_recording(path, args.fps, args.unit) for path in args.data]
    job = Job(seed=args.seed, scale=args.scale, device=args.device, recordings=recordings)
    torch.manual_seed(job.seed)
    began = time.perf_counter()
    network, scores = importlib.import_module(TRAINERS[args.model]).train(job)
    minutes = round((time.perf_counter() - began) / 60, 1)
    provenance = {
        "command": _command(args),
        "threads": torch.get_num_threads(),
        "held_out": scores,
    }
    network.save(args.out, args.model, provenance)
    report({"weights": str(args.out), "minutes": minutes} | provenance, as_json=args.json)
    return 0


def _command(args: argparse.Namespace) -> str:
    """The command line, with file names in place of the user's paths."""
    words = ["foresight", "train", args.model]
    options = [("data", Path(path).name) for path in args.data]
    options += [(name, getattr(args, name)) for name in ("fps", "unit", "seed", "scale", "device")]
    for name, value in [*options, ("out", args.out.name)]:
        words += [] if value is None else [f"--{name}", str(value)]
    return shlex.join(words)
