"""When the arm gives way to a hand, and when it goes."""

import numpy as np
import pytest

from foresight_isaac.api import ArmControlCfg, ArmObservation, Hand, Tubes
from foresight_isaac.control.arm.config import YieldingCfg
from foresight_isaac.control.arm.outline import capsule_gaps
from foresight_isaac.control.arm.reference import Reference
from foresight_isaac.control.arm.transits import without_tube
from foresight_isaac.control.arm.turns import Turns
from foresight_isaac.control.arm.yielding import Yielding
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.forecast.kalman import HandKalman
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel, pack_solids
from foresight_isaac.geometry.spheres import panda_body
from tests.references import nearest_on_segment

TIMES, TARGET = np.linspace(0, 4, 41), np.array([1.0, 0, 0])
ROUTE = np.array([[[time / 4, 0, 0, 0.05]] for time in TIMES])
"""One sphere that takes 4 s to travel the metre to the target."""
BENCH, BOX = (np.array([[1, y, 0, 1, y - 0.3, 0, 0.1]]) for y in (-1.0, -0.1))


def watch(turns, hand, begin, end, progress=2.0):
    for time in np.arange(begin, end, 0.1):
        turns.watch(time, hand, ROUTE, TARGET)
        gate = turns.wait_at(time, progress, TIMES)
    return gate


def test_capsule_gaps_match_numpy(rng):
    spheres, capsules = rng.random((6, 5, 4)), rng.random((2, 3, 7))
    for (pose, index), gap in np.ndenumerate(capsule_gaps(spheres, capsules)):
        c = capsules[pose % 2, index]
        gaps = [
            np.linalg.norm(nearest_on_segment(c[:3] - s[:3], c[3:6] - s[:3])) - s[3] - c[6]
            for s in spheres[pose]
        ]
        assert gap == pytest.approx(min(gaps))


def test_the_arm_waits_outside_until_the_hand_has_come_and_gone():
    turns = Turns(YieldingCfg(zone=0.3))
    assert watch(turns, BENCH, 0, 3) == pytest.approx(4 * (1 - 0.3 - 0.05), abs=0.11)
    assert watch(turns, BOX, 3, 5) < 2.7
    assert watch(turns, BENCH, 5, 5.1) == np.inf


def test_it_does_not_set_out_late_in_a_pause():
    turns = Turns(YieldingCfg())
    watch(turns, BOX, 0, 1)
    turns.watch(1.0, BENCH, ROUTE, TARGET)
    assert watch(turns, BENCH, 6, 7) < np.inf


def test_it_does_not_wait_for_ever_nor_for_someone_far_away():
    turns = Turns(YieldingCfg(patience_s=5))
    assert watch(turns, BENCH, 0, 4.9) < np.inf
    assert watch(turns, BENCH, 4.9, 5.2) == np.inf
    assert watch(Turns(YieldingCfg()), BENCH * [1, 3, 1, 1, 3, 1, 1], 0, 1) == np.inf


def test_an_arm_that_is_already_inside_goes_on():
    assert watch(Turns(YieldingCfg()), BENCH, 0, 1, progress=3.5) == np.inf


@pytest.mark.parametrize(("forecaster", "yields"), [(HandKalman(), True), (None, False)])
def test_only_a_forecast_gives_way_to_a_hand_that_is_still_far_off(forecaster, yields):
    cfg = ArmControlCfg(yielding=YieldingCfg(take_turns=False))
    path = np.array([[turn, 0, 0, -2, 0, 2, 0.8] for turn in (0.0, -1.0)])
    model = CollisionModel(panda_body(cfg.robot.mounts), pack_solids([]))
    reference = Reference(without_tube(path), model, ArmDrive(cfg.robot))
    yielding, crossing = Yielding(cfg, forecaster), panda.tool_point(path.mean(0))
    yielding.begin(reference, None)
    for time in np.arange(0, 0.3, 0.033):
        palm = crossing - [0, 0.55 + 1.2 * (0.3 - time), 0]
        hand = Hand(id=0, palm=palm, elbow=palm - [0, 0.3, 0], covariance=1e-5 * np.eye(3))
        yielding.watch(
            ArmObservation(
                time=time,
                position=path[0],
                velocity=np.zeros(7),
                gripper_width=0.08,
                obstacles=(),
                goal=path[1],
                hands=(hand,),
            )
        )
    advice = yielding.advise(time, reference, 0.0)
    assert (advice.schedule[-1] < 1.4, bool(advice.reason)) == (yields, yields)


@pytest.mark.parametrize("its_turn", [False, True])
def test_in_its_own_turn_the_arm_does_not_slow_for_an_unlikely_reach(its_turn):
    cfg = ArmControlCfg(yielding=YieldingCfg(take_turns=its_turn, patience_s=1))
    path = np.array([[turn, 0, 0, -2, 0, 2, 0.8] for turn in (0.0, -1.0)])
    model = CollisionModel(panda_body(cfg.robot.mounts), pack_solids([]))
    reference = Reference(without_tube(path), model, ArmDrive(cfg.robot))
    crossing = panda.tool_point(path.mean(0))
    palm = crossing - [0, 1.2, 0]

    def forecast(time, hands, times):
        means = np.repeat([[[palm], [crossing - [0, 0.1, 0]]]], len(times), axis=2)
        spread = np.tile(1e-4 * np.eye(3), (*means.shape[:3], 1, 1))
        odds = np.array([[0.7, 0.3]])
        return Tubes(times=times, origins=palm[None], weights=odds, means=means, covariances=spread)

    forecast.reset = lambda: None
    yielding = Yielding(cfg, forecast)
    yielding.begin(reference, None)
    hand = Hand(id=0, palm=palm, elbow=palm - [0, 0.3, 0], covariance=1e-5 * np.eye(3))
    state = {"position": path[0], "velocity": np.zeros(7), "gripper_width": 0.08, "goal": path[1]}
    for time in (0, 2):
        yielding.watch(ArmObservation(time=time, obstacles=(), hands=(hand,), **state))
        advice = yielding.advise(time, reference, 0.0)
    assert bool(advice.reason) != its_turn
