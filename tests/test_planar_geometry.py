import numpy as np
import pyrvo
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.stats import norm

from foresight_isaac.geometry import fastmath, planar
from foresight_isaac.geometry.orca import closest_allowed
from foresight_isaac.geometry.polyline import arclength, interpolate
from foresight_isaac.geometry.routes import Roadmap
from foresight_isaac.sim import walking


def route(walls, start, goal, radius=0.3):
    roadmap, goal = Roadmap(np.array(walls, float), radius), np.array(goal, float)
    return roadmap.route(np.array(start, float), goal, roadmap.costs_to(goal))


def test_polynomials_match_the_functions_they_replace():
    angles = np.linspace(-2 * np.pi, 2 * np.pi, 501, dtype=np.float32)
    pairs = np.array([fastmath.sin_cos(angle) for angle in angles])
    np.testing.assert_allclose(pairs.T, [np.sin(angles), np.cos(angles)], atol=1e-5)
    values = np.linspace(-40, 40, 1601, dtype=np.float32)
    np.testing.assert_allclose(
        [fastmath.normal_cdf(z) for z in values], norm.cdf(values), atol=2e-6
    )
    np.testing.assert_allclose(
        [fastmath.softplus(z) for z in values], np.logaddexp(0, values), atol=2e-5
    )
    np.testing.assert_allclose(
        [fastmath.silu(z) for z in values], values / (1 + np.exp(-values)), atol=3e-6
    )


def test_segment_distances_match_dense_sampling(rng):
    for a, b, c, d in rng.uniform(-2, 2, (100, 4, 2)):
        sampled = cdist(np.linspace(a, b, 300), np.linspace(c, d, 300)).min()
        exact = planar.path_distance(np.array([a, b]), np.array([[*c, *d]]))
        assert sampled - 0.015 < exact <= sampled + 1e-12


def test_interpolation_matches_numpy(rng):
    knots, values, at = np.sort(rng.random(6)), rng.random((6, 2)), np.linspace(-0.5, 1.5, 41)
    expected = np.column_stack([np.interp(at, knots, column) for column in values.T])
    np.testing.assert_allclose(interpolate(at, knots, values), expected)


def test_a_route_leaves_a_dead_end():
    cup = [[2, -2, 2, 2], [2, 2, -1, 2], [2, -2, -1, -2]]
    found = route(cup, [1, 0], [4, 0])
    assert planar.path_distance(found, np.array(cup, float)) >= 0.3
    taut = np.hypot(2, 2) + 3 + np.hypot(2, 2)
    assert taut < arclength(found)[-1] < taut + 3.5


@pytest.mark.parametrize(("door", "passable"), [(0.7, True), (0.55, False)])
def test_a_route_needs_a_door_as_wide_as_the_disc(door, passable):
    room = [[0, 0, 4, 0], [0, 4, 4, 4], [0, 0, 0, 4], [4, 0, 4, 2], [4, 2 + door, 4, 4]]
    assert (route(room, [1, 0.5], [6, 0.5]) is not None) == passable


def test_routes_among_random_walls_are_clear(rng):
    found = 0
    for _ in range(30):
        starts = rng.uniform(1, 9, (8, 2))
        walls = np.hstack([starts, (starts + rng.uniform(-3, 3, (8, 2))).clip(1, 9)])
        path = route(walls, [0, 0], [10, 10])
        assert planar.path_distance(path, walls) >= 0.3 - 1e-9
        found += len(path) > 2
    assert found > 20


def test_the_allowed_velocity_is_the_constrained_optimum(rng):
    for _ in range(50):
        angles, wanted = rng.uniform(0, 2 * np.pi, 5), rng.uniform(-2, 2, 2)
        planes = np.column_stack([np.cos(angles), np.sin(angles), -rng.random(5)])
        rules = lambda v, p=planes: [*(p[:, :2] @ v - p[:, 2]), 1 - v @ v]  # noqa: E731
        best = minimize(
            lambda v, w=wanted: (v - w) @ (v - w),
            [0, 0],
            constraints={"type": "ineq", "fun": rules},
            tol=1e-12,
        )
        np.testing.assert_allclose(closest_allowed(*wanted, 1.0, planes, 0), best.x, atol=1e-4)


def rvo2_velocities(people, preferred, walls=()):
    simulator = pyrvo.RVOSimulator()
    simulator.set_time_step(0.1)
    horizons = walking.ORCA_HORIZON_S, walking.ORCA_WALL_HORIZON_S
    simulator.set_agent_defaults(walking.SIGHT_M, walking.ORCA_NEIGHBOURS, *horizons, 0.25, 1.5)
    for x0, y0, x1, y1 in walls:
        simulator.add_obstacle([(x0, y0), (x1, y1)])
    simulator.process_obstacles()
    for body, wish in zip(people, preferred, strict=True):
        agent = simulator.add_agent(tuple(body[:2]))
        simulator.set_agent_velocity(agent, tuple(body[2:4]))
        simulator.set_agent_pref_velocity(agent, tuple(wish))
    simulator.do_step()
    return np.array([simulator.get_agent_velocity(n).to_tuple() for n in range(len(people))])


@pytest.mark.parametrize(("half_width", "walls"), [(5, []), (2, []), (2, [[-50, -2.3, 50, -2.3]])])
def test_orca_agrees_with_rvo2(rng, half_width, walls):
    errors, robot = [], np.array([1e3, 1e3, 0, 0, 0.3])
    for _ in range(30):
        motion = [rng.uniform(-half_width, half_width, (14, 2)), rng.uniform(-1, 1, (14, 2))]
        people, preferred = (
            np.column_stack([*motion, np.full(14, 0.25)]),
            rng.uniform(-1, 1, (14, 2)),
        )
        segments = np.array(walls, float).reshape(-1, 4)
        ours = walking.orca_velocities(
            people, preferred, np.full(14, 1.5), np.ones(14), robot, segments, 0.1
        )
        errors.append(np.abs(ours - rvo2_velocities(people, preferred, walls)).max())
    assert max(errors) < 2e-3
