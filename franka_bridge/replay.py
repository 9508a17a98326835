"""A logged run as a video, even one that crashed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from foresight_isaac.bench.video import write_video
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import Command
from foresight_isaac.core.results import load_run
from foresight_isaac.sim.headless import Run
from franka_bridge.log import read_log
from franka_bridge.session import Ending
from franka_bridge.summary import to_result, to_trace


def write_replay(folder: Path, video: Path) -> float:
    """Draw from the first motion on, and return the seconds drawn."""
    setup, layout, rows = read_log(folder)
    first = next((index for index, row in enumerate(rows) if row["driving"]), None)
    if first is None:
        raise InputError(f"{folder}: the arm never moved in this run")
    rows, ending, contacts = rows[first:], Ending("error"), []
    counted = None
    if (folder / "result.json").exists():
        saved = load_run(folder)[0]
        ending, contacts = Ending(saved["outcome"]), saved["contact_log"]
        counted = saved["contacts"]
    trace, began = to_trace(rows), rows[0]["t"]
    trace["t"] -= began
    contacts = [contact | {"time_s": contact["time_s"] - began} for contact in contacts]
    commands, note = [], ""
    for row, sent in zip(rows[:-1], trace["command"], strict=False):
        note = f"fault: {row['fault']}" if "fault" in row else row.get("note", note)
        plan = np.array(row["plan"]) if "plan" in row else None
        commands.append(Command(velocity=sent, plan=plan, note=note))
    result = to_result(setup, rows, ending, {"contact_log": contacts})
    write_video(video, Run(replace(result, contacts=counted), trace, layout), commands)
    return float(trace["t"][-1])
