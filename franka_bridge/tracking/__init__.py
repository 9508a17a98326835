"""People's hands, from two webcams."""

from pathlib import Path

from foresight_isaac.core.arrays import Array
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from franka_bridge.sight import Vision


def open_vision(calibration_folder: Path, layout: ShelfLayout, workspace_box: Array) -> Vision:
    """The calibrated webcams, watching the box [2, 3] between a lower and an upper corner."""
    raise NotImplementedError
