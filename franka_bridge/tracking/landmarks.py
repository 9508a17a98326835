"""Hands in one camera's images, as 21 landmarks each."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import mediapipe as mp
import numpy as np
from mediapipe.tasks.python import BaseOptions, vision

from foresight_isaac.core.arrays import Array, lengths
from franka_bridge.calibration.records import Lens
from franka_bridge.calibration.webcams import Frame
from franka_bridge.tracking.model import read_model

MOST_HANDS = 4
_TILE_FOCALS, _TILE_STEP = 0.6, 0.7  # A tile is 0.6 m wide at a metre; the overlap holds a hand.
_WINDOW_PIXELS, _WINDOW_HANDS, _GREY = 512, 2.5, (128, 128, 128)
_PATIENCE_FRAMES, _LONGEST_STEP_S = 5, 0.1


@dataclass(frozen=True)
class Detections:
    """Landmark pixels [hands, 21, 2] at a time."""

    time: float
    pixels: Array

    def rewound(self, time: float, before: "Detections") -> Array:
        """Where these hands were at a slightly earlier time, given the camera's previous image."""
        if not len(before.pixels) or self.time - before.time > _LONGEST_STEP_S:
            return self.pixels
        share = np.clip((self.time - time) / max(self.time - before.time, 1e-6), 0, 1)
        apart = _apart(self.pixels, before.pixels)
        steps = before.pixels[apart.argmin(1)] - self.pixels
        return self.pixels + share * steps * (apart.min(1) < 1)[:, None, None]


class HandDetector:
    """Finds and follows hands in one camera's images.

    MediaPipe searches at 192 pixels square, which misses a hand a metre from a wide webcam. So one
    landmarker searches a tile of each image in turn, and each hand found gets its own, which
    follows it in a close-up.
    """

    def __init__(self, lens: Lens) -> None:
        side = min(_TILE_FOCALS * lens.focal[0], *lens.size)
        counts = (1 + np.ceil((np.array(lens.size) - side) / (_TILE_STEP * side))).astype(int)
        axes = map(np.linspace, [side / 2] * 2, np.array(lens.size) - side / 2, counts)
        self._tiles = itertools.cycle([(np.array(xy), side) for xy in itertools.product(*axes)])
        self._rests = itertools.cycle([False, True])
        with _quiet():
            self._searcher = _Landmarker(follows=False)
            self._followers = [_Follower() for _ in range(MOST_HANDS)]

    def detect(self, frame: Frame) -> Detections:
        """Every hand, once. MediaPipe's left and right labels are unreliable, and are dropped."""
        hands: list[Array] = []
        for follower in sorted(self._followers, key=lambda follower: follower.misses):
            if follower.busy and (marks := follower.follow(frame.image, hands)) is not None:
                hands.append(marks)
        idle = [follower for follower in self._followers if not follower.busy]
        if idle and not (len(hands) > 0 and next(self._rests)):
            marks = self._searcher.find(frame.image, *next(self._tiles), hidden=hands)
            if marks is not None and not is_repeat(marks, hands):
                idle[0].take(marks)
                hands.append(marks)
        return Detections(frame.time, np.reshape(hands, (-1, 21, 2)))

    def close(self) -> None:
        """Free the networks."""
        for landmarker in (self._searcher, *self._followers):
            landmarker.close()


class _Landmarker:
    """One hand at most, in a square window. One that `follows` searches only when lost."""

    def __init__(self, follows: bool) -> None:
        mode = vision.RunningMode.VIDEO if follows else vision.RunningMode.IMAGE
        options = vision.HandLandmarkerOptions(BaseOptions(model_asset_buffer=read_model()), mode)
        self._task = vision.HandLandmarker.create_from_options(options)
        self._stamps = itertools.count(0, 33) if follows else None
        self.find(np.zeros((8, 8, 3), np.uint8), np.zeros(2), 8, [])  # The first call is slow.

    def find(self, image: Array, centre: Array, side: float, hidden: list[Array]) -> Array | None:
        """Landmark pixels [21, 2] in the whole image, with the `hidden` hands painted out."""
        scale, corner = _WINDOW_PIXELS / side, centre - side / 2
        zoom = scale * np.column_stack([np.eye(2), -corner])
        window = cv2.warpAffine(image, zoom, (_WINDOW_PIXELS, _WINDOW_PIXELS))
        for marks in hidden:
            outline = cv2.convexHull(np.rint(scale * (marks - corner)).astype(np.int32))
            cv2.fillConvexPoly(window, outline, _GREY)
            cv2.polylines(window, [outline], True, _GREY, int(0.2 * scale * _size(marks)) + 1)
        picture = mp.Image(mp.ImageFormat.SRGB, cv2.cvtColor(window, cv2.COLOR_BGR2RGB))
        if self._stamps is None:
            hands = self._task.detect(picture).hand_landmarks
        else:
            hands = self._task.detect_for_video(picture, next(self._stamps)).hand_landmarks
        return corner + side * np.array([(m.x, m.y) for m in hands[0]]) if hands else None

    def close(self) -> None:
        self._task.close()


class _Follower(_Landmarker):
    """Keeps its window on one hand, and looks there a little longer after losing it."""

    def __init__(self) -> None:
        super().__init__(follows=True)
        self._centre, self._side, self.misses = np.zeros(2), 0.0, _PATIENCE_FRAMES

    @property
    def busy(self) -> bool:
        return self.misses < _PATIENCE_FRAMES

    def take(self, marks: Array) -> None:
        # It has yet to find the hand for itself, which counts as a miss.
        self._centre, self._side, self.misses = marks.mean(0), _WINDOW_HANDS * _size(marks), 1

    def follow(self, image: Array, others: list[Array]) -> Array | None:
        marks = self.find(image, self._centre, self._side, others if self.misses else [])
        if marks is None or is_repeat(marks, others):
            self.misses += 1
            return None
        self._centre, self.misses = marks.mean(0), 0
        self._side += 0.2 * (_WINDOW_HANDS * _size(marks) - self._side)
        return marks


def is_repeat(marks: Array, hands: list[Array]) -> bool:
    """Whether these landmarks [21, 2] lie on one of those hands."""
    return any(_apart(marks[None], hand[None]) < 0.15 for hand in hands)


def _size(marks: Array) -> float:
    return max(float(lengths(np.ptp(marks, axis=0))), 1)


@contextmanager
def _quiet() -> Iterator[None]:
    """MediaPipe's native code writes notes to standard error as it loads, and has no switch."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _apart(these: Array, those: Array) -> Array:
    """Mean distance [N, M] between like landmarks, in sizes of each of the first hands."""
    sizes = np.reshape([_size(marks) for marks in these], (-1, 1))
    return lengths(these[:, None] - those).mean(-1) / sizes
