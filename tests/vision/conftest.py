import io
import time
from contextlib import nullcontext
from types import SimpleNamespace

import cv2
import pytest

from franka_bridge import arm
from franka_bridge.calibration import realsense, webcams
from franka_bridge.cli.main import main
from tests.vision.depth_rig import ROBOT, SERIAL
from tests.vision.recordings import PhotographedHand


@pytest.fixture
def bridge(capsys, tmp_path, monkeypatch):
    """Runs `franka-bridge` in an empty folder; returns its status, standard output and error."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(list(map(str, words))), *capsys.readouterr())


@pytest.fixture
def hand(shared_data):
    return PhotographedHand(shared_data)


@pytest.fixture
def operator(monkeypatch):
    """Gives a stand-in arm the next joints each time that Enter is pressed, then types `done`."""

    def follow(poses):
        robot, poses = SimpleNamespace(robot_id=ROBOT), iter(poses)

        class Keyboard(io.StringIO):
            def readline(self):
                joints = next(poses, None)
                robot.joints = joints if callable(joints) else lambda: joints
                return "done\n" if joints is None else "\n"

        monkeypatch.setattr("sys.stdin", Keyboard())
        monkeypatch.setattr(arm, "read_only", lambda host: nullcontext(robot))

    return follow


@pytest.fixture
def wrist(monkeypatch):
    """The connected RealSense replays whichever file is its `recording` at the time."""
    replay = realsense.WristCamera

    class Replayed(replay):
        recording = None

        def __init__(self, serial):
            super().__init__(self.recording)

        def colour(self):
            with replay(self.recording) as camera:
                return camera.colour()

        def depth(self):
            with replay(self.recording) as camera:
                return camera.depth()

    monkeypatch.setattr(realsense, "plugged_in", lambda: [SERIAL])
    monkeypatch.setattr(realsense, "WristCamera", Replayed)
    return Replayed


@pytest.fixture
def usb(monkeypatch):
    """Stand-in webcams that send `images[device]`; None is one that opens but sends nothing."""
    bus = SimpleNamespace(images={}, opened={})

    class Device:
        def __init__(self, device, api):
            self.device, self.options, self.stamps, self.released = device, {}, [], False
            self.set, bus.opened[device] = self.options.__setitem__, self

        def isOpened(self):
            return self.device in bus.images

        def read(self):
            time.sleep(0.003)
            self.stamps.append(time.monotonic())
            return bus.images[self.device] is not None, bus.images[self.device]

        def get(self, option):
            return {cv2.CAP_PROP_POS_MSEC: 1000 * self.stamps[-1]}[option]

        def release(self):
            self.released = True

    monkeypatch.setattr(webcams.cv2, "VideoCapture", Device)
    return bus
