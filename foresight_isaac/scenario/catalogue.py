"""Finding scenario files and reading their TOML."""

import tomllib
from pathlib import Path
from typing import Any

from foresight_isaac.core.errors import InputError, unknown
from foresight_isaac.core.files import SCENES, read_text


def built_in() -> dict[str, Path]:
    """The shipped scenarios by name, with numbered ones in rising order."""
    paths = sorted(SCENES.glob("*.toml"), key=lambda p: (p.stem.split("-")[0], len(p.stem), p.stem))
    return {path.stem: path for path in paths}


def locate(name: str | Path) -> Path:
    """The file of a built-in name or a path."""
    if str(name) in built_in():
        return built_in()[str(name)]
    if Path(name).is_file():
        return Path(name)
    if Path(name).suffix:
        raise InputError(f"{name}: no such file; built-in scenarios: {', '.join(built_in())}")
    raise InputError(unknown("scenario", str(name), [*built_in(), "a .toml file"]))


def read_table(path: Path) -> dict[str, Any]:
    """The file's keys, unchecked."""
    try:
        return tomllib.loads(read_text(path, max_megabytes=5))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
