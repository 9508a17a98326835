"""The wrist RealSense, live or from a recording."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import pyrealsense2 as rs

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from franka_bridge.calibration.poses import rigid
from franka_bridge.calibration.records import Lens

_SETTLING_FRAMES, _FRAMES_PER_VIEW, _PATIENCE_MS = 15, 5, 5000


def plugged_in() -> list[str]:
    """Serial numbers of the connected RealSense cameras."""
    return [device.get_info(rs.camera_info.serial_number) for device in rs.context().devices]


def choose_serial(wanted: str | None) -> str:
    """The camera to open. Asking first spares a long wait for one that is absent."""
    serials = plugged_in()
    if wanted in serials or (wanted is None and len(serials) == 1):
        return wanted or serials[0]
    if wanted is None and serials:
        raise InputError(f"choose a RealSense with --serial: {', '.join(serials)}")
    which = "no RealSense is" if wanted is None else f"RealSense {wanted!r} is not"
    raise InputError(f"{which} connected; check its cable, and that the port is USB 3")


class WristCamera:
    """A context manager that streams colour and depth.

    Attributes:
        colour_lens: Of the colour images, whose frame is the one that hand-eye locates.
        depth_lens: Of the depth images, which see wider and so are left unaligned.
        camera_from_depth: [4, 4] between the two.
    """

    def __init__(self, source: str | Path) -> None:
        """Open the camera with this serial number, or replay a `.db3` recording."""
        config, self._pipeline = rs.config(), rs.pipeline()
        self._live = isinstance(source, str)
        try:
            if self._live:
                config.enable_device(source)
                config.enable_stream(rs.stream.depth)
                config.enable_stream(rs.stream.color, 1280, 720, rs.format.rgb8)
            else:
                config.enable_device_from_file(str(source), repeat_playback=True)
            profile = self._pipeline.start(config)
            if not self._live:
                profile.get_device().as_playback().set_real_time(False)
            colour, depth = map(profile.get_stream, (rs.stream.color, rs.stream.depth))
        except RuntimeError as error:
            reason = error if self._live else "not a readable recording with depth and colour"
            raise InputError(f"RealSense {source}: {reason}") from None
        self.colour_lens, self.depth_lens = _lens(colour), _lens(depth)
        offset = depth.get_extrinsics_to(colour)
        self.camera_from_depth = rigid(np.reshape(offset.rotation, (3, 3)).T, offset.translation)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pipeline.stop()

    def colour(self) -> Array:
        """An image [H, W, 3], blue first, taken after this call began."""
        self._settle()
        return np.array(self._frames().get_color_frame().get_data())[..., ::-1].copy()

    def depth(self) -> Array:
        """Metres [H, W], the median of several new frames; zero where most have no reading."""
        self._settle()
        frames = (self._frames().get_depth_frame() for _ in range(_FRAMES_PER_VIEW))
        ordered = np.sort([np.array(f.get_data()) * f.get_units() for f in frames], axis=0)
        holes = (ordered == 0).sum(0, keepdims=True)
        last = _FRAMES_PER_VIEW - 1
        middle = [np.minimum((holes + last + up) // 2, last) for up in (0, 1)]
        median = np.take_along_axis(ordered, np.vstack(middle), axis=0).mean(0)
        return np.where(2 * holes[0] < _FRAMES_PER_VIEW, median, 0)

    def _settle(self) -> None:
        """Skip frames that were queued while the arm moved, and let the exposure follow."""
        for _ in range(_SETTLING_FRAMES if self._live else 0):
            self._frames()

    def _frames(self) -> Any:
        arrived, frames = self._pipeline.try_wait_for_frames(_PATIENCE_MS)
        if not arrived:
            raise OSError("the RealSense stopped sending frames; check its cable")
        return frames


def _lens(stream: Any) -> Lens:
    given = stream.as_video_stream_profile().get_intrinsics()
    return Lens(
        size=(given.width, given.height),
        focal=(given.fx, given.fy),
        centre=(given.ppx, given.ppy),
        distortion=given.coeffs,
    )
