"""Recordings of hands: CSV files with a row for each frame, and x, y and z for each hand."""

import csv
import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import read_text
from foresight_isaac.recordings.columns import METRES_PER_UNIT

DEFAULT_FPS = 30.0
_LEAST_S, _MOST_S, _TOP_TYPICAL_SPEED = 3.0, 36_000, 3.0


class HandTrack(NamedTuple):
    """Rising `times` [S] in seconds from zero, and `palms` [S, 3] in metres."""

    times: Array
    palms: Array


def read_trials(
    paths: Iterable[Path], fps: float | None = None, unit: str | None = None
) -> dict[Path, list[HandTrack]]:
    """The hands of each file, and of each .csv file in a folder, in order of name."""
    files = []
    for path in paths:
        files += (found := sorted(path.glob("*.csv")) if path.is_dir() else [path])
        if not found:
            raise InputError(f"{path}: holds no .csv files")
    return {file: _read(file, fps or DEFAULT_FPS, METRES_PER_UNIT[unit or "m"]) for file in files}


def _read(path: Path, fps: float, scale: float) -> list[HandTrack]:
    """A column named t or time overrides `fps`. A hand is absent where a cell is empty or NaN."""
    text = read_text(path, max_megabytes=200).lstrip("\r\n")
    separator = max(",;\t", key=text.partition("\n")[0].count)
    # Between other separators, a comma is a decimal mark.
    lines = io.StringIO(text if separator == "," else text.replace(",", "."))
    reader = csv.reader(lines, delimiter=separator)
    try:
        names = [name.strip().lower() for name in next(reader, [])]
        stems = [n[:-1] for n in names if n[-1:] == "x" and {n[:-1] + k for k in "yz"} <= {*names}]
        if not stems:
            raise ValueError("expected a header with columns such as x,y,z or lx,ly,lz,rx,ry,rz")
        clock = [name for name in names if name in ("t", "time")][:1]
        columns = [names.index(name) for name in [s + k for s in stems for k in "xyz"] + clock]
        table = np.array([_numbers(row, columns) for row in reader if row]).reshape(
            -1, len(columns)
        )
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: line {reader.line_num}: {error}") from None
    times = table[:, -1] if clock else np.arange(len(table)) / fps
    if not (np.diff(times) > 0).all():
        raise InputError(f"{path}: {clock[0]} must rise from row to row")
    tracks = []
    for palms in np.hsplit(scale * table[:, : 3 * len(stems)], len(stems)):
        seen = np.isfinite(palms).all(1)
        if seen.any() and np.ptp(times[seen]) >= _LEAST_S:
            tracks.append(_checked(path, HandTrack(times[seen] - times[seen][0], palms[seen])))
    if not tracks:
        raise InputError(f"{path}: no hand is seen for {_LEAST_S:g} s")
    return tracks


def _numbers(row: list[str], columns: list[int]) -> list[float]:
    if len(row) <= max(columns):
        raise ValueError("has fewer cells than the header")
    return [float(row[column].strip() or math.nan) for column in columns]


def _checked(path: Path, track: HandTrack) -> HandTrack:
    if track.times[-1] > _MOST_S or np.median(np.diff(track.times)) > 0.25:
        raise InputError(f"{path}: expected at least 4 frames a second, for at most 10 hours")
    speed = np.quantile(lengths(np.diff(track.palms, axis=0)) / np.diff(track.times), 0.8)
    if speed > _TOP_TYPICAL_SPEED:
        raise InputError(f"{path}: a hand often moves at {speed:.3g} m/s; check --unit and --fps")
    return track
