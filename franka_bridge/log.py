"""A run's folder. Ticks reach the disk as they happen, and everything else is made from them."""

import itertools
import json
import os
import queue
import threading
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from foresight_isaac import __version__
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import claim, read_text
from foresight_isaac.core.results import FORMAT_VERSION, write_json
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.shelf import ObstacleCfg, ShelfScenario
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from franka_bridge.faults import Fault
from franka_bridge.loop import Row

SETUP, TICKS = "run.json", "ticks.jsonl"
_SYNC_S = 0.25
_POINTS = ("start", "target", "place")


def choose_folder(wanted: Path | None, parent: Path, name: str) -> Path:
    """`wanted` if it is new or empty; by default, an unused name under `parent`."""
    if wanted is None:
        stem = f"{datetime.now():%Y%m%d-%H%M%S}-{name}"
        names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        wanted = next(parent / name for name in names if not (parent / name).exists())
    if wanted.is_dir() and any(wanted.iterdir()):
        raise InputError(f"{wanted}: is not empty; each run needs a fresh folder")
    claim(wanted / TICKS, replace=False)
    return wanted


class Journal:
    """Appends ticks from a thread of its own, so that a slow disk cannot delay the loop."""

    def __init__(self, folder: Path, layout: ShelfLayout, setup: dict[str, Any]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = (folder / TICKS).open("xb", buffering=0)
        scene = {
            "scenario": asdict(layout.scenario),
            "solids": [asdict(solid) for solid in layout.solids],
            "supports": list(layout.supports),
            **{name: getattr(layout, name).tolist() for name in _POINTS},
        }
        versions = {"format_version": FORMAT_VERSION, "foresight": __version__}
        write_json(folder / SETUP, versions | setup | {"layout": scene})
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._closing, self._error = threading.Event(), ""
        self._thread = threading.Thread(target=self._work, name="journal", daemon=True)
        self._thread.start()

    def add(self, row: Row) -> None:
        """Queue a tick. Raises `Fault` once the disk has refused any."""
        if self._error:
            raise Fault("log", f"the log cannot be written: {self._error}")
        self._lines.put(json.dumps(row, default=lambda value: value.tolist()) + "\n")

    def close(self) -> None:
        """Write what remains."""
        self._closing.set()
        self._thread.join()
        self._file.close()

    def _work(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(_SYNC_S)
            batch = "".join(self._lines.get() for _ in range(self._lines.qsize())).encode()
            try:
                while batch:
                    batch = batch[self._file.write(batch) :]
                os.fsync(self._file.fileno())
            except OSError as error:
                self._error = error.strerror or str(error)
                return


def read_log(folder: Path) -> tuple[dict[str, Any], ShelfLayout, list[Row]]:
    """The set-up, the scene and the ticks. A last line that a crash cut short is left out."""
    text, lines = read_text(folder / SETUP, 50), read_text(folder / TICKS, 4000).split("\n")[:-1]
    try:
        setup = json.loads(text)
        if setup["format_version"] > FORMAT_VERSION:
            raise ValueError("written by a newer Foresight")
        scene = setup["layout"]
        layout = ShelfLayout(
            scenario=ShelfScenario.from_table(scene["scenario"]),
            solids=tuple(
                (ObstacleCfg if "scatter" in solid else Solid).from_table(solid)
                for solid in scene["solids"]
            ),
            supports=tuple(scene["supports"]),
            start=np.array(scene["start"]),
            target=np.array(scene["target"]),
            place=np.array(scene["place"]),
        )
        return setup, layout, [json.loads(line) for line in lines]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder}: not a run that can be read ({error})") from None
