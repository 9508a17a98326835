"""Trajectories stored as rows of frame, person, x and y, as the ETH and UCY sets are."""

import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import read_text

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_X, _Y = (rf"(.*[\W_]|pos|position)?{axis}([\W_].*|pos|position)?" for axis in "xy")
_COLUMN_NAMES = (r".*(frame|time).*|[ft]", r".*(id|ped|person|agent|track).*|p", _X, _Y)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # But not a spreadsheet's error value.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_WALKING_SPEEDS = (0.3, 4.0)
_MAX_GAP_S = 2.0


@dataclass(frozen=True)
class Recording:
    """People's tracks, each [samples, 3] of seconds from the start and x, y in metres."""

    tracks: list[Array]
    fps: float
    unit: str

    @property
    def duration(self) -> float:
        """Seconds until the last sample."""
        return max(float(track[-1, 0]) for track in self.tracks)


def read_recording(path: Path, fps: float | None = None, unit: str | None = None) -> Recording:
    """Read a table whose frame numbers advance `fps` per second, with positions in `unit`.

    Without them, only the ETH/UCY convention is accepted: ten frames per 0.4 s, and metres.
    """
    rows = np.unique(_read_rows(path)[:, [1, 0, 2, 3]], axis=0)
    same_person = rows[1:, 0] == rows[:-1, 0]
    strides = np.diff(rows[:, 1])
    if not same_person.any():
        raise InputError(f"{path}: nobody appears twice; the columns must be frame, id, x, y")
    if (clash := same_person & (strides == 0)).any():
        person, frame = rows[clash.argmax(), :2]
        raise InputError(f"{path}: person {person:g} is in two places in frame {frame:g}")
    stride = float(np.median(strides[same_person]))
    if fps is None and stride != 10:
        raise InputError(
            f"{path}: frames advance by {stride:g}, not ETH/UCY's 10, so the rate is unknown; "
            "check that the columns are frame, id, x, y and give fps (frame numbers per second)"
        )
    fps, unit = fps or 25.0, unit or "m"
    samples = np.column_stack(
        [(rows[:, 1] - rows[:, 1].min()) / fps, rows[:, 2:] * METRES_PER_UNIT[unit]]
    )
    continues = same_person & (strides <= max(_MAX_GAP_S * fps, stride))
    steps = np.diff(samples, axis=0)[continues]
    brisk = np.quantile(lengths(steps[:, 1:]) / steps[:, 0], 0.9)
    if not _WALKING_SPEEDS[0] <= brisk <= _WALKING_SPEEDS[1]:
        raise InputError(
            f"{path}: with fps {fps:g} and unit {unit}, brisk walkers move at {brisk:.3g} m/s; "
            "give the right fps and unit (m, cm, mm), and check the columns: frame, id, x, y"
        )
    tracks = np.split(samples, np.flatnonzero(~continues) + 1)
    return Recording([track for track in tracks if len(track) > 1], fps, unit)


def _read_rows(path: Path) -> Array:
    """[rows, 4], skipping comments, blank rows and any titles above the data."""
    rows: list[list[float]] = []
    header: list[str] = []
    content = unicodedata.normalize("NFKC", read_text(path, max_megabytes=200)).replace("−", "-")
    for number, line in enumerate(content.splitlines(), 1):
        text, comment = [*_COMMENT.split(line, maxsplit=1), ""][:2]
        cells = _cells(text)
        values = [float(cell) for cell in cells if _NUMBER.fullmatch(cell)]
        if len(values) == len(cells) == 4 and math.isfinite(sum(values)):
            rows.append(values)
        elif len(values) >= 3 or (rows and cells):
            raise InputError(
                f"{path}: line {number}: expected four finite numbers (frame, id, x, y), "
                f"got {line.strip()[:60]!r}"
            )
        elif not rows:
            names = [name.lower() for name in cells or _cells(comment)]
            if len(names) == 4 and any(re.fullmatch(_X, name) for name in names):
                header = names
    if not rows:
        raise InputError(f"{path}: no rows of frame, id, x, y")
    return np.array(rows)[:, _column_order(path, header)]


def _cells(line: str) -> list[str]:
    """Split on the strongest separator present; any commas left are decimal commas."""
    line = line.replace('"', "").strip(" \t,;|")
    if re.search(r"[;|\t]", line):
        cells = re.split(r"[;|\t]", line)
    elif len(line.split()) >= 3 and ", " not in line:
        cells = line.split()
    else:
        cells = line.split(",")
    return [cell.strip().replace(",", ".") for cell in cells if cell.strip()]


def _column_order(path: Path, header: list[str]) -> list[int]:
    """Where frame, id, x and y are, going by the header if it names any of them."""
    left = dict(enumerate(header))
    order = []
    for pattern in _COLUMN_NAMES:
        matches = [column for column, name in left.items() if re.fullmatch(pattern, name)]
        order += matches[:1]
        left = {column: name for column, name in left.items() if column not in order}
    if len(order) == 4:
        return order
    if header:
        raise InputError(f"{path}: name the columns frame, id, x, y, not {', '.join(header)}")
    return [0, 1, 2, 3]
