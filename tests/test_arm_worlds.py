"""The simulated arm's surroundings: its errors, the person's hand, and the judge."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import Command
from foresight_isaac.geometry import panda
from foresight_isaac.scenario.hand_shape import PARTS, hand_pose
from foresight_isaac.scenario.loading import load_scenario
from foresight_isaac.scenario.shelf_layout import hand_routine
from foresight_isaac.sim.arm_geometry import PERSON, ArmGeometry
from foresight_isaac.sim.headless import run_episode
from foresight_isaac.sim.webcams import Webcams
from foresight_isaac.stage.scenes import build_stage

OPEN = [panda.OPEN_WIDTH / 2] * 2


class Steady:
    """Asks for one velocity, and keeps what it is told."""

    def __init__(self, first_joint=0.0, grip=False):
        self.command = Command(velocity=np.eye(7)[0] * first_joint, grip=grip)

    def reset(self, seed=0):
        self.seen = []

    def step(self, observation):
        self.seen.append(observation)
        return self.command


def routine(seed, **keys):
    layout = load_scenario("shelf-hand", {f"hand.{k}": v for k, v in keys.items()}).layout(seed)
    return layout, hand_routine(layout, layout.scenario.hand)


def test_the_controller_is_told_a_scene_that_is_3_mm_out():
    planner = Steady()
    _, _, truth = run_episode("shelf", planner, 4, {"timeout_s": 0.1})
    told = planner.seen[-1]
    errors = np.subtract(*([s.position for s in each] for each in (told.obstacles, truth.solids)))
    assert np.linalg.norm([*errors, told.target - truth.target], axis=1) == pytest.approx(0.003)
    assert np.ptp(errors, axis=0).min() > 0.003, "each has its own direction"
    names = [solid.name for solid in truth.solids]
    assert told.place - truth.place == pytest.approx(errors[names.index("upper board")])


def test_the_true_delay_is_drawn_from_20_to_40_ms_and_is_enforced():
    scenario = load_scenario("shelf", {"timeout_s": 0.3})
    delays = [0.03 + scenario.layout(seed).delay_error() for seed in range(30)]
    assert 0.02 <= min(delays) < 0.023
    assert 0.037 < max(delays) <= 0.04
    early, late = (
        run_episode(scenario, Steady(0.1), int(f(delays))) for f in (np.argmin, np.argmax)
    )
    assert late.result.details["delay_s"] == pytest.approx(max(delays))
    lead = (early.trace["robot"][-1, 0] - late.trace["robot"][-1, 0]) / 0.1
    assert lead == pytest.approx(np.ptp(delays), abs=0.004)  # Within a physics step.


def test_the_hand_keeps_reaching_and_never_passes_its_top_speed():
    peaks = []
    for seed in range(3):
        layout, hand = routine(seed, changes_target=0.7)
        palms = np.array([hand.at(time).palm for time in np.arange(0, 120, 0.02)])
        peaks.append(np.linalg.norm(np.diff(palms, axis=0), axis=1).max() / 0.02)
        is_near = np.linalg.norm(palms - layout.target, axis=1) < 0.4
        assert 7 <= (np.diff(is_near.astype(int)) == 1).sum() <= 14
    assert 1.4 < max(peaks) <= 1.5


def test_the_routine_does_not_depend_on_when_it_is_asked():
    (_, eager), (_, patient) = routine(5), routine(5)
    eager.at(60)
    for time in np.arange(0, 60, 1.7):
        assert np.array_equal(eager.at(time).palm, patient.at(time).palm)


def test_a_box_moves_only_with_the_hand_and_is_set_down_where_it_is_said_to_be():
    layout, hand = routine(1, moves_box=1)
    times = np.arange(0, 40, 0.05)
    moments = [hand.at(time) for time in times]
    palms, boxes = (np.array([moment[k] for moment in moments]) for k in (0, 2))
    steps, box = np.nonzero(np.abs(np.diff(boxes, axis=0)).max(2) > 1e-9)
    assert len(steps) > 20
    assert np.diff(boxes, axis=0)[steps, box, :3] == pytest.approx(np.diff(palms, axis=0)[steps])
    for step in np.setdiff1d(np.arange(1, len(times) - 1), [steps, steps + 1]):
        told = [(*solid.position, *solid.rpy) for solid in hand.last_set_down(times[step])]
        np.testing.assert_allclose(told, boxes[step], atol=1e-9)
    assert hand.last_set_down(40) != layout.boxes


def test_the_webcams_are_late_noisy_and_sometimes_blind(rng):
    layout, hand = routine(2)
    cameras = Webcams(layout.scenario.hand.webcams, hand, rng)
    asked = [(time, cameras.latest(time)) for time in np.arange(0, 120, 0.02)]
    ages = [time - sight.captured for time, sight in asked]
    assert 0.05 <= min(ages) < max(ages) <= 0.1 + 1 / 30
    sights = {sight.captured: sight.hands for _, sight in asked}
    errors = np.array([h.palm - hand.at(time).palm for time, seen in sights.items() for h in seen])
    assert len(sights) == pytest.approx(3600, abs=3)
    assert 1 - len(errors) / len(sights) == pytest.approx(0.06, abs=0.025)
    assert errors.std(0) == pytest.approx(0.005, rel=0.1)


def test_the_hand_passes_through_the_arm_and_is_counted():
    across = {"hand.rest": [0.3, 0.3, 0.6], "hand.via": [0.3, 0, 0.6], "hand.first_s": [0, 0]}
    result, trace, layout = run_episode("shelf-hand", Steady(), 0, across | {"timeout_s": 1})
    assert result.outcome == "collision"
    assert result.details["hand_contacts"] == result.contacts > 0
    assert np.abs(trace["robot"][:, :7] - layout.start).max() < 1e-4


@pytest.mark.parametrize("tracked", [True, False])
def test_a_hand_that_is_seen_nearby_stops_any_planner_and_keeps_the_fingers_open(tracked):
    keys = {"hand.rest": [0.3, -0.35, 0.4], "hand.first_s": [9, 9], "hand.tracked": tracked}
    planner = Steady(0.2, grip=True)
    _, trace, _ = run_episode("shelf-hand", planner, 0, keys | {"timeout_s": 0.4})
    moved = np.abs(trace["robot"][-1] - trace["robot"][0])[[0, 7]]
    assert (moved < 1e-4).all() if tracked else (moved > 0.02).all()
    assert (planner.seen[-1].held_back, len(planner.seen[-1].hands)) == (tracked, tracked)


def test_culling_never_hides_the_least_gap(rng):
    layout, hand = routine(3, first_s=[0, 0], rest=[0.3, 0.3, 0.6], via=[0.3, 0, 0.6])
    stage, joints = build_stage(layout), np.append(layout.start, OPEN)
    culled, drift = ArmGeometry(stage, layout), np.array([0, 0.012, 0, 0.004, 0, 0.01, 0.02, 0, 0])
    model, data, touched = culled._model, culled._data, set()
    for time in np.arange(0, 2.4, 0.03):
        joints, (palm, elbow, boxes) = joints + drift * rng.uniform(0, 2, 9), hand.at(time)
        culled.place_ghosts([hand_pose(palm, elbow), *boxes.tolist()])
        least, close = culled.measure(joints, np.full(3, 3.0), held=True)
        gaps = [mujoco.mj_geomDistance(model, data, a, b, 10, None) for a, b, _ in culled._pairs]
        assert least == min(gaps)
        touched |= close.keys()
    assert PERSON in touched


def test_the_judge_has_the_hand_where_its_parts_say(rng):
    layout, _ = routine(0)
    geometry, joints = ArmGeometry(build_stage(layout), layout), np.append(layout.start, OPEN)
    ball, boxes = np.array([3.0, 3, 3]), [[*box.position, *box.rpy] for box in layout.boxes]
    for _ in range(20):
        palm, back = ball + rng.normal(0, 0.03, 3), rng.normal(size=3)
        pose = hand_pose(palm, palm + back)
        turn = Rotation.from_euler("xyz", pose[3:])
        assert turn.apply([-1, 0, 0]) == pytest.approx(back / np.linalg.norm(back))
        geometry.place_ghosts([pose, *boxes])
        expected = min(part.distance(turn.inv().apply(ball - palm)) for part in PARTS) - 0.025
        found = geometry.measure(joints, ball, held=True)[1].get(PERSON, 0.001)
        assert found == pytest.approx(min(expected, 0.001), abs=1e-5)
        assert not geometry.measure(joints, ball)[1], "the person may touch an object that lies"


@pytest.mark.parametrize(
    ("scenario", "keys", "message"),
    [
        ("shelf-hand", {"hand.boxes": ["font box"]}, "did you mean 'front box'"),
        ("shelf-hand", {"hand.boxes": ["cup"]}, "is on 'cup', which may not be moved"),
        ("shelf-hand", {"hand.pause_s": [5, 1]}, r"hand.pause_s: expected \[least, most\]"),
        ("reach", {"robot.goal[3]": 0.5}, r"robot.goal\[3\]: expected radians"),
        ("reach", {"robot.goal": [0, 0.3, 0, -1.7, 0, 2, 0]}, "robot.goal: .* mm inside '"),
        ("reach", {"robot": {}}, "robot.goal: missing"),
    ],
)
def test_an_impossible_scene_is_refused(scenario, keys, message):
    with pytest.raises(InputError, match=message):
        run_episode(scenario, Steady(), 0, keys)


def test_a_reach_succeeds_only_at_rest_at_its_goal():
    start = load_scenario("reach").layout(0).start
    keys = {"robot.goal": start + np.eye(7)[0] * 0.05, "obstacles": [], "timeout_s": 0.6}
    result, trace, _ = run_episode("reach", Steady(0.2), 0, keys)
    assert trace["robot"][-1, 0] > start[0] + 0.08
    assert result.outcome == "timeout", "it only passed through"


def test_the_built_in_reach_needs_a_planner():
    assert run_episode("reach", "blind", 0, {"mppi.rollouts": 64}).result.outcome == "collision"
    result, trace, layout = run_episode("reach", None, 0, {"mppi.rollouts": 64})
    assert result.outcome == "success"
    assert np.abs(trace["robot"][-1, :7] - layout.goal).max() <= 0.02
