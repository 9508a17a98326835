"""Each format's rows, and what the file itself says about their rate and unit."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.recordings.columns import TICKS_PER_SECOND, Columns, find_columns, is_header
from foresight_isaac.recordings.sheet import Sheet, number

COLUMNS_HINT = "name the columns in order, as in --columns frame,id,x,y (- skips one)"
_FRAME_RATE = re.compile(r"(?:frame[ _]?rate|fps)\W{0,4}(\d+(?:[.,]\d+)?)", re.IGNORECASE)
_UNIX_SECONDS = (3e8, 5e9)  # 1979 to 2128.
_FIRST_NAME, _ROBOT = 2.0**52, -(2.0**52)  # Ids that are text are numbered clear of the others.


@dataclass(frozen=True)
class Rows:
    """Samples in the file's own units and order.

    Attributes:
        people: [rows, 4] of id, time, x and y.
        robot: The same, with one id.
        fps: The time column's advance per second, if the file says.
        sample_rate: Samples per second, if the file says that instead.
        unit: Of the positions, if the file says.
    """

    people: Array
    robot: Array = field(default_factory=lambda: np.empty((0, 4)))
    fps: float | None = None
    sample_rate: float | None = None
    unit: str | None = None


def trajnet_rows(path: Path, text: str) -> Rows:
    """TrajNet++: a JSON object per line, each a scene or one sample. Predictions are left out."""
    people, rate = [], None
    for line_number, line in enumerate(text.lower().splitlines(), 1):
        try:
            entry = json.loads(line) if line.strip() else {"scene": {}}
            if "track" not in entry:
                rate = float(entry["scene"].get("fps") or 0) or rate
            elif entry["track"].get("prediction_number") is None:
                people.append([float(entry["track"][key]) for key in "pfxy"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise InputError(
                f"{path}: line {line_number}: expected one TrajNet++ object on each line, a scene "
                f"or a track with the numbers f, p, x and y; got {line.strip()[:60]!r}"
            ) from None
    if not people or not np.isfinite(people).all():
        raise InputError(f"{path}: needs TrajNet++ track lines, all with finite numbers")
    return Rows(np.array(people), sample_rate=rate, unit="m")


def table_rows(path: Path, text: str, names: str | None, *, prefer_frames: bool) -> Rows:
    """A table whose columns `names` lists, or its header, or else one in a well-known order."""
    sheet = Sheet(path, text)
    header = names.split(",") if names else _header(sheet)
    try:
        columns = find_columns(header, prefer_frames=prefer_frames)
        if len(header) > sheet.width:
            raise ValueError(f"{len(header)} columns are named, but the rows have {sheet.width}")
    except ValueError as error:
        shown = ", ".join(header)[:120]
        raise InputError(f"{path}: {error} (of {shown}); {COLUMNS_HINT}") from None
    people, robot = _samples(sheet, columns)
    return Rows(people, robot, _stated_fps(sheet, columns, people[:, 1]), unit=columns.unit)


def _header(sheet: Sheet) -> list[str]:
    widths = {sheet.width, sheet.filled[-1] + 1}
    for cells in sheet.headings():
        if any(is_header(cells, width) for width in widths):
            return cells
    names = dict(zip(sheet.filled, _conventional_order(sheet), strict=False))
    return [names.get(column, "-") for column in range(sheet.width)]


def _conventional_order(sheet: Sheet) -> list[str]:
    """ETH/UCY, PeTrack or obsmat, as long as the numbers bear it out."""
    width = len(sheet.filled)
    if width in (4, 5, 8):
        parsers: list[Callable[[str], float]] = [_Ids(), _Ids(), *[number] * (width - 2)]
        values = sheet.read(list(zip(sheet.filled, parsers, strict=True)))[0]
        positions = ["x", "-", "y"] if width == 8 else ["x", "y"]
        points = values[:, [2, 1 + len(positions)]]
        # People move less from frame to frame than they stand apart.
        by_second, by_first = (
            _typical_step(values[:, n], values[:, 1 - n], points) for n in (1, 0)
        )
        flat = width == 4 or (
            not values[:, 3].any() if width == 8 else values[:, 4].std() <= points.std(0).min() / 2
        )
        if flat and (by_second <= by_first or np.isinf(by_second)):
            return ["frame", "id", *positions]
        if flat and 2 * by_first < by_second:
            return ["id", "frame", *positions]
    raise InputError(f"{sheet.path}: no header says what its {width} columns hold; {COLUMNS_HINT}")


def _typical_step(ids: Array, times: Array, points: Array) -> float:
    order = np.lexsort((times, ids))
    steps = lengths(np.diff(points[order], axis=0))[np.diff(ids[order]) == 0]
    steps = steps[np.isfinite(steps)]
    return float(np.median(steps)) if len(steps) else np.inf


class _Ids:
    """Numbers the ids that are text. The rows of `robot` are the robot's."""

    def __init__(self) -> None:
        self._numbers = {"robot": _ROBOT}

    def __call__(self, cell: str) -> float:
        return self._numbers.setdefault(cell.lower(), _FIRST_NAME + len(self._numbers))


def _seconds(cell: str) -> float:
    """Unix time of an ISO 8601 date and time. A time of day is taken to be on some fixed day."""
    try:
        moment = datetime.fromisoformat(f"2000-01-01T{cell}" if cell[2:3] == ":" else cell.upper())
    except ValueError:
        raise ValueError(f"{cell[:30]!r} is neither a number nor an ISO 8601 time") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _samples(sheet: Sheet, columns: Columns) -> tuple[Array, Array]:
    """The people's and the robot's rows of id, time, x and y. A blank position is a miss."""
    count = len(columns.people)
    numeric = [*(column for pair in columns.people for column in pair), *columns.robot]
    person = [] if columns.person is None else [(columns.person, _Ids())]
    values, lines = sheet.read([(columns.time, _seconds), *((n, number) for n in numeric), *person])
    times, points = values[:, 0], values[:, 1 : 1 + 2 * count].reshape(-1, count, 2)
    ids = values[:, -1:] if person else np.broadcast_to(np.arange(count), points.shape[:2])
    missed = np.isnan(points).all(-1)
    people = np.dstack([ids, np.broadcast_to(times[:, None], ids.shape), points])
    sound = np.isfinite(people[..., :2]).all(-1) & (missed | (np.abs(points) < 1e12).all(-1))
    if not sound.all():
        raise sheet.refusal(
            lines[np.nonzero(~sound)[0][0]], "time, id, x and y must be finite numbers"
        )
    people = people[~missed]
    robot = people[people[:, 0] == _ROBOT]
    if columns.robot:
        place, flag = np.split(values[:, 1 + 2 * count : 1 + len(numeric)], [2], axis=1)
        there = np.isfinite(place).all(1) & (flag != 0).all(1)
        robot = np.column_stack([np.zeros(len(times)), times, place])[there]
    return people[people[:, 0] != _ROBOT], robot


def _stated_fps(sheet: Sheet, columns: Columns, times: Array) -> float | None:
    if not len(times):
        return None
    for ticks in TICKS_PER_SECOND.values():
        if _UNIX_SECONDS[0] < times.min() / ticks < _UNIX_SECONDS[1]:
            return ticks
    if columns.ticks:
        return columns.ticks
    if columns.is_clock and (times % 1).any():
        return 1.0
    stated = _FRAME_RATE.search("\n".join(sheet.preamble))
    return float(stated[1].replace(",", ".")) if stated and not columns.is_clock else None
