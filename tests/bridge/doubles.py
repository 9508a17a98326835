"""Stand-ins for time, the cameras, the operator and the controller."""

import time
from contextlib import contextmanager

import numpy as np

from foresight_isaac.core.messages import Command, Hand, Sight
from franka_bridge.gripper import Gripper
from franka_bridge.loop import Loop, Rig
from franka_bridge.runner import WORKSPACE
from franka_bridge.signals import Signals
from franka_bridge.simulated.ideal import IdealArm, IdealHand

BOX = np.array(WORKSPACE)


def hand_at(palm, id=1, age=0.0):
    palm = np.array(palm, float)
    elbow = palm + 0.3 * np.array([0, np.copysign(1, palm[1]), 0])
    return Hand(id=id, palm=palm, elbow=elbow, covariance=1e-5 * np.eye(3), age=age)


def eventually(condition):
    """Wait for another thread, however busy the computer is."""
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


class ManualClock:
    """Jumps ahead, but lets a gripper's thread keep up."""

    def __init__(self):
        self.time, self.gripper = 0.0, None

    def now(self):
        return self.time

    def sleep_until(self, moment):
        self.time = max(self.time, moment)
        if self.gripper is not None:
            eventually(lambda: self.time - self.gripper._read_at < 0.3)


class Cameras:
    """Shows whatever `shown` holds, in images of the present or of `stuck_at`."""

    def __init__(self, clock):
        self.clock, self.shown, self.running, self.stuck_at = clock, {}, True, None

    def start(self):
        pass

    def latest(self):
        return Sight(self.stuck_at or self.clock.now(), **self.shown)

    def alive(self):
        return self.running

    def tell(self, joints, gripper_width, object_position):
        self.told = joints, gripper_width, object_position

    def close(self):
        self.running = False


class Fixed:
    """A controller that asks for one thing, after calling `on_step`."""

    def __init__(self, velocity=(0,) * 7, **fields):
        self.command = Command(velocity=np.array(velocity, float), **fields)
        self.on_step = lambda: None

    def step(self, observation):
        self.seen = observation
        self.on_step()
        return self.command


@contextmanager
def ideal_rig(layout, device=None):
    clock = ManualClock()
    clock.gripper = gripper = Gripper(device or IdealHand(), 0.05, clock)
    try:
        yield Rig(IdealArm(layout.start, clock), gripper, clock, Cameras(clock))
    finally:
        gripper.close()


def make_loop(rig, layout, controller, signals=None):
    """The loop, and the list that its log goes to."""
    rows = []
    return Loop(rig, layout, BOX, controller, signals or Signals(), rows.append), rows


def tick_for(loop, seconds):
    end = loop.time + seconds
    while loop.time < end:
        loop.tick()
