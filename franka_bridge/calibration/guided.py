"""Live captures. The operator guides the arm by hand; nothing here can move it."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from foresight_isaac.cli.output import note
from foresight_isaac.core.arrays import Array
from franka_bridge.calibration import realsense
from franka_bridge.calibration.board import Board, NoBoardError, find_markers
from franka_bridge.calibration.captures import INDEX, Capture, View, write_image
from franka_bridge.calibration.records import as_matrix, write_versioned
from franka_bridge.calibration.webcams import WebcamPair

_STILL_RAD, _DISTINCT_RAD, _SETTLING_FRAMES = 1e-3, 0.02, 10
_ADVICE = {
    "hand-eye": "Fix the board to the table. Look at it from 12 or more poses, 25 to 50 cm away, "
    "tilting the camera by about 25 degrees to every side and turning it.",
    "scene": "Take the board away. Look into the shelf from 6 or more poses, so that the top and "
    "two sides of every box show, and every board, the table and where the object will go. "
    "Keep yourself out of the picture.",
    "cameras": "Clamp the board in the gripper. Show it to both webcams in 15 or more poses, near "
    "and far, all over the workspace, tilted by about 25 degrees to every side.",
}


class WatchedArm(Protocol):
    """An arm that can only be read."""

    @property
    def robot_id(self) -> str:
        """Stays the same for one arm."""

    def joints(self) -> Array:
        """Angles [7]."""


def capture_hand_eye(arm: WatchedArm, folder: Path, serial: str, board: Board) -> None:
    """Colour images of a fixed board."""
    with realsense.WristCamera(serial) as camera:

        def shoot() -> list[Array]:
            board.find(image := camera.colour())
            return [image]

        empty = Capture(kind="hand-eye", robot_id=arm.robot_id, devices=(serial,), board=board)
        _collect(arm, folder, replace(empty, lens=camera.colour_lens), shoot)


def capture_scene(arm: WatchedArm, folder: Path, serial: str) -> None:
    """Depth images of the shelf."""
    with realsense.WristCamera(serial) as camera:
        empty = Capture(
            kind="scene",
            robot_id=arm.robot_id,
            devices=(serial,),
            lens=camera.depth_lens,
            camera_from_depth=as_matrix(camera.camera_from_depth),
        )

        def shoot() -> list[Array]:
            steps = np.rint(camera.depth() / empty.depth_unit_m)
            return [np.where(steps < 2**16, steps, 0).astype(np.uint16)]

        _collect(arm, folder, empty, shoot)


def capture_cameras(
    arm: WatchedArm, folder: Path, devices: Sequence[str], size: tuple[int, int], board: Board
) -> None:
    """Both webcams' images of a board that the gripper holds."""
    with closing(WebcamPair(devices, [size, size])) as webcams:

        def shoot() -> list[Array]:
            for _ in range(_SETTLING_FRAMES):
                images = [frame.image for frame in webcams.read()]
            for device, image in zip(devices, images, strict=True):
                if not find_markers(image):
                    note(f"Webcam {device} sees no fixed marker. It must, in most views.")
                try:
                    board.find(image)
                except NoBoardError as error:
                    raise NoBoardError(f"webcam {device}: {error}") from None
            return images

        empty = Capture(kind="cameras", robot_id=arm.robot_id, devices=tuple(devices), board=board)
        _collect(arm, folder, empty, shoot)


def _collect(
    arm: WatchedArm, folder: Path, capture: Capture, shoot: Callable[[], list[Array]]
) -> None:
    """Saves after every view, so that an interrupted capture loses nothing."""
    note(f"{_ADVICE[capture.kind]}\nSaving to {folder}")
    write_versioned(folder / INDEX, capture)
    while _wants_view(number := len(capture.views) + 1):
        joints = np.array(arm.joints())
        try:
            images = shoot()
        except NoBoardError as error:
            note(f"Not taken: {error}.")
            continue
        if np.abs(arm.joints() - joints).max() > _STILL_RAD:
            note("Not taken: the arm was moving. Let go of it first.")
        elif any(np.abs(joints - view.joints).max() < _DISTINCT_RAD for view in capture.views):
            note("Not taken: the arm has been in this pose before.")
        else:
            names = tuple(f"view-{number:02}-{index}.png" for index in range(len(images)))
            for name, image in zip(names, images, strict=True):
                write_image(folder / name, image)
            view = View(joints=joints.tolist(), files=names)
            capture = replace(capture, views=(*capture.views, view))
            write_versioned(folder / INDEX, capture)


def _wants_view(number: int) -> bool:
    note(f"View {number}: guide the arm, let go, and press Enter. Type `done` to finish.")
    answer = sys.stdin.readline()
    return bool(answer) and answer.strip().lower() not in ("done", "d", "q")
