"""People's hands, from two webcams."""

from pathlib import Path
from typing import TYPE_CHECKING

from foresight_isaac.core.errors import InputError
from franka_bridge.calibration.extra import camera_imports

if TYPE_CHECKING:
    from foresight_isaac.core.arrays import Array
    from foresight_isaac.scenario.shelf_layout import ShelfLayout
    from franka_bridge.sight import Vision


def open_vision(
    calibration_folder: Path, layout: "ShelfLayout", workspace_box: "Array"
) -> "Vision":
    """The calibrated webcams, watching the box [2, 3] between a lower and an upper corner."""
    # Imported here so that the command line starts quickly.
    with camera_imports():
        from foresight_isaac.core.arrays import checked
        from franka_bridge.calibration import optics, records
        from franka_bridge.tracking import process, sources

    rig = records.load(calibration_folder, records.Cameras)
    for camera in rig.cameras:
        _, shown = optics.locate(camera, checked("spots", [layout.target, layout.place], 2, 3))
        if not shown.all():
            raise InputError(
                f"webcam {camera.device} does not have both the object and its place in view; "
                "aim it at the shelf, and run `calibrate cameras`"
            )
    box = checked("workspace_box", workspace_box, 2, 3)
    return process.TrackerProcess(rig, layout, box, sources.webcam_frames)
