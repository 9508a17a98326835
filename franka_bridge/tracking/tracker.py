"""From a pair of frames to a `Sight`."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Hand, Sight
from foresight_isaac.core.solids import Solid
from franka_bridge.calibration.optics import rays
from franka_bridge.calibration.rays import ranges_to
from franka_bridge.calibration.records import Cameras
from franka_bridge.calibration.webcams import Frame
from franka_bridge.tracking.filtering import HandFilter
from franka_bridge.tracking.forearm import aim_forearm
from franka_bridge.tracking.foreground import Foreground
from franka_bridge.tracking.landmarks import Detections, HandDetector
from franka_bridge.tracking.markers import MarkerWatch
from franka_bridge.tracking.stereo import match

_FINGERS_M = 0.05


class Tracker:
    """Watches the box [2, 3] between two corners, in which `solids` block the view.

    Attributes:
        detections: What each camera found last.
    """

    def __init__(self, rig: Cameras, box: Array, solids: Sequence[Solid] = ()) -> None:
        self._rig, self._filter = rig, HandFilter(rig.error_m)
        self._box = Solid(size=(box[1] - box[0]).tolist(), position=box.mean(0).tolist())
        self._markers = [MarkerWatch(camera) for camera in rig.cameras]
        self.foreground = Foreground(rig.cameras, box, solids)
        self._detectors = [HandDetector(camera.lens) for camera in rig.cameras]
        self._threads = ThreadPoolExecutor(len(rig.cameras))
        self.detections = [Detections(-np.inf, np.empty((0, 21, 2)))] * 2

    def step(self, frames: Sequence[Frame], known: Array | None) -> Sight:
        """`known` [S, 4] are spheres round the arm and object. Without them, nothing is clear."""
        pending = self._threads.map(HandDetector.detect, self._detectors, frames)
        faults = list(map(MarkerWatch.fault, self._markers, frames))
        if known is not None:
            self.foreground.look([frame.image for frame in frames], known)
        earlier = self.detections
        captured, self.detections = min(frame.time for frame in frames), list(pending)
        aligned = [now.rewound(captured, earlier[k]) for k, now in enumerate(self.detections)]
        measured, lone = match(self._rig, *aligned)
        measured = [aim_forearm(hand, self.foreground.in_silhouettes) for hand in measured]
        hands = self._filter.update(captured, measured, max(time.monotonic() - captured, 0))
        spheres = np.reshape([_spheres(hand) for hand in hands], (-1, 4))
        busy = any(map(self._may_be_inside, range(2), aligned))
        unexplained = known is None or self.foreground.unexplained(captured, spheres, busy)
        one_view = any(map(self._may_be_inside, range(2), lone))
        return Sight(captured, hands, one_view, unexplained, "; ".join(filter(None, faults)))

    def close(self) -> None:
        """Free the networks and their threads."""
        self._threads.shutdown()
        for detector in self._detectors:
            detector.close()

    def _may_be_inside(self, index: int, pixels: Array) -> bool:
        """One view gives no distance, so any landmark whose ray crosses the box counts."""
        if not len(pixels):
            return False
        camera = self._rig.cameras[index]
        ranges = ranges_to([self._box], camera.pose[:3, 3], rays(camera, pixels.reshape(-1, 2)))
        return bool(np.isfinite(ranges).any())


def _spheres(hand: Hand) -> Array:
    """The capsule that the controller avoids, and the fingertips just beyond it."""
    along = hand.palm - hand.elbow
    tip = hand.palm + _FINGERS_M * along / np.linalg.norm(along)
    return np.column_stack([np.linspace(hand.elbow, tip, 9), np.full(9, hand.radius)])
