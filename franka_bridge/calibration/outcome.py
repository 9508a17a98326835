"""What every calibration returns."""

from dataclasses import dataclass, field
from typing import Any

from foresight_isaac.core.arrays import Array
from franka_bridge.calibration.records import Record


@dataclass(frozen=True)
class Outcome:
    """A fit, which may be saved only if it has no problems.

    Attributes:
        problems: Why it is refused, each with what to do.
        record: The calibration; None if the data allowed no fit at all.
        figures: Its residuals, for the report.
        picture: [H, W, 3] of them, blue first.
    """

    problems: list[str]
    record: Record | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    picture: Array | None = None


def millimetres(metres: float) -> float:
    """Rounded for a report."""
    return round(1000 * float(metres), 2)
