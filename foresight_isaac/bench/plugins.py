"""The source files of a user's planner or forecaster."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from foresight_isaac.control.planners import import_plugin

_LIBRARIES = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")}


def plugin_sources(name: str) -> dict[str, Path]:
    """The files of `module:name` and of the modules beside it that it imports, however late.

    The keys are paths from the folder that must be on `sys.path`. Other installed libraries are
    not followed.
    """
    import_plugin(name)
    module = name.partition(":")[0]
    file = Path(sys.modules[module].__file__ or "")
    root = file.parents[module.count(".") + (file.stem == "__init__")]
    found: dict[str, Path] = {}
    pending = [module]
    while pending:
        parts = pending.pop().split(".")
        installed = root in _LIBRARIES and parts[0] != module.partition(".")[0]
        if installed or parts[0] in ("foresight_isaac", "franka_bridge"):
            continue
        for path in _candidates(parts):
            if path.as_posix() not in found and (root / path).is_file():
                found[path.as_posix()] = root / path
                pending += _imports(root / path, path.parts[:-1])
    return {file.relative_to(root).as_posix(): file} | found


def _candidates(parts: list[str]) -> Iterator[Path]:
    for depth in range(1, len(parts) + 1):
        yield Path(*parts[:depth], "__init__.py")
        yield Path(*parts[: depth - 1], f"{parts[depth - 1]}.py")


def _imports(file: Path, package: tuple[str, ...]) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            for alias in node.names:
                yield ".".join(filter(None, [*start, node.module, alias.name]))
