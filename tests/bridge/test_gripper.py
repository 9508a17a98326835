"""The troubles of a real Franka hand, which the simulator does not have."""

import threading

import numpy as np
import pytest

from franka_bridge.faults import Fault
from franka_bridge.gripper import COMMAND_TIMEOUT_S, MAX_MISSES, READING_TIMEOUT_S
from franka_bridge.simulated.ideal import IdealHand
from tests.bridge.doubles import Fixed, eventually, hand_at, ideal_rig, make_loop, tick_for


class SlowHand(IdealHand):
    """Its grasp ends only once `free` is set. It has no `move`, which can hang on an object."""

    def __init__(self):
        super().__init__()
        self.free, self.calls = threading.Event(), []

    def grasp(self, width, *_):
        self.calls.append("grasp")
        self.free.wait()
        return "stop" not in self.calls[-1:] and super().grasp(width)

    def stop(self):
        self.calls.append("stop")


@pytest.fixture
def slow(layout):
    with ideal_rig(layout, device := SlowHand()) as rig:
        loop, rows = make_loop(rig, layout, Fixed([0.1] * 7, grip=True))
        loop.start()
        yield loop, rows, device
        device.free.set()


def test_the_loop_goes_on_and_the_arm_waits_while_a_grasp_blocks(slow):
    loop, rows, device = slow
    tick_for(loop, 1)
    assert device.calls == ["grasp"]
    assert loop.driving
    assert not np.any([row["command"] for row in rows])
    assert loop.controller.seen.held_back
    device.free.set()
    eventually(lambda: loop.rig.gripper.is_at(True))
    loop.tick()
    assert rows[-1]["command"].all()


def test_a_grasp_that_hangs_and_ignores_stop_is_a_lasting_fault(slow):
    loop, rows, _ = slow
    tick_for(loop, COMMAND_TIMEOUT_S + 0.5)
    assert next(row for row in rows if row.get("fault") == "gripper")["t"] > COMMAND_TIMEOUT_S
    with pytest.raises(Fault, match="took over"):
        loop.clear()


def test_closing_waits_for_a_near_hand_and_halts_for_one_that_comes(slow):
    loop, _, device = slow
    near = {"hands": (hand_at([0.3, 0.25, 0.5]),)}
    loop.rig.vision.shown = near
    tick_for(loop, 1)
    assert device.calls == []
    loop.rig.vision.shown = {"hands": (hand_at([0.3, 1.5, 0.5]),)}
    tick_for(loop, 0.7)
    assert device.calls == ["grasp"]
    loop.rig.vision.shown = near
    loop.tick()
    eventually(lambda: device.calls == ["grasp", "stop"])


def test_a_fault_never_lets_go(slow):
    loop, _, device = slow
    device.free.set()
    tick_for(loop, 1)
    loop.rig.vision.running = False
    loop.controller.command = Fixed(grip=False).command
    tick_for(loop, 1)
    loop.rig.gripper.close()
    assert loop.fault is not None
    assert device.calls == ["grasp"]
    assert device.width == 0.05


def test_the_fingers_do_not_open_until_the_arm_rests(slow):
    loop, rows, device = slow
    device.free.set()
    tick_for(loop, 1.5)
    loop.controller.command = Fixed([0.1] * 7, grip=False).command
    loop.tick()
    assert rows[-1]["speeds"].all()
    assert loop.rig.gripper._wish is None
    tick_for(loop, 1)
    assert device.width == 0.08


def test_a_width_that_blocks_is_cached_and_then_a_fault(layout):
    answering = threading.Event()

    class Mute:
        state = IdealHand().state
        width = property(lambda _: answering.wait() and 0.08)

    with ideal_rig(layout, Mute()) as rig:
        rig.clock.gripper = None
        loop, rows = make_loop(rig, layout, Fixed([0.1] * 7))
        loop.start()
        tick_for(loop, READING_TIMEOUT_S - 0.1)
        assert rows[-1]["command"].all()
        assert rows[-1]["robot"][7] == 0.08
        tick_for(loop, 0.2)
        assert loop.fault.kind == "gripper"
        answering.set()


def test_grasps_that_claim_success_with_empty_fingers_become_a_fault(layout):
    class Empty(IdealHand):
        def grasp(self, *_):
            return super().grasp(0.0)

    with ideal_rig(layout, Empty()) as rig:
        for _ in range(MAX_MISSES):
            rig.gripper.check()
            for closed in (False, True):
                rig.gripper.want(closed)
                eventually(lambda closed=closed: rig.gripper.is_at(closed))
        with pytest.raises(Fault, match="found no object"):
            rig.gripper.check()
