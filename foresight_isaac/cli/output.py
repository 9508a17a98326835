"""How commands print."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any


def report(fields: Mapping[str, Any], *, as_json: bool) -> None:
    """Print one JSON value, or a field per line."""
    if as_json:
        print(json.dumps(fields, allow_nan=False))
        return
    shown = {name: value for name, value in fields.items() if value not in ("", [], None)}
    shown.pop("format_version", None)
    for name, value in shown.items():
        print(f"{name:<{max(map(len, shown))}}  {_plain(value)}")


def table(rows: Sequence[Sequence[Any]]) -> None:
    """Print aligned columns."""
    cells = [[_plain(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@contextmanager
def working() -> Iterator[None]:
    """Keep standard output for the report, whatever a user's planner prints meanwhile."""
    from foresight_isaac.geometry.jit import announce_compilation

    with redirect_stdout(sys.stderr), announce_compilation(note):
        yield


def note(text: str) -> None:
    """Tell the user something without touching standard output."""
    print(text, file=sys.stderr, flush=True)


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_plain(item)}" for name, item in value.items())
    if isinstance(value, list):
        return "; ".join(map(_plain, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{round(value, 3):g}"
    return "-" if value is None else str(value)
