import numpy as np
import pytest
from scipy.spatial.distance import pdist

from foresight_isaac.geometry.planar import path_distance
from foresight_isaac.scenario.crowd import CrowdScenario
from foresight_isaac.scenario.crowd_layout import draw_crowd_layout
from foresight_isaac.sim import walking
from foresight_isaac.sim.people import make_people

MODELS = ["orca", "social-force", "srfm"]
FAR_AWAY = np.array([500, 500, 0, 0, 0.3])


def layout(crowd, walls=(), seed=0):
    table = {"walls": walls, "robot": {"start": [50, 50], "goal": [60, 50]}, "crowd": crowd}
    return draw_crowd_layout(CrowdScenario.from_table(table), seed)


def walk(scene, seconds, robot=lambda time: FAR_AWAY):
    people = make_people(scene)
    frames = np.full((round(10 * seconds), scene.population, 2), np.nan)
    for step, frame in enumerate(frames):
        people.decide(step / 10, 0.1, robot(step / 10))
        frame[people.ids] = people.positions
        people.walk(0.1)
    return frames, people


@pytest.mark.parametrize("model", MODELS)
def test_people_go_round_a_wall_and_arrive(model):
    flow = {"count": 5, "start": [0, -2, 2, 2], "goal": [8, -2, 9, 2]}
    scene = layout({"model": model, "flows": [flow]}, walls=[[5, -4, 5, 4]])
    frames, people = walk(scene, 40)
    assert len(people.ids) == 0
    for track, arrival in zip(frames.swapaxes(0, 1), scene.arrivals, strict=True):
        track = track[~np.isnan(track[:, 0])]
        assert path_distance(track, scene.walls) > 0.24
        assert np.linalg.norm(track[-1] - arrival.goal) < 0.6


@pytest.mark.parametrize("model", MODELS)
def test_compliance_sets_how_far_people_give_way(model):
    def closest(compliance):
        flow = {"count": 1, "start": [0, 0.1], "goal": [10, 0.1], "compliance": compliance}
        frames, _ = walk(
            layout({"model": model, "flows": [flow]}), 12, lambda _: np.array([5, 0, 0, 0, 0.3])
        )
        return np.nanmin(np.linalg.norm(frames - [5, 0], axis=-1))

    assert closest(0.0) < 0.13 < closest(0.1) < closest(1.0)


def test_orca_people_keep_apart_at_their_own_speeds():
    flows = [{"count": 16, "between": [[-7, -2, -5, 2], [5, -2, 7, 2]], "speed": [0.6, 1.4]}]
    scene = layout({"flows": flows})
    frames, _ = walk(scene, 8)
    assert min(np.nanmin(pdist(frame)) for frame in frames) > 0.48
    walked = np.nanmedian(np.linalg.norm(np.diff(frames, axis=0), axis=-1), axis=0) * 10
    assert np.corrcoef(walked, [arrival.speed for arrival in scene.arrivals])[0, 1] > 0.9


def test_srfm_is_the_published_formula():
    people = np.array([[0, 0, 1, 0, 0.3], [1, 1, 0, 0, 0.3]], float)
    preferred, robot = np.array([[1.2, 0], [0, 0]]), np.array([0, -1, 0, 0, 0.2])
    forces = walking.FORCE_MODELS["srfm"]
    found = walking.force_velocities(
        people, preferred, np.full(2, 9.0), np.ones(2), robot, np.empty((0, 4)), 0.067, forces
    )
    weight = 0.4 + 0.6 * (1 + np.cos(np.pi / 4)) / 2
    from_person = 2 * np.exp((0.6 - np.sqrt(2)) / 0.89) * weight * -np.sqrt([0.5, 0.5])
    from_robot = 7.93 * np.exp((0.5 - 1) / 0.99) * np.array([0, 1])
    expected = [1, 0] + 0.067 * (np.array([0.2 / 0.6, 0]) + from_person + from_robot)
    np.testing.assert_allclose(found[0], expected)


def test_nobody_is_placed_inside_a_pillar():
    pillar = [[1, 1, 3, 1], [3, 1, 3, 3], [3, 3, 1, 3], [1, 3, 1, 1]]
    scene = layout({"flows": [{"count": 20, "start": [0, 0, 4, 4], "goal": [9, 2]}]}, pillar)
    assert all(np.abs(arrival.start - 2).max() > 1 for arrival in scene.arrivals)


def test_respawning_keeps_the_crowd_up():
    flow = {"count": 6, "start": [0, 0, 1, 6], "goal": [9, 0, 10, 6], "respawn": True}
    frames, _ = walk(layout({"flows": [flow]}), 50)
    assert np.mean((~np.isnan(frames[..., 0])).sum(1)) == pytest.approx(6, abs=0.6)


