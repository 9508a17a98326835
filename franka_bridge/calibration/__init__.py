"""Where the wrist camera, the scene and the webcams are, in the arm's base frame."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foresight_isaac.core.errors import InputError
from franka_bridge.calibration.extra import camera_imports

if TYPE_CHECKING:
    from foresight_isaac.core.arrays import Array
    from foresight_isaac.scenario.loading import ScenarioFile
    from foresight_isaac.scenario.shelf_layout import ShelfLayout


@dataclass(frozen=True)
class Calibrated:
    """The measured scene, the error that widens collision margins, and a record for the log."""

    layout: "ShelfLayout"
    margin_m: float
    record: dict[str, Any]


def load_calibrated(
    folder: Path, scenario_file: "ScenarioFile", robot_id: str, simulated: bool
) -> Calibrated:
    """The scene as measured for this robot and scenario. A simulated arm may borrow any robot's."""
    # Imported here so that the command line starts quickly.
    import numpy as np

    from franka_bridge.calibration import declared, records

    layout = declared.declared_layout(scenario_file)
    hand_eye, scene = records.load(folder, records.HandEye), records.load(folder, records.Scene)
    used: list[records.Record] = [hand_eye, scene]
    if records.path_of(folder, records.Cameras).exists():
        used.append(records.load(folder, records.Cameras))
    for record in () if simulated else used:
        records.check_belongs(folder, record, robot_id)
    path, again = records.path_of(folder, records.Scene), "run `calibrate scene`"
    if scene.hand_eye != hand_eye.fingerprint:
        raise InputError(f"{path}: was measured with another hand-eye calibration; {again}")
    same_solids = [s.size for s in scene.solids] == [s.size for s in layout.solids]
    if scene.declared != declared.declared_fingerprint(layout.scenario) or not same_solids:
        raise InputError(
            f"{path}: was measured for other solids than {scenario_file.path}; {again}"
        )
    place = declared.measured_place(layout.scenario, scene.solids)
    return Calibrated(
        replace(layout, solids=scene.solids, target=np.array(scene.target), place=place),
        hand_eye.error_m + scene.error_m,
        {records.NAMES[type(record)]: asdict(record) for record in used},
    )


def recheck(calibrated: Calibrated, folder: Path, joints: "Array") -> None:
    """Raise `InputError` unless the wrist camera sees the boxes and the object where they were."""
    with camera_imports():
        from franka_bridge.calibration import changes, records

    hand_eye = records.load(folder, records.HandEye)
    if change := changes.find_change(calibrated.layout, hand_eye, joints, calibrated.margin_m):
        raise InputError(change)
