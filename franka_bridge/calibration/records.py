"""The three calibration files. docs/calibration.md describes them."""

import dataclasses
import hashlib
import itertools
import json
import shutil
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import atomic, read_json
from foresight_isaac.core.settings import Gap, SettingError, Settings, Vector3, Within
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.loading import naming
from franka_bridge.calibration.poses import is_rigid

FORMAT_VERSION = 1

Row = tuple[float, float, float, float]
Matrix = tuple[Row, Row, Row, Row]
Pixel = tuple[float, float]
Side = Annotated[int, Within(16, 16384)]
Focal = Annotated[float, Within(10, 1e5)]


def as_matrix(pose: Array) -> Any:
    """A pose [4, 4] as a record holds it."""
    return pose.tolist()


def check_rigid(key: str, matrix: Matrix) -> None:
    """Refuse anything but a rotation and a translation, written row by row."""
    if not is_rigid(np.array(matrix)):
        raise SettingError(key, "expected the rows of a rigid transform, ending in [0, 0, 0, 1]")


class Lens(Settings):
    """OpenCV's camera model, in pixels. The camera's x is right, y down and z forward."""

    size: tuple[Side, Side]
    focal: tuple[Focal, Focal]
    centre: Pixel
    distortion: tuple[float, float, float, float, float] = (0.0, 0.0, 0.0, 0.0, 0.0)

    @property
    def matrix(self) -> Array:
        """The camera matrix [3, 3]."""
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


class Record(Settings):
    """What every calibration states: whose it is, and its measured error."""

    robot_id: str
    simulated: bool
    error_m: Gap

    @property
    def fingerprint(self) -> str:
        """Changes with any of the content."""
        return fingerprint(dataclasses.asdict(self))


class HandEye(Record):
    """Where the wrist RealSense's colour camera is on `panda_hand`."""

    serial: str
    hand_from_camera: Matrix

    def check(self) -> None:
        check_rigid("hand_from_camera", self.hand_from_camera)


class Scene(Record):
    """The measured solids and object, with fingerprints of what they were measured against."""

    hand_eye: str
    declared: str
    solids: tuple[Solid, ...]
    target: Vector3


class Marker(Settings):
    """Where a webcam sees a fixed marker's corners."""

    id: int
    corners: tuple[Pixel, Pixel, Pixel, Pixel]


class PlacedCamera(Settings):
    """One webcam."""

    device: str
    lens: Lens
    base_from_camera: Matrix
    markers: tuple[Marker, ...] = ()

    def check(self) -> None:
        check_rigid("base_from_camera", self.base_from_camera)

    @property
    def pose(self) -> Array:
        """`base_from_camera` [4, 4]."""
        return np.array(self.base_from_camera)


class Cameras(Record):
    """Both webcams."""

    cameras: tuple[PlacedCamera, PlacedCamera]


NAMES: dict[type[Record], str] = {HandEye: "hand-eye", Scene: "scene", Cameras: "cameras"}
Stored = TypeVar("Stored", bound=Settings)
Kind = TypeVar("Kind", bound=Record)


def fingerprint(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def read_table(path: Path) -> dict[str, Any]:
    """A JSON file's keys, unchecked."""
    table = read_json(path, max_megabytes=5)
    if not isinstance(table, dict):
        raise InputError(f"{path}: expected a JSON object")
    return table


def read_versioned(path: Path, kind: type[Stored]) -> Stored:
    """A file that `write_versioned` wrote."""
    table = read_table(path)
    if (version := table.pop("format_version", None)) != FORMAT_VERSION:
        raise InputError(f"{path}: format_version is {version!r}; expected {FORMAT_VERSION}")
    with naming(path):
        return kind.from_table(table)


def write_versioned(path: Path, content: Settings) -> None:
    """Write JSON, all or nothing."""
    table = {"format_version": FORMAT_VERSION, **dataclasses.asdict(content)}
    with atomic(path) as partial:
        partial.write_text(json.dumps(table, indent=1) + "\n", encoding="utf-8")


def path_of(folder: Path, kind: type[Record]) -> Path:
    """Where a calibration is kept."""
    return folder / f"{NAMES[kind]}.json"


def load(folder: Path, kind: type[Kind]) -> Kind:
    """The current calibration of one kind."""
    if not (path := path_of(folder, kind)).exists():
        raise InputError(f"{path}: missing; run `franka-bridge calibrate {NAMES[kind]}`")
    return read_versioned(path, kind)


def save(folder: Path, record: Record) -> Path:
    """Make this the current calibration, and keep the one before under `previous`."""
    path = path_of(folder, type(record))
    if path.exists():
        (folder / "previous").mkdir(exist_ok=True)
        shutil.copy2(path, unused(folder / "previous", path.stem, ".json"))
    write_versioned(path, record)
    return path


def unused(folder: Path, stem: str, suffix: str = "") -> Path:
    """The first numbered name that nothing has."""
    numbered = (folder / f"{stem}-{number:03}{suffix}" for number in itertools.count(1))
    return next(path for path in numbered if not path.exists())


def check_belongs(folder: Path, record: Record, robot_id: str) -> None:
    """Refuse a calibration that was not made on this real arm."""
    path, again = path_of(folder, type(record)), f"run `calibrate {NAMES[type(record)]}`"
    if record.simulated:
        raise InputError(f"{path}: was made in simulation, so no real arm may use it; {again}")
    if record.robot_id != robot_id:
        raise InputError(f"{path}: belongs to robot {record.robot_id!r}, not {robot_id!r}; {again}")