@pytest.mark.parametrize("replayed", [False, True])
def test_an_arrival_beside_the_robot_is_delayed_and_not_dropped(tmp_path, replayed):
    crowd = {"flows": [{"count": 1, "start": [0, 0], "goal": [8, 0], "speed": 1.0}]}
    if replayed:
        path = tmp_path / "walk.txt"
        path.write_text("".join(f"{10 * n} 1 {0.4 * n} 0\n" for n in range(21)))
        crowd = {"model": "replay", "recording": str(path), "start_s": 0}
    frames, people = walk(
        layout(crowd), 10, lambda t: np.array([0, 1.5, 0, 0, 0.3]) if t < 3 else FAR_AWAY
    )
    assert np.isnan(frames[:30]).all()
    np.testing.assert_allclose(frames[[30, 80], 0], [[0, 0], [5, 0]], atol=1e-6)
    assert people.delays == pytest.approx([3.0])


def test_the_robot_is_never_placed_inside_a_pillar():
    pillar = [[1, 1, 3, 1], [3, 1, 3, 3], [3, 3, 1, 3], [1, 3, 1, 1]]
    robot = {"start": [0.5, 0.5, 4, 3], "goal": [1, 0, 3, 4]}
    scenario = CrowdScenario.from_table({"walls": pillar, "robot": robot})
    for scene in (draw_crowd_layout(scenario, seed) for seed in range(30)):
        assert (np.abs(scene.start - 2).max() > 1) == (np.abs(scene.goal - 2).max() > 1)


def test_forces_from_the_grid_equal_the_sum_over_all_pairs(rng):
    people = np.column_stack([rng.uniform(-15, 15, (120, 2)), np.zeros((120, 2)), [0.25] * 120])
    forces, still = walking.FORCE_MODELS["srfm"], np.zeros((120, 2))
    found = walking.force_velocities(
        people, still, np.full(120, 99.0), np.zeros(120), FAR_AWAY, np.empty((0, 4)), 1.0, forces
    )
    offsets = people[:, None, :2] - people[:, :2]
    distances = np.linalg.norm(offsets, axis=-1, keepdims=True) + 99 * np.eye(120)[..., None]
    pushes = 0.7 * 2 * np.exp((0.5 - distances) / 0.89) * offsets / distances
    np.testing.assert_allclose(found, (pushes * (distances < 6)).sum(1), atol=1e-9)


@pytest.mark.parametrize("model", ["orca", "social-force"])
def test_a_group_closes_up_after_a_stranger_splits_it(model):
    group = {"count": 3, "group": 3, "start": [0, 0], "goal": [40, 0], "speed": 1.2}
    stranger = {"count": 1, "start": [4, 0.3], "goal": [4, 0.3], "speed": 0}
    frames, _ = walk(layout({"model": model, "flows": [group, stranger]}), 12)
    np.testing.assert_allclose(frames[0, :3], [[0, -0.7], [0, 0], [0, 0.7]], atol=1e-9)
    spreads = [pdist(frame[:3]).max() for frame in frames]
    assert spreads[-1] < min(max(spreads), 2.3)


def test_a_standing_group_is_a_ring():
    flow = {"count": 5, "group": 5, "start": [3, 4], "goal": [3, 4], "speed": 0}
    frames, _ = walk(layout({"flows": [flow]}), 2)
    np.testing.assert_allclose(frames[-1].mean(0), [3, 4])
    np.testing.assert_allclose(np.sort(pdist(frames[-1]))[:5], 0.7)


def test_people_stop_and_turn_as_often_as_asked():
    flow = {"count": 20, "start": [0, 0, 0, 4000], "goal": [1e5, 2000], "speed": 1.0}
    frames, _ = walk(layout({"flows": [flow | {"stops_per_min": 6, "turns_per_min": 3}]}), 60)
    steps = np.diff(frames, axis=0) * 10
    stopped = np.linalg.norm(steps, axis=-1) < 0.01
    # Each minute of plain walking brings six stops of 2 s and three turns of 1.5 s.
    assert stopped.mean() == pytest.approx(12 / 76.5, rel=0.25)
    assert (~stopped & (steps[..., 0] < 0.6)).mean() == pytest.approx(4.5 / 76.5, rel=0.3)


def test_those_who_respawn_come_from_the_inflow():
    flow = {"count": 4, "start": [2, 0, 9, 4], "goal": [0, 2], "respawn": True, "inflow": [12, 2]}
    arrivals = layout({"flows": [flow]}).arrivals
    assert {(person.time > 0, person.start[0] == 12) for person in arrivals} == {(0, 0), (1, 1)}


def test_a_fork_leaves_its_original_alone():
    scene = layout(
        {"flows": [{"count": 6, "start": [0, 0, 3, 3], "goal": [5, 0], "due_s": [0, 2]}]}
    )
    people = make_people(scene)
    paths = []
    for crowd in (people.fork(), people):
        for step in range(30):
            crowd.decide(step / 10, 0.1, FAR_AWAY)
            crowd.walk(0.1)
        paths.append(crowd.bodies)
    assert len(paths[0])
    np.testing.assert_equal(*paths)
