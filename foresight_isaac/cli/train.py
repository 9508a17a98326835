"""`foresight train`."""

import argparse
import hashlib
import importlib
import shlex
import time
from pathlib import Path

import torch

from foresight_isaac import __version__
from foresight_isaac.cli.output import note, report, working
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import claim
from foresight_isaac.core.weights import read_weights, write_weights
from foresight_isaac.recordings.table import read_all
from foresight_isaac.recordings.wrists import read_trials
from foresight_isaac.scenario.loading import parse_overrides
from foresight_isaac.training.checkpoints import resumable
from foresight_isaac.training.job import Job
from foresight_isaac.training.recipe import check_settings

_SCOPES = ("scope-people", "scope-maze", "scope-arm", "scope-hand")
_TAKEN_BY = {
    "data": ("linres", "residual", "scope-people", "scope-hand"),
    "columns": ("linres", "residual", "scope-people"),
    "only_data": ("scope-people",),
    "set": _SCOPES,
    "backbone": _SCOPES,
}


def main(args: argparse.Namespace) -> int:
    """Train one model and store it with its scores and the command that made it."""
    claim(args.out, replace=args.force)
    job, command, began = _job(args), _command(args), time.perf_counter()
    check_settings(job)
    unfinished = args.out.with_name(f"{args.out.name}.unfinished")
    if unfinished.exists():
        note(f"Resuming from {unfinished}.")
    trainer = importlib.import_module(f"foresight_isaac.training.{args.model.replace('-', '_')}")
    torch.manual_seed(job.seed)
    with working(), resumable(unfinished, f"{__version__} {command} {_digest(args.model, job)}"):
        network, scores = trainer.train(job)
        provenance = {"command": command, "threads": torch.get_num_threads(), "held_out": scores}
        write_weights(args.out, args.model, network.cfg, network.tensors, provenance)
    minutes = round((time.perf_counter() - began) / 60, 1)
    report({"weights": str(args.out), "minutes": minutes} | provenance, as_json=args.json)
    return 0


def _job(args: argparse.Namespace) -> Job:
    for option, models in _TAKEN_BY.items():
        if getattr(args, option) and args.model not in models:
            flag = option.replace("_", "-")
            raise InputError(f"--{flag}: is for {', '.join(models)}, not {args.model}")
    if args.only_data and not args.data:
        raise InputError("--only-data: needs --data")
    if args.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device: PyTorch finds no CUDA device; valid choices here: cpu")
    crowds = args.data if args.model != "scope-hand" else ()
    return Job(
        seed=args.seed,
        scale=args.scale,
        device=args.device,
        paths=args.data,
        fps=args.fps,
        unit=args.unit,
        recordings=read_all(crowds, args.fps, args.unit, args.columns),
        simulated=not args.only_data,
        settings=parse_overrides(args.set),
        backbone=args.backbone,
    )


def _command(args: argparse.Namespace) -> str:
    """The command line, with file names in place of the user's paths."""
    words = ["foresight", "train", args.model, *["--only-data"] * args.only_data]
    options = [("data", path) for path in args.data] + [("set", text) for text in args.set]
    names = "fps", "unit", "columns", "seed", "scale", "device", "backbone", "out"
    for name, value in [*options, *((name, getattr(args, name)) for name in names)]:
        shown = value.name if isinstance(value, Path) else str(value)
        words += [] if value is None else [f"--{name}", shown]
    return shlex.join(words)


def _digest(model: str, job: Job) -> str:
    """Of all that a run reads from files. An unusable backbone is refused here, before any work."""
    arrays = [track for one in job.recordings for track in (*one.tracks, *one.robot)]
    if model == "scope-hand":
        trials = read_trials(job.paths, job.fps, job.unit).values()
        arrays += [part for trial in trials for track in trial for part in track]
    if job.backbone:
        tensors = read_weights(model, job.backbone)[1]
        arrays += [tensors[name] for name in sorted(tensors)]
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()
