"""Where pairs of frames come from."""

import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import cv2

from foresight_isaac.core.errors import InputError
from franka_bridge.calibration.records import Cameras
from franka_bridge.calibration.webcams import Frame, WebcamPair, check_size

Frames = Generator[Sequence[Frame], None, None]
_EXPOSURE_FRAMES = 15


def webcam_frames(rig: Cameras) -> Frames:
    """The calibrated webcams' newest frames, without end."""
    for camera in rig.cameras:
        if not camera.markers:
            raise InputError(f"webcam {camera.device} has no fixed marker; run `calibrate cameras`")
    devices, sizes = [c.device for c in rig.cameras], [c.lens.size for c in rig.cameras]
    with closing(WebcamPair(devices, sizes)) as webcams:
        for _ in range(_EXPOSURE_FRAMES):
            webcams.read()
        while True:
            yield webcams.read()


def video_frames(rig: Cameras, paths: Sequence[Path], loop: bool) -> Frames:
    """Two videos that start together, paired by time, and no faster than they were filmed."""
    while True:
        start = time.monotonic()
        with ExitStack() as stack:
            first, second = (
                stack.enter_context(closing(_Video(path, camera.lens.size, start)))
                for path, camera in zip(paths, rig.cameras, strict=True)
            )
            while (a := first.reach(first.next_time)) and (b := second.reach(a.time)):
                time.sleep(max(0, max(a.time, b.time) - time.monotonic()))
                yield a, b
        if not loop:
            return


class _Video:
    def __init__(self, path: Path, size: tuple[int, int], start: float) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        self._capture, self._start = cv2.VideoCapture(str(path.absolute())), start
        if (first := self._read()) is None:
            raise InputError(f"{path}: not a video that OpenCV can read")
        check_size(str(path), first.image, size)
        self._period = 1 / (self._capture.get(cv2.CAP_PROP_FPS) or 30)
        self._frame: Frame | None = first
        self.next_time = first.time

    def reach(self, moment: float) -> Frame | None:
        """The frame nearest to a moment, or None after the end."""
        while self._frame and self._frame.time < moment - self._period / 2:
            self._frame = self._read()
        if self._frame:
            self.next_time = self._frame.time + self._period
        return self._frame

    def close(self) -> None:
        self._capture.release()

    def _read(self) -> Frame | None:
        delivered, image = self._capture.read()
        moment = self._start + self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        return Frame(moment, image) if delivered else None
