"""A saved capture: a folder with `capture.json`, and the images of each view."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import atomic
from foresight_isaac.core.settings import Positive, SettingError, Settings
from foresight_isaac.scenario.arm import Joints
from franka_bridge.calibration.board import Board
from franka_bridge.calibration.records import Lens, Matrix, check_rigid, read_versioned

INDEX = "capture.json"
_IDENTITY = ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1))


class View(Settings):
    """The arm's joints, and a file for each camera."""

    joints: Joints
    files: tuple[str, ...]

    def check(self) -> None:
        if max(map(abs, self.joints)) > 2 * np.pi:
            raise SettingError("joints", "expected radians")


class Capture(Settings):
    """Everything that a calibration is computed from."""

    kind: Literal["hand-eye", "scene", "cameras"]
    robot_id: str
    simulated: bool = False
    devices: tuple[str, ...]
    """The RealSense's serial number, or the two webcams."""
    board: Board = Board()
    lens: Lens | None = None
    """Of the RealSense's images. A recording carries its own."""
    camera_from_depth: Matrix = _IDENTITY
    depth_unit_m: Positive = 1e-4
    views: tuple[View, ...] = ()

    def check(self) -> None:
        check_rigid("camera_from_depth", self.camera_from_depth)
        wanted = 2 if self.kind == "cameras" else 1
        if len(self.devices) != wanted:
            raise SettingError("devices", f"expected {wanted} for a {self.kind} capture")
        for number, view in enumerate(self.views):
            if len(view.files) != wanted:
                raise SettingError(f"views[{number}].files", "expected one for each device")


@dataclass(frozen=True)
class SavedCapture:
    """A capture, its folder, and the views to use by their numbers, which start at 1."""

    folder: Path
    capture: Capture
    views: dict[int, View]

    def image(self, name: str, flags: int = cv2.IMREAD_GRAYSCALE) -> Array:
        """One of its images."""
        if not (path := self.folder / name).is_file() or (image := cv2.imread(path, flags)) is None:
            raise InputError(f"{path}: missing, or not an image")
        return image

    @property
    def lens(self) -> Lens:
        """The lens that the images need."""
        if self.capture.lens is None:
            raise InputError(f"{self.folder / INDEX}: lens: missing")
        return self.capture.lens


def open_capture(folder: Path, kind: str, skip: Collection[int] = ()) -> SavedCapture:
    """Read a capture's index."""
    capture = read_versioned(folder / INDEX, Capture)
    if capture.kind != kind:
        raise InputError(f"{folder}: was captured for `calibrate {capture.kind}`, not {kind}")
    views = {number: view for number, view in enumerate(capture.views, 1) if number not in skip}
    if not views:
        raise InputError(f"{folder}: has no views")
    return SavedCapture(folder, capture, views)


def write_image(path: Path, image: Array) -> None:
    """Write a PNG file, all or nothing."""
    with atomic(path) as partial:
        partial.write_bytes(cv2.imencode(".png", image)[1].tobytes())
