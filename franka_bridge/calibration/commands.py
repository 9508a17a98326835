"""The calibration commands."""

from pathlib import Path
from typing import Any


def add_parsers(subparsers: Any) -> None:
    """Add the commands."""


def checks(folder: Path) -> list[tuple[str, bool, str]]:
    """Name, verdict and detail of each thing that `doctor` should report."""
    return []
