"""Finding scenario files and reading their TOML."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from foresight_isaac.core.errors import InputError, unknown
from foresight_isaac.core.files import SCENES, read_toml


def built_in() -> dict[str, Path]:
    """The shipped scenarios by name, with numbered ones in rising order."""
    paths = sorted(SCENES.glob("*.toml"), key=lambda p: (p.stem.split("-")[0], len(p.stem), p.stem))
    return {path.stem: path for path in paths}


def suites() -> dict[str, list[str]]:
    """The built-in scenarios of each suite."""
    found: dict[str, list[str]] = {}
    for name, path in built_in().items():
        if suite := read_table(path).get("suite"):
            found.setdefault(suite, []).append(name)
    return found


def members(name: str) -> list[str]:
    """The scenarios of a suite or a folder, or else the one that is named."""
    if name in (known := suites()):
        return known[name]
    if name in built_in() or Path(name).suffix == ".toml" or Path(name).is_file():
        return [name]
    if not Path(name).is_dir():
        choices = dict.fromkeys([*known, *built_in(), *_beside(name), "a .toml file", "a folder"])
        raise InputError(unknown("suite or scenario", name, choices))
    if not (files := sorted(Path(name).glob("*.toml"))):
        raise InputError(f"{name}: holds no .toml files")
    return [str(file) for file in files]


def locate(name: str | Path) -> Path:
    """The file of a built-in name or a path."""
    if str(name) in built_in():
        return built_in()[str(name)]
    if Path(name).is_file():
        return Path(name)
    if Path(name).suffix:
        raise InputError(f"{name}: no such file; built-in scenarios: {', '.join(built_in())}")
    raise InputError(unknown("scenario", str(name), [*built_in(), *_beside(name), "a .toml file"]))


def _beside(name: str | Path) -> list[str]:
    """The file that was probably meant, if only its suffix was left out."""
    return [f"{name}.toml"] if Path(f"{name}.toml").is_file() else []


def read_table(path: Path) -> dict[str, Any]:
    """The file's keys, unchecked."""
    return read_toml(path, max_megabytes=5)


def file_entries(table: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Where a scenario's table names files, its stage aside: each inner table and its key."""
    for section, entries in table.items():
        for key, value in entries.items() if isinstance(entries, dict) else ():
            if isinstance(value, str) and (section == "weights" or key == "recording"):
                yield entries, key
