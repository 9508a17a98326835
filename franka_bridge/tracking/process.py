"""Tracking in a process of its own, so that it never holds the control loop's interpreter lock."""

import ctypes
import multiprocessing
import os
import pickle
import signal
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import Sight
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from franka_bridge.calibration.poses import arm_spheres
from franka_bridge.calibration.records import Cameras

ARM_PADDING_M = 0.04
"""Covers cables, and the arm's travel between an image and the joints that explain it."""
_CONTEXT = multiprocessing.get_context("spawn")
_START_S, _CLOSE_S = 180.0, 3.0


class _Mailbox:
    """Holds the newest value only. Neither side ever waits, even if the other has died."""

    def __init__(self) -> None:
        self._bytes, self._lock = _CONTEXT.RawArray(ctypes.c_char, 8192), _CONTEXT.Lock()
        self._unread = _CONTEXT.RawValue(ctypes.c_int, 0)

    def put(self, value: object, patience_s: float = 0) -> None:
        data = pickle.dumps(value)
        if self._lock.acquire(timeout=patience_s):
            self._bytes.raw, self._unread.value = data, len(data)
            self._lock.release()

    def take(self) -> Any:
        """The value, if there is a new one."""
        if not self._unread.value or not self._lock.acquire(block=False):
            return None
        data, self._unread.value = self._bytes.raw[: self._unread.value], 0
        self._lock.release()
        return pickle.loads(data)


class TrackerProcess:
    """The `Vision` of two cameras. `source` opens their frames, in the other process."""

    def __init__(
        self, rig: Cameras, layout: ShelfLayout, box: Array, source: Callable[[Cameras], Any]
    ) -> None:
        self._sights, self._arm, self._stop = _Mailbox(), _Mailbox(), _Mailbox()
        arguments = rig, layout, box, source, self._sights, self._arm, self._stop
        self._process = _CONTEXT.Process(target=_serve, args=arguments, daemon=True)
        self._sight: Sight | None = None

    def start(self) -> None:
        """Return once there is a first sight, or raise what prevented one."""
        self._process.start()
        deadline = time.monotonic() + _START_S
        while self.alive() and time.monotonic() < deadline:
            if first := self._sights.take():
                break
            time.sleep(0.01)
        else:
            first = self._sights.take() or OSError("the hand tracker did not start")
        if isinstance(first, Exception):
            self.close()
            raise first
        self._sight = first

    def latest(self) -> Sight | None:
        """The newest sight. If the tracker has failed, its `fault` says why."""
        news = self._sights.take()
        if isinstance(news, Exception):
            news = self._sight and replace(self._sight, fault=str(news))
        self._sight = news or self._sight
        return self._sight

    def alive(self) -> bool:
        """Whether the process is running."""
        return self._process.is_alive()

    def tell(self, joints: Array, gripper_width: float, object_position: Array) -> None:
        """Say where the arm [7] and the object's centre [3] are, to explain their images."""
        self._arm.put([*map(float, joints), float(gripper_width), *map(float, object_position)])

    def close(self) -> None:
        """Release the cameras."""
        if self.alive():
            self._stop.put(True, _CLOSE_S)
            self._process.join(_CLOSE_S)
            self._process.kill()
            self._process.join()


def _serve(
    rig: Cameras,
    layout: ShelfLayout,
    box: Array,
    source: Callable[[Cameras], Any],
    sights: _Mailbox,
    arm: _Mailbox,
    stop: _Mailbox,
) -> None:
    # The terminal's signals are for the control loop, which still needs sight while it brakes.
    for number in (signal.SIGINT, signal.SIGTSTP, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    from franka_bridge.tracking.tracker import Tracker

    parent, known = os.getppid(), None
    _known_spheres(layout, np.array([*layout.start, 0, *layout.target]))  # Loads the kernels.
    try:
        with closing(Tracker(rig, box, layout.solids)) as tracker, closing(source(rig)) as frames:
            for pair in frames:
                if stop.take() or os.getppid() != parent:
                    return
                if told := arm.take():
                    known = _known_spheres(layout, np.array(told))
                sights.put(tracker.step(pair, known), patience_s=0.01)
    except (InputError, OSError) as error:
        sights.put(error, patience_s=_CLOSE_S)


def _known_spheres(layout: ShelfLayout, told: Array) -> Array:
    """[S, 4] from the joints [7], the gripper's width and the object's centre [3]."""
    arm = arm_spheres(told[:7], layout.scenario.robot.mounts, told[7])
    spheres = np.vstack([arm, [*told[8:], layout.scenario.object.radius]])
    return spheres + np.array([0, 0, 0, ARM_PADDING_M])
