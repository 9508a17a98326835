"""Everything that a bench's results depend on, in a form that is the same on any machine."""

import copy
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from foresight_isaac import __version__
from foresight_isaac.bench.plugins import plugin_sources
from foresight_isaac.bench.sweep import Sweep
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import PACKAGE, SCENES, WEIGHTS
from foresight_isaac.scenario.catalogue import file_entries

Provenance = dict[str, Any]
_NO_EFFECT = ("description", "suite")


def provenance(sweep: Sweep) -> Provenance:
    """Settings, with a digest of its content in place of each file's path."""
    file_digest = cache(lambda path: _digest(files_at(Path(path)).values()))
    settings = {}
    for name, entry in sweep.scenarios.items():
        table = {k: copy.deepcopy(v) for k, v in entry.settings.items() if k not in _NO_EFFECT}
        for holder, key in file_entries(table):
            holder[key] = file_digest(holder[key])
        if table["stage"] and sweep.sim != "isaac":
            table["stage"] = "surveyed"  # Only its obstacles count, and the table lists them.
        settings[name] = table
    code = (path for path in PACKAGE.rglob("*.py") if "cli" not in path.relative_to(PACKAGE).parts)
    return {
        "Foresight's version": __version__,
        "Foresight's source": _digest([*sorted(code), *files_at(SCENES / "panda").values()]),
        "Foresight's weights": _digest(files_at(WEIGHTS).values()),
        "--sim": sweep.sim,
        "--include": {path: file_digest(path) for path in sweep.included} or None,
        "source": {name: _digest(plugin_sources(name).values()) for name in plugins(sweep)},
        "settings": settings,
    }


def plugins(sweep: Sweep) -> list[str]:
    """Each `module:name` that the sweep uses."""
    names = [name for entry in sweep.scenarios.values() for name in entry.planners]
    return [name for name in dict.fromkeys(names) if ":" in name]


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """The dotted keys that both have, with different values."""
    for key in [key for key in old if key in new and old[key] != new[key]]:
        if isinstance(old[key], Mapping) and isinstance(new[key], Mapping) and key != "--include":
            yield from (f"{key}.{inner}" for inner in differences(old[key], new[key]))
        else:
            yield key


def listed(items: Iterable[object], most: int = 4) -> str:
    """The first few, for a one-line message."""
    names = list(map(str, items))
    return "; ".join(names[:most]) + (f"; and {len(names) - most} more" if names[most:] else "")


def files_at(path: Path) -> dict[str, Path]:
    """A file, or those in a folder, by their paths from its parent."""
    if not path.exists():
        raise InputError(f"{path}: no such file")
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    return {
        file.relative_to(path.parent).as_posix(): file
        for file in found
        if file.is_file() and "__pycache__" not in file.parts
    }


def _digest(files: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]
