"""Which column of a table holds what, going by the names."""

import re
from dataclasses import dataclass

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNITS = {
    "m": "m|met(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "mm": "mm|millimet(er|re)s?",
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis(econds?)?",
    "us": "[uμ]s|usecs?|micros(econds?)?",
    "ns": "ns|nsecs?|nanos(econds?)?",
}
_WHO = "(ped|pedestrian|pers|person|agent|track|human|object|participant|subject)"
_PLACE = "(pos|position)"


def _axis(axis: str) -> tuple[str, ...]:
    other = "(?!(.*_)?(robot|v|vel|velocity|speed|a|acc|acceleration|px|pixels?|ft|feet)(_|$))"
    loosely = rf"{other}(.*_|{_PLACE}|p)?{axis}(_.*|{_PLACE})?"
    return axis, rf"{_PLACE}_?{axis}|{axis}_?{_PLACE}", loosely


# Each role's patterns, from the most to the least certain.
_ROLES = {
    "robot_x": (rf"robot_?({_PLACE}_?)?x|x_?robot",),
    "robot_y": (rf"robot_?({_PLACE}_?)?y|y_?robot",),
    "robot_present": ("robot_?presen(ce|t)",),
    "time": ("t|time|time_?stamp|secs?|seconds", ".*(time|stamp).*"),
    "frame": ("f|fr|frame|frame_?(number|no|nr|id|index)", ".*frame.*|step"),
    "x": _axis("x"),
    "y": _axis("y"),
    "id": (rf"{_WHO}_?(id|no|nr|number)", rf"id|p|{_WHO}", rf"column|name|.*id|.*{_WHO}.*"),
}


@dataclass(frozen=True)
class Columns:
    """Indices of a table's columns.

    Attributes:
        time: Holds times if `is_clock`, and otherwise frame numbers.
        people: The x and y columns: one pair, or one for each person of a wide table.
        robot: Its x and y, then the flag that says whether it is there, as far as they exist.
        ticks: The time column's advance per second, if its name says.
        unit: Of the positions, if their names say.
    """

    time: int
    is_clock: bool
    person: int | None
    people: list[tuple[int, int]]
    robot: list[int]
    ticks: float | None
    unit: str | None


def is_header(cells: list[str], width: int) -> bool:
    """Whether these cells name columns, and are not just a title that mentions x and y."""
    names = [_parse(cell)[0] for cell in cells]

    def named(*roles: str) -> bool:
        return any(re.fullmatch(p, name) for role in roles for p in _ROLES[role] for name in names)

    positions = (named("x") and named("y")) or bool(_numbered_pairs(names))
    return (
        (positions or named("id")) and len(cells) == width and (positions or named("frame", "time"))
    )


def find_columns(cells: list[str], *, prefer_frames: bool) -> Columns:
    """Raises ValueError with what is missing or ambiguous."""
    names, units = zip(*map(_parse, cells), strict=True)
    left, found = dict(enumerate(names)), {}
    for role, patterns in _ROLES.items():
        for pattern in patterns:
            matches = [column for column, name in left.items() if re.fullmatch(pattern, name)]
            if len(matches) > 1:
                raise ValueError(f"{' and '.join(names[n] for n in matches)} could each be {role}")
            if matches:
                found[role] = matches[0]
                del left[matches[0]]
                break
        if role == "frame" and (people := _numbered_pairs(names)):
            break
    if not people:
        # A table of time, x and y alone follows one person.
        for role in ("x", "y", "id")[: 3 if any(left.values()) else 2]:
            if role not in found:
                raise ValueError(f"no column is named {role}")
        people = [(found["x"], found["y"])]
    is_clock = "time" in found and not (prefer_frames and "frame" in found)
    time = found.get("time" if is_clock else "frame")
    if time is None:
        raise ValueError("no column is named time or frame")
    robot = [found[role] for role in ("robot_x", "robot_y", "robot_present") if role in found]
    has_robot = "robot_x" in found and "robot_y" in found
    stated = {units[column] for pair in people for column in pair} & set(METRES_PER_UNIT)
    if len(stated) > 1:
        raise ValueError("x and y are in different units")
    return Columns(
        time=time,
        is_clock=is_clock,
        person=found.get("id"),
        people=people,
        robot=robot if has_robot else [],
        ticks=TICKS_PER_SECOND.get(units[time]),
        unit=next(iter(stated), None),
    )


def _parse(cell: str) -> tuple[str, str]:
    """The name in lower case with underscores, and any unit that ends it: 'X pos [cm]'."""
    name = re.sub(r"[\W_]+", "_", cell.lower()).strip("_")
    for unit, spellings in _UNITS.items():
        if match := re.fullmatch(rf"(.+?)(_in)?_({spellings})", name):
            return match[1], unit
    return name, ""


def _numbered_pairs(names: list[str] | tuple[str, ...]) -> list[tuple[int, int]]:
    """The columns x1, y1, x2, y2 and so on, unless plain x is there too."""
    index = {name: column for column, name in enumerate(names)}
    numbered = [name for name in names if re.fullmatch(r"x_?\d+", name) and "x" not in index]
    return [(index[x], index[f"y{x[1:]}"]) for x in numbered if f"y{x[1:]}" in index]
