"""Recordings of people, from any supported file or a folder of them."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import read_text
from foresight_isaac.recordings.columns import METRES_PER_UNIT
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.recordings.rows import COLUMNS_HINT, Rows, table_rows, trajnet_rows

MAX_MEGABYTES = 500
_SUFFIXES = (".txt", ".csv", ".tsv", ".dat", ".ndjson")
_NOT_DATA = re.compile(r"\.|readme|licen[cs]e", re.IGNORECASE)
_WALKING_SPEEDS, _CREEPING = (0.3, 4.0), 0.01
_MAX_GAP_S, _SPEED_WINDOW_S = 2.0, 0.4
_ETH_STRIDE, _ETH_FPS = 10, 25.0


def read_all(
    paths: Iterable[Path], fps: float | None, unit: str | None, columns: str | None
) -> list[Recording]:
    """Files and folders. One that is named twice counts once."""
    unique = dict.fromkeys(paths)
    return [one for path in unique for one in read_recordings(path, fps, unit, columns)]


def read_recordings(
    path: Path, fps: float | None = None, unit: str | None = None, columns: str | None = None
) -> list[Recording]:
    """One file, or every recording in a folder and those below it, in order of name."""
    if not path.is_dir():
        return [read_recording(path, fps, unit, columns)]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in _SUFFIXES and not _NOT_DATA.match(file.name)
    ]
    if not files:
        raise InputError(f"{path}: holds no recordings ({', '.join(_SUFFIXES)})")
    return [read_recording(file, fps, unit, columns) for file in files]


def read_recording(
    path: Path, fps: float | None = None, unit: str | None = None, columns: str | None = None
) -> Recording:
    """Read one file. The options are needed only where it does not speak for itself.

    Args:
        path: A table of time, id, x and y, or a TrajNet++ file.
        fps: How far the time column advances in a second.
        unit: Of the positions: m, cm or mm.
        columns: The table's columns in order, such as "id,frame,x,y", in place of its header.
    """
    text = read_text(path, MAX_MEGABYTES)
    if path.suffix.lower().endswith("json") or re.match(r"\s*\{", text):
        rows = trajnet_rows(path, text)
    else:
        rows = table_rows(path, text, columns, prefer_frames=fps is not None)
    people = _in_order(path, rows.people)
    stride = float(np.median(np.diff(people[:, 1])[np.diff(people[:, 0]) == 0]))
    stated = rows.fps or (rows.sample_rate and rows.sample_rate * stride)
    fps, unit = _rate(path, fps, stated, stride), unit or rows.unit or "m"

    def tracks(samples: Array) -> list[Array]:
        times = (samples[:, 1] - people[:, 1].min()) / fps
        gaps = np.diff(samples[:, 1]) > max(_MAX_GAP_S * fps, stride)
        ends = np.flatnonzero(gaps | (np.diff(samples[:, 0]) != 0)) + 1
        pieces = np.split(np.column_stack([times, samples[:, 2:] * METRES_PER_UNIT[unit]]), ends)
        return [piece for piece in pieces if len(piece) > 1]

    recording = Recording(
        tracks(people),
        fps,
        unit,
        robot=tracks(_robot_samples(rows)),
        scene=_scene(path),
    )
    # Where the file itself gives a plausible rate and the unit, slow people are no sign of error.
    believed = fps == stated and stride / fps <= _MAX_GAP_S and unit == (rows.unit or "m")
    _check_speeds(path, recording, stride, believed=believed)
    return recording


def _scene(path: Path) -> str:
    """NavWareSet numbers its scenes, and ETH/UCY's two students files count as one."""
    if numbered := re.search(r"scene[-_ ]?0*(\d+)", path.stem, re.IGNORECASE):
        return f"scene{numbered[1]}"
    if re.fullmatch(r"students00[13]", path.stem):
        return "univ"
    return f"{path.absolute().parent.name}/{path.stem}"


def _in_order(path: Path, rows: Array) -> Array:
    """Rows of id, time, x and y, sorted and without repeats."""
    rows = rows[np.lexsort(rows.T[::-1])]
    rows = rows[np.diff(rows, axis=0, prepend=np.nan).any(1)]
    same = np.diff(rows[:, :2], axis=0) == 0
    if not same[:, 0].any():
        raise InputError(f"{path}: nobody appears twice; {COLUMNS_HINT}")
    if (clash := same.all(1)).any():
        _, time, x, y = rows[clash.argmax()]
        raise InputError(
            f"{path}: the person at ({x:g}, {y:g}) is in two places at time {time:.15g}; "
            f"give each person their own id, or {COLUMNS_HINT}"
        )
    return rows


def _robot_samples(rows: Rows) -> Array:
    """One per moment, although each person's row may repeat it."""
    robot = rows.robot[np.lexsort(rows.robot.T[::-1])]
    return robot[np.unique(robot[:, 1], return_index=True)[1]]


def _rate(path: Path, given: float | None, stated: float | None, stride: float) -> float:
    if stated and given is None:
        return stated
    if stated and given and stride != 1 and math.isclose(given, stated / stride, rel_tol=0.05):
        return stated  # The user gave the rate of the samples, which agrees.
    if given is None and stride != _ETH_STRIDE:
        raise InputError(
            f"{path}: time advances by {stride:g} per sample, in an unknown unit; give --fps, its "
            "advance per second: the frame rate, or 1 for seconds and 1000 for milliseconds"
        )
    return given or _ETH_FPS


def _check_speeds(path: Path, recording: Recording, stride: float, *, believed: bool) -> None:
    """Refuse speeds that are not human, measured over long enough for noise not to count."""
    lag = max(round(_SPEED_WINDOW_S * recording.fps / stride), 1)
    lags = [min(lag, len(track) - 1) for track in recording.tracks]
    steps = np.concatenate([t[n:] - t[:-n] for t, n in zip(recording.tracks, lags, strict=True)])
    brisk = np.quantile(lengths(steps[:, 1:]) / steps[:, 0], 0.9)
    slowest, fastest = _WALKING_SPEEDS
    if (_CREEPING * (recording.unit != "m") if believed else slowest) <= brisk <= fastest:
        return
    speeds = {
        unit: brisk * metres / METRES_PER_UNIT[recording.unit]
        for unit, metres in METRES_PER_UNIT.items()
    }
    fitting = [f"--unit {u} gives {s:.2g} m/s" for u, s in speeds.items() if slowest < s < fastest]
    raise InputError(
        f"{path}: with fps {recording.fps:g} and unit {recording.unit}, brisk walkers move at "
        f"{brisk:.3g} m/s; give the right --fps and --unit ({', '.join(fitting) or 'm, cm, mm'}), "
        f"or {COLUMNS_HINT}"
    )
