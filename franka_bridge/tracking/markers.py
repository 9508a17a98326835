"""Notices a webcam that was bumped or swapped, by where it sees the fixed markers."""

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from franka_bridge.calibration.board import BUMP_RAD, find_markers
from franka_bridge.calibration.records import Marker, PlacedCamera
from franka_bridge.calibration.webcams import Frame

HIDDEN_S, SHIFTED_FRAMES = 1.0, 3


class MarkerWatch:
    """One marker in its place is enough. A sleeve may pass over them all, briefly."""

    def __init__(self, camera: PlacedCamera) -> None:
        self._camera, self._confirmed, self._shifted = camera, -np.inf, 0

    def fault(self, frame: Frame) -> str:
        """Why the calibration no longer holds; empty if it does."""
        camera = self._camera
        shift = min((_shift(marker, frame.image) for marker in camera.markers), default=0.0)
        if shift <= BUMP_RAD * camera.lens.focal[0]:
            self._confirmed, self._shifted = frame.time, 0
        elif np.isfinite(shift):
            self._shifted += 1
        if self._shifted >= SHIFTED_FRAMES:
            return f"webcam {camera.device} was bumped: its marker moved; run `calibrate cameras`"
        if frame.time - self._confirmed > HIDDEN_S:
            return (
                f"webcam {camera.device} does not see its marker in place: "
                "the marker is hidden, or the webcams were bumped or swapped"
            )
        return ""


def _shift(marker: Marker, image: Array) -> float:
    """Pixels from where the marker was; infinite unless it is near there."""
    corners = np.array(marker.corners)
    room = 0.5 * np.ptp(corners, axis=0).max()
    low = np.maximum(corners.min(0) - room, 0).astype(int)
    high = (corners.max(0) + room).astype(int)
    found = find_markers(image[low[1] : high[1], low[0] : high[0]]).get(marker.id)
    return np.inf if found is None else float(np.median(lengths(found + low - corners)))
