"""A hand that is not detected is not absent."""

import numpy as np
import pytest

from tests.bridge.doubles import Fixed, hand_at, make_loop, tick_for

INSIDE, OUTSIDE = [0.95, -0.65, 1.1], [0.95, -0.9, 1.1]


@pytest.fixture
def watched(rig, layout):
    """Shows the cameras something for a while; returns whether the arm is then moving."""
    loop, _ = make_loop(rig, layout, Fixed([0.1, 0, 0, 0, 0, 0, 0]))
    loop.start()

    def show(*hands, seconds=1.0, **doubts):
        rig.vision.shown = {"hands": hands, **doubts}
        tick_for(loop, seconds)
        assert loop.fault is None
        return bool(np.abs(loop.state.speeds).max() > 0)

    return loop, show


def test_a_lost_hand_grows_and_holds_the_arm_until_the_operator_clears_it(watched):
    loop, show = watched
    assert show(hand_at(INSIDE))
    assert show(seconds=0.06)
    assert 0.15 < loop.controller.seen.hands[0].radius < 0.25
    assert not show(seconds=10)
    assert loop.waiting == "a hand was lost"
    assert loop.controller.seen.held_back
    loop.memory.forget_lost()
    assert show()


@pytest.mark.parametrize("id", [1, 2])
def test_a_lost_hand_can_be_found_again(watched, id):
    _, show = watched
    show(hand_at(INSIDE))
    assert not show()
    assert show(hand_at(np.add(INSIDE, 0.05), id))


def test_a_hand_seen_to_leave_is_forgotten(watched):
    loop, show = watched
    show(hand_at(INSIDE))
    show(hand_at(OUTSIDE))
    assert show()
    assert loop.controller.seen.hands == ()


def test_another_hand_does_not_stand_in_for_a_lost_one(watched):
    _, show = watched
    beside = hand_at(np.add(INSIDE, 0.05), id=2)
    assert show(hand_at(INSIDE), beside)
    assert not show(beside)
    assert not show(beside, hand_at([0.9, 1.5, 1.1], id=3))


@pytest.mark.parametrize("doubt", ["one_view", "unexplained"])
def test_what_cannot_be_placed_stops_the_arm_even_if_it_flickers(watched, doubt):
    _, show = watched
    assert show()
    assert not show(seconds=0.06, **{doubt: True})
    assert not show(seconds=0.3)
    assert show()


def test_clearing_does_not_forget_a_hand_in_sight(watched):
    loop, show = watched
    show(near := hand_at([0.3, 0.2, 0.5]))
    loop.memory.forget_lost()
    assert loop.memory.hands(loop.rig.clock.now())
    assert not show(near)
