"""From a scenario file and overrides to checked settings, and from those to a layout."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foresight_isaac.core.errors import InputError, unknown
from foresight_isaac.core.settings import SettingError
from foresight_isaac.scenario.catalogue import file_entries, locate, read_table
from foresight_isaac.scenario.crowd import CrowdScenario
from foresight_isaac.scenario.crowd_layout import CrowdLayout, draw_crowd_layout
from foresight_isaac.scenario.maze import MazeScenario
from foresight_isaac.scenario.maze_layout import draw_maze_layout
from foresight_isaac.scenario.reach import ReachLayout, ReachScenario, draw_reach_layout
from foresight_isaac.scenario.shelf import ShelfScenario
from foresight_isaac.scenario.shelf_layout import ShelfLayout, draw_shelf_layout

AnyScenario = CrowdScenario | MazeScenario | ShelfScenario | ReachScenario
Layout = CrowdLayout | ShelfLayout | ReachLayout
_KINDS: dict[str, type[AnyScenario]] = {
    "crowd": CrowdScenario,
    "maze": MazeScenario,
    "shelf": ShelfScenario,
    "reach": ReachScenario,
}
_MOUNTING_PLATE = {"name": "plate", "size": [0.2, 0.2, 0.01], "position": [0, 0, -0.005]}
"""In a user's stage, the table is theirs."""


@dataclass(frozen=True)
class ScenarioFile:
    """Checked settings, and the file that errors should name."""

    path: Path
    settings: AnyScenario

    @property
    def name(self) -> str:
        """The file's name without its suffix."""
        return self.path.stem

    def layout(self, seed: int) -> Layout:
        """Make the scenario's random choices."""
        with naming(self.path):
            if isinstance(self.settings, ShelfScenario):
                return draw_shelf_layout(self.settings, seed)
            if isinstance(self.settings, ReachScenario):
                return draw_reach_layout(self.settings, seed)
            if isinstance(self.settings, MazeScenario):
                return draw_maze_layout(self.settings, seed)
            return draw_crowd_layout(self.settings, seed)


def load_scenario(name: str | Path, overrides: Mapping[str, Any] | None = None) -> ScenarioFile:
    """Read a built-in name or a file. `overrides` maps dotted keys to values."""
    path = locate(name)
    table = read_table(path)
    anchor_paths(table, path.parent)
    with naming(path):
        for key, value in (overrides or {}).items():
            _override(table, key, value)
    return check_scenario(path, table)


def check_scenario(path: Path, table: dict[str, Any]) -> ScenarioFile:
    """Settings from a file's keys."""
    with naming(path):
        if "kind" not in table:
            raise SettingError("kind", f"missing; valid choices: {', '.join(_KINDS)}")
        if table["kind"] not in list(_KINDS):
            raise SettingError("kind", unknown("name", table["kind"], _KINDS))
        if table["kind"] == "shelf" and "stage" in table:
            table = {"table": _MOUNTING_PLATE} | table
        return ScenarioFile(path, _KINDS[table["kind"]].from_table(table))


def parse_overrides(assignments: list[str]) -> dict[str, Any]:
    """`KEY=VALUE` strings. A value is TOML, or else plain text."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: expected KEY=VALUE, such as mppi.rollouts=64")
        try:
            overrides[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key.strip()] = text.strip()
    return overrides


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of any complaint about a key."""
    try:
        yield
    except SettingError as error:
        raise InputError(f"{path}: {error}") from None


def anchor_paths(table: dict[str, Any], folder: Path) -> None:
    """Make the table's relative paths start from `folder`."""
    if isinstance(stage := table.get("stage"), str) and "://" not in stage:
        table["stage"] = str(folder / Path(stage).expanduser())
    for holder, key in file_entries(table):
        holder[key] = str(folder / Path(holder[key]).expanduser())


def _override(table: dict[str, Any], key: str, value: Any) -> None:
    """Set `a.b[0].c` or `a.b.0.c`."""
    parts = key.replace("[", ".").replace("]", "").split(".")
    holder: Any = table
    for depth, part in enumerate(parts, 1):
        index: Any = part
        if isinstance(holder, list):
            if not part.isdecimal() or int(part) >= len(holder):
                raise SettingError(key, unknown("index", part, map(str, range(len(holder)))))
            index = int(part)
        elif not isinstance(holder, dict):
            raise SettingError(key, f"{'.'.join(parts[: depth - 1])} is a value, not a table")
        if depth == len(parts):
            holder[index] = value
        else:
            holder = holder[index] if isinstance(holder, list) else holder.setdefault(index, {})
