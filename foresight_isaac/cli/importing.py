"""`foresight import`."""

import argparse
import os
from pathlib import Path

import tomli_w

from foresight_isaac.cli.output import report
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import atomic, claim
from foresight_isaac.recordings.table import read_recording
from foresight_isaac.scenario.from_recording import replay_table


def main(args: argparse.Namespace) -> int:
    """Write a scenario that refers to the recording where it lies."""
    recording, out = read_recording(args.file, args.fps, args.unit), args.out
    if out.resolve() == args.file.resolve():
        raise InputError(f"{out}: is the recording itself; name a .toml file")
    location = Path(os.path.relpath(args.file.resolve(), out.resolve().parent)).as_posix()
    keys = replay_table(recording, args.file.name, location)
    content = tomli_w.dumps(keys).encode()
    claim(out, replace=args.force or (out.is_file() and out.read_bytes() == content))
    with atomic(out) as partial:
        partial.write_bytes(content)
    summary = {"people": len(recording.tracks), "duration_s": recording.duration}
    settings = {"fps": recording.fps, "unit": recording.unit}
    report({"scenario": str(out)} | summary | settings | keys["robot"], as_json=args.json)
    return 0
