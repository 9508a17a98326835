"""Where shipped files are, and how ours are written."""

import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from foresight_isaac.core.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]
WEIGHTS = PACKAGE / "weights"
# A wheel carries the scenes inside the package; a checkout has them beside it.
SCENES = PACKAGE / "scenes" if (PACKAGE / "scenes").is_dir() else PACKAGE.parent / "scenes"


def read_text(path: Path, max_megabytes: int) -> str:
    """A user's UTF-8 file, with or without a byte-order mark."""
    try:
        if path.stat().st_size > max_megabytes * 1e6:
            raise InputError(f"{path}: larger than the limit of {max_megabytes} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path, max_megabytes: int) -> dict[str, Any]:
    """A user's TOML file, unchecked."""
    return _parsed(path, read_text(path, max_megabytes), "TOML", tomllib.loads)


def read_json(path: Path, max_megabytes: int) -> Any:
    """A user's JSON file, unchecked."""
    return _parsed(path, read_text(path, max_megabytes), "JSON", json.loads)


def _parsed(path: Path, text: str, language: str, parse: Callable[[str], Any]) -> Any:
    """An error quotes the line, and names a character that only looks like a space or a quote."""
    try:
        return parse(text)
    except (ValueError, RecursionError) as error:
        problem = f"{path}: not valid {language}: {error}"
        if place := re.search(r"line (\d+),? column (\d+)", str(error)):
            line, column = text.split("\n")[int(place[1]) - 1], int(place[2])
            problem += f", in {line[max(column - 60, 0) : column + 20].strip(' ')!r}"
            if not (found := line[column - 1 : column]).isascii():
                problem += f"; retype the {unicodedata.name(found, 'character').lower()}"
        raise InputError(problem) from None


def claim(path: Path, *, replace: bool) -> None:
    """Check, before any long work, that `path` can be written without losing anything."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if path.exists() and not replace:
        raise InputError(f"{path}: already exists; name another, or pass --force to replace it")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write in {folder}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
