"""Where the wrist camera, the scene and the webcams are, in the arm's base frame."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foresight_isaac.core.arrays import Array
from foresight_isaac.scenario.loading import ScenarioFile
from foresight_isaac.scenario.shelf_layout import ShelfLayout


@dataclass(frozen=True)
class Calibrated:
    """The measured scene, the error that widens collision margins, and a record for the log."""

    layout: ShelfLayout
    margin_m: float
    record: dict[str, Any]


def load_calibrated(
    folder: Path, scenario_file: ScenarioFile, robot_id: str, simulated: bool
) -> Calibrated:
    """The scene as measured for this robot and this scenario."""
    raise NotImplementedError


def recheck(calibrated: Calibrated, folder: Path, joints: Array) -> None:
    """Raise `InputError` unless the wrist camera sees the boxes and the object where they were."""
    raise NotImplementedError
