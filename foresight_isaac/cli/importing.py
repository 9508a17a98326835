"""`foresight import`."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import tomli_w

from foresight_isaac.cli.output import report
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import atomic, claim
from foresight_isaac.recordings.occupancy import read_walls
from foresight_isaac.recordings.table import read_recording
from foresight_isaac.scenario.from_recording import replay_table

_MOVEIT_SUFFIXES = {".yaml", ".yml", ".tar", ".tgz"}


def main(args: argparse.Namespace) -> int:
    """Write a scenario that refers to the recording where it lies."""
    if args.request is not None or _is_moveit(args.file):
        for option in ("fps", "unit", "columns", "walls"):
            if getattr(args, option) is not None:
                raise InputError(f"--{option}: is for recordings of people, not MoveIt files")
        from foresight_isaac.cli import importing_moveit

        return importing_moveit.main(args)
    if args.file.is_dir():
        raise InputError(f"{args.file}: is a folder, and a scenario replays one file; name it")
    if "occupancy" in args.file.name and args.file.suffix == ".json":
        raise InputError(f"{args.file}: holds no people; give it as --walls beside a recording")
    if args.out.resolve() in {path.resolve() for path in (args.file, args.walls) if path}:
        raise InputError(f"{args.out}: is the file to import; name a .toml file")
    options = {"fps": args.fps, "unit": args.unit, "columns": args.columns}
    recording, out = read_recording(args.file, **options), args.out
    if args.walls:
        walls = read_walls(args.walls, np.concatenate(recording.tracks)[:, 1:])
        recording = replace(recording, walls=walls)
    location = Path(os.path.relpath(args.file.resolve(), out.resolve().parent)).as_posix()
    given = {key: value for key, value in options.items() if value is not None}
    keys = replay_table(recording, args.file.name, {"recording": location} | given)
    content = tomli_w.dumps(keys).encode()
    claim(out, replace=args.force or (out.is_file() and out.read_bytes() == content))
    with atomic(out) as partial:
        partial.write_bytes(content)
    summary = {"people": len(recording.tracks), "duration_s": round(recording.duration, 3)}
    settings = {"fps": recording.fps, "unit": recording.unit, "walls": len(recording.walls)}
    report({"scenario": str(out)} | summary | settings | keys["robot"], as_json=args.json)
    return 0


def _is_moveit(path: Path) -> bool:
    if path.is_dir():
        return any(path.rglob("scene*.yaml"))
    return not _MOVEIT_SUFFIXES.isdisjoint(suffix.lower() for suffix in path.suffixes)
