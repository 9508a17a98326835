"""Two webcams, each drained by its own thread so that no frame waits in a queue."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import cv2

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError

_PATIENCE_S = 5.0
_BANDWIDTH = (
    "if it works alone, the two cameras exceed one USB controller's bandwidth: "
    "use another controller or a lower --resolution"
)


class Frame(NamedTuple):
    """An image [H, W, 3], blue first, and `time.monotonic()` when it was taken."""

    time: float
    image: Array


class Webcam:
    """One Video4Linux camera, by its path or its number."""

    def __init__(self, device: str, size: tuple[int, int]) -> None:
        self._device = device
        self._capture = cv2.VideoCapture(
            int(device) if device.isdecimal() else device, cv2.CAP_V4L2
        )
        if not self._capture.isOpened():
            raise InputError(
                f"webcam {device}: cannot be opened; is it plugged in, and not in use?"
            )
        for option, value in (
            (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")),
            (cv2.CAP_PROP_FRAME_WIDTH, size[0]),
            (cv2.CAP_PROP_FRAME_HEIGHT, size[1]),
            (cv2.CAP_PROP_FPS, 30),
            (cv2.CAP_PROP_AUTOFOCUS, 0),  # Focusing changes the focal length.
        ):
            self._capture.set(option, value)
        self._newest: Frame | None = None
        self._changed, self._running = threading.Condition(), True
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()
        try:
            check_size(f"webcam {device}", self.read().image, size)
        except (InputError, OSError):
            self.close()
            raise

    def read(self) -> Frame:
        """The newest frame, after waiting for one that has not been read before."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or not self._running, _PATIENCE_S)
            frame, self._newest = self._newest, None
        if frame is None:
            raise OSError(f"webcam {self._device} sends no frames; {_BANDWIDTH}")
        return frame

    def fresher(self, frame: Frame) -> Frame:
        """A frame that has arrived since `frame` was read, or else that one."""
        return self.read() if self._newest else frame

    def close(self) -> None:
        """Release the device."""
        self._running = False
        self._thread.join(_PATIENCE_S)

    def _drain(self) -> None:
        while self._running:
            delivered, image = self._capture.read()
            with self._changed:
                if delivered:
                    # The driver's stamp is on the monotonic clock, and precedes the USB transfer.
                    self._newest = Frame(self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, image)
                else:
                    self._running = False
                self._changed.notify()
        self._capture.release()


class WebcamPair:
    """Both cameras. They are not synchronised, so each frame has its own time."""

    def __init__(self, devices: Sequence[str], sizes: Sequence[tuple[int, int]]) -> None:
        if devices[0] == devices[1]:
            raise InputError(f"webcam {devices[0]} is named twice; two different ones are needed")
        self._first = Webcam(devices[0], sizes[0])
        try:
            self._second = Webcam(devices[1], sizes[1])
        except (InputError, OSError):
            self._first.close()
            raise

    def read(self) -> tuple[Frame, Frame]:
        """The newest frame of each."""
        first, second = self._first.read(), self._second.read()
        return self._first.fresher(first), second

    def close(self) -> None:
        """Release both devices."""
        self._first.close()
        self._second.close()


def check_size(source: str, image: Array, size: tuple[int, int]) -> None:
    """Refuse another resolution, which may crop as well as scale."""
    height, width = image.shape[:2]
    if (width, height) != size:
        raise InputError(f"{source}: gives {width}x{height} pixels, not {size[0]}x{size[1]}")
