"""Both views, with what the tracker makes of them."""

from collections.abc import Sequence

import cv2
import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Sight
from franka_bridge.calibration.optics import locate
from franka_bridge.calibration.pictures import BAD, GOOD, stacked, titled, write
from franka_bridge.calibration.records import Cameras
from franka_bridge.calibration.webcams import Frame
from franka_bridge.tracking.tracker import Tracker

_WHITE = (255, 255, 255)
_BONES = [[0, 1, 2, 3, 4], [0, 5, 9, 13, 17, 0], *(list(range(k, k + 4)) for k in (5, 9, 13, 17))]


def describe(sight: Sight) -> str:
    """One line."""
    words = [f"hand {hand.id} at {hand.palm.round(2).tolist()} m" for hand in sight.hands]
    words += ["a hand in one view only"] * sight.one_view
    words += ["unexplained foreground"] * sight.unexplained
    return sight.fault or "; ".join(words) or "clear"


def draw(rig: Cameras, tracker: Tracker, frames: Sequence[Frame], sight: Sight) -> Array:
    """Landmarks in white, each 3D hand and forearm in blue, and unexplained changes in red."""
    panels = []
    for index, camera in enumerate(rig.cameras):
        image = frames[index].image.copy()
        changed = cv2.resize(tracker.foreground.changed[index].view(np.uint8), camera.lens.size) > 0
        image[changed] = image[changed] // 2 + np.array(BAD, np.uint8) // 2
        for hand in sight.hands:
            pixels, shown = locate(camera, np.linspace(hand.palm, hand.elbow, 12))
            if len(line := np.rint(pixels[shown]).astype(np.int32)):
                cv2.polylines(image, [line], False, GOOD, 6, cv2.LINE_AA)
                cv2.circle(image, line[0].tolist(), 16, GOOD, -1, cv2.LINE_AA)
                write(image, str(hand.id), line[0, 0] - 5, line[0, 1] + 6, _WHITE)
        for marks in np.rint(tracker.detections[index].pixels).astype(np.int32):
            cv2.polylines(image, [marks[bone] for bone in _BONES], False, _WHITE, 2, cv2.LINE_AA)
        panels.append(image)
    return titled(stacked([panels]), describe(sight))
