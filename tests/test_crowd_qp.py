from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

from foresight_isaac.api import BaseObservation, Tubes, load_scenario, make_controller, run_episode
from foresight_isaac.control.base import qp_planner
from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.crowd_qp import build_qp
from foresight_isaac.control.base.qp_planner import QpPlanner
from foresight_isaac.control.base.tube_planner import TubePlanner
from foresight_isaac.control.drives import base_drive
from foresight_isaac.control.qp import Solution, certify, solve_qp
from foresight_isaac.core.robots import BaseCfg
from foresight_isaac.forecast.constant_velocity import ConstantVelocity
from foresight_isaac.geometry.planar import path_distance

TIMES = 0.25 * np.arange(1, 9)
FINE = np.linspace(0, 2, 2001)
ROBOTS = {
    "holonomic": BaseCfg(),
    "differential": BaseCfg(drive="differential"),
    "slow ticks": BaseCfg(max_speed=0.6, per_axis_speed=True, max_accel=10, rate_hz=2.5),
}


class Responsive(ConstantVelocity):
    """People who bend from their course, respond at random, and have skewed covariances."""

    def __call__(self, tracks, robot, walls):
        tubes, count = super().__call__(tracks, robot, walls), len(tracks.ids)
        rng = np.random.default_rng(count)
        roots = rng.normal(0, 0.1, (count, 1, 1, 2, 2)) * TIMES[:, None, None]
        self.last = replace(
            tubes,
            means=tubes.means + rng.normal(0, 0.1, (count, 1, 1, 2)) * TIMES[:, None] ** 2,
            covariances=roots @ roots.swapaxes(-1, -2),
            response=rng.normal(0, 0.02, (count, 16, 16)),
        )
        return self.last


@pytest.fixture
def solved(monkeypatch):
    """Each (problem, way, result) that planners solve."""
    calls, solve = [], qp_planner.solve_way

    def recording(problem, way):
        calls.append((problem, way, solve(problem, way)))
        return calls[-1][2]

    monkeypatch.setattr(qp_planner, "solve_way", recording)
    return calls


def random_tick(planner, rng, people=8):
    """The observation, the people's velocities and the command, in a random crowd."""
    robot = planner.cfg.robot
    heading, speed = rng.uniform(-2, 2), rng.uniform(0, robot.max_speed)
    velocities = rng.normal(0, 0.7, (people, 2))
    seen = BaseObservation(
        time=0.25,
        position=[0.2, 0.1],
        velocity=speed * np.array([np.cos(heading), np.sin(heading)]),
        heading=heading,
        turn_rate=rng.uniform(-1.5, 1.5),
        goal=[8, -0.3],
        people=rng.uniform([-1, -2], [4, 2], (people, 2)),
        walls=[[-9, -1.0, 9, -1.2], [*rng.uniform([1, 0.2], [3, 1]), 2, 5]],
    )
    planner.reset()
    planner.step(replace(seen, time=0.0, people=seen.people - 0.25 * velocities))
    return seen, velocities, planner.step(seen)


def dense(times, points):
    return np.column_stack([np.interp(FINE, times, axis) for axis in np.transpose(points)])


def swept(robot, seen, plan, knots):
    """Positions at each millisecond. It checks that the plan is within the drive's limits."""
    drive = base_drive(robot)
    before = np.vstack([drive.motion(seen).rates, plan])
    ramps = np.minimum(np.diff(knots), 2 * robot.max_speed / robot.max_accel)
    times = np.append(np.column_stack([knots[:-1], knots[:-1] + ramps - 1e-9]), knots[-1])
    rates = dense(times, np.repeat(before, 2, axis=0)[1:])
    for rate, change in zip(rates[1::50], np.diff(rates, axis=0)[::50], strict=True):
        np.testing.assert_allclose(drive.limit(seen.position, rate), rate, atol=1e-4)
        assert drive.ramp_time(change) <= 0.001 + 1e-6
    middles = (rates[1:] + rates[:-1]) / 2
    if robot.drive == "differential":
        headings = seen.heading + (np.cumsum(middles[:, 1]) - middles[:, 1] / 2) * 0.001
        middles = middles[:, :1] * np.column_stack([np.cos(headings), np.sin(headings)])
    return seen.position + np.vstack([[0, 0], np.cumsum(middles, axis=0) * 0.001])


@pytest.mark.parametrize("kind", [QpPlanner, TubePlanner])
@pytest.mark.parametrize("robot", ROBOTS.values(), ids=ROBOTS)
def test_a_certified_plan_is_safe_along_its_whole_swept_motion(rng, solved, kind, robot):
    cfg = BaseControlCfg(robot=robot)
    planner, certified, tightest = kind(cfg, Responsive()), 0, np.inf
    knots, safe = planner.horizon.knots, 0.55 + cfg.qp.safety_gap
    for _ in range(70):
        seen, velocities, command = random_tick(planner, rng)
        if not command.certificate.feasible:
            continue
        certified += 1
        (plan,) = [
            result.plan for *_, result in solved if result.certificate is command.certificate
        ]
        path = swept(robot, seen, plan, knots)
        assert path_distance(path, seen.walls) >= robot.radius
        # What the base really does in this tick, when it follows the command.
        drive, tick = base_drive(robot), FINE[1 / robot.rate_hz >= FINE]
        motion = drive.motion(seen)
        real = drive.poses(motion, drive.control(motion, command), tick)[:, :2]
        tubes = command.tubes
        for origin, means, spread in zip(
            tubes.origins, tubes.means, tubes.covariances, strict=True
        ):
            person = dense(knots, [origin, *means[0]])
            assert np.linalg.norm(real - person[: len(real)], axis=1).min() >= safe - 1e-4
            gaps = np.linalg.norm(path - person, axis=1)
            tightest = min(tightest, gaps.min() - safe)
            if kind is TubePlanner:
                nearest = max(gaps.argmin(), 1)
                normal = (path - person)[nearest] / gaps[nearest]
                sigma = np.sqrt(normal @ spread[0, knots.searchsorted(FINE[nearest]) - 1] @ normal)
                assert norm.cdf((safe - gaps.min()) / sigma) <= cfg.qp.tube.risk + 0.01
        if kind is TubePlanner:
            early = cfg.qp.tube.fallback_s >= FINE
            unyielding = seen.people[:, None] + velocities[:, None] * FINE[early, None]
            assert np.linalg.norm(unyielding - path[early], axis=2).min() >= safe - 1e-4
    assert 10 < certified < 70
    assert -1e-4 <= tightest < (0.25 if kind is TubePlanner else 0.1)


def test_the_reported_forecast_is_the_response_to_the_plan(rng):
    planner = QpPlanner(BaseControlCfg(), Responsive())
    seen, _, command = random_tick(planner, rng)
    expected = planner.forecaster.last.means_given(command.plan - seen.position)
    np.testing.assert_allclose(command.tubes.means, expected, atol=1e-9)


@pytest.mark.parametrize("robot", ROBOTS.values(), ids=ROBOTS)
def test_solutions_agree_with_a_second_solver(rng, solved, robot):
    planner = QpPlanner(BaseControlCfg(robot=robot), Responsive())
    for _ in range(4):
        random_tick(planner, rng, people=4)
        qp = build_qp(*solved[-1][:2])
        solution, scale = solve_qp(qp), np.diag(qp.hessian) ** -0.5
        rows = np.vstack([np.eye(len(scale)), qp.rows]) * scale
        sides, bounds = np.vstack([rows, -rows]), np.concatenate([qp.lower, -qp.upper])
        sides, bounds = sides[bounds > -1e20], bounds[bounds > -1e20]
        hessian, gradient = qp.hessian * np.outer(scale, scale), qp.gradient * scale
        other = minimize(
            lambda x, h=hessian, g=gradient: (x @ h @ x / 2 + g @ x, h @ x + g),
            0 * scale,
            jac=True,
            constraints={
                "type": "ineq",
                "fun": lambda x, a=sides, b=bounds: a @ x - b,
                "jac": lambda x, a=sides: a,
            },
            tol=1e-12,
            options={"maxiter": 500},
        )
        assert certify(qp, solution).optimal
        np.testing.assert_allclose(solution.x, other.x * scale, atol=2e-3)


def test_the_certificate_does_not_take_the_solvers_word(rng, solved):
    random_tick(QpPlanner(BaseControlCfg(), Responsive()), rng, people=0)
    qp = build_qp(*solved[-1][:2])
    x, multipliers = solve_qp(qp)
    assert certify(qp, Solution(x, multipliers)).optimal
    assert not certify(qp, Solution(x + 3, multipliers)).feasible
    assert not certify(qp, Solution(x * np.nan, multipliers)).feasible
    other_cost = certify(replace(qp, gradient=qp.gradient + 0.1), Solution(x, multipliers))
    assert other_cost.feasible
    assert not other_cost.optimal


def test_the_qp_has_a_solution_in_any_crush(rng, solved):
    planner = TubePlanner(BaseControlCfg(), Responsive())
    for _ in range(30):
        random_tick(planner, rng, people=40)
        qp = build_qp(*solved[-1][:2])
        assert certify(qp, solve_qp(qp)).feasible


def test_a_failed_solver_leaves_the_best_swerve_and_no_claim_to_be_optimal(rng, monkeypatch):
    def failing(qp):
        return Solution(np.nan * qp.gradient, np.nan * qp.lower)

    monkeypatch.setattr(qp_planner, "solve_qp", failing)
    *_, command = random_tick(QpPlanner(BaseControlCfg(), Responsive()), rng, people=0)
    assert np.isfinite(command.velocity).all()
    assert not command.certificate.optimal


def approached(controller, runner, times=(0.0, 0.1, 0.2, 0.3)):
    for time in times:
        seen = BaseObservation(
            time=time, position=[0, 0], velocity=[0, 0], goal=[9, 0], people=[runner(time)]
        )
        command = controller.step(seen)
    return command


def test_both_ways_of_passing_get_a_qp(solved):
    planner = TubePlanner(BaseControlCfg(), ConstantVelocity())
    approached(planner, lambda time: [4 - time, 0], times=(0.0, 0.1))
    ways = [result for problem, _, result in solved if problem is solved[-1][0]]
    assert {np.sign(way.path[8, 1]) for way in ways} == {-1, 1}


def test_the_tube_planner_does_not_bet_its_safety_on_someone_giving_way():
    class Trusting(ConstantVelocity):
        def __call__(self, tracks, robot, walls):
            aside = np.column_stack([-TIMES, 4 * TIMES])
            means = tracks.positions[:, None] + aside
            return Tubes.single(TIMES, tracks.positions, means, 0.01 * TIMES)

    def gap(kind):
        plan = approached(kind(BaseControlCfg(), Trusting()), lambda time: [2.0 - time, 0]).plan
        return np.linalg.norm(plan[:4] - np.outer(1.7 - TIMES[:4], [1, 0]), axis=1).min() - 0.55

    assert gap(QpPlanner) < 0 < BaseControlCfg().qp.safety_gap <= gap(TubePlanner)


@pytest.mark.parametrize("planner", ["linres-tube", "linres", "residual", "sfm", "cv"])
def test_with_no_safe_plan_it_says_so_and_steps_aside(planner):
    command = approached(make_controller(planner), lambda time: [1.8 - 3 * time, 0.1])
    assert not command.feasible
    assert command.certificate.violation > 0.05
    assert command.velocity[1] < -0.1


@pytest.mark.parametrize("drive", ["holonomic", "differential"])
def test_it_turns_round_and_leaves_a_pocket_of_standing_people(drive):
    pocket = [(3.2, y) for y in (-1.4, -0.7, 0, 0.7, 1.4)] + [(2.4, -1.6), (2.4, 1.6)]
    flows = [{"count": 1, "start": p, "goal": p, "speed": 0, "compliance": 0} for p in pocket]
    robot = {"start": [2, 0], "goal": [7, 0], "drive": drive, "heading": 3.0}
    keys = {"walls": [], "crowd.flows": flows, "robot": robot, "timeout_s": 15}
    assert run_episode(load_scenario("corridor", keys), "linres-tube").result.outcome == "success"


@pytest.mark.parametrize("planner", ["linres-tube", "cv"])
def test_however_long_it_has_waited_it_does_not_push_past_someone(planner):
    flow = {"count": 1, "start": [3, 0], "goal": [3, 0], "speed": 0, "compliance": 0}
    walls = [[-1, 0.7, 6, 0.7], [-1, -0.7, 6, -0.7], [-1, -0.7, -1, 0.7]]
    keys = {"walls": walls, "crowd.flows": [flow], "robot": {"start": [0, 0], "goal": [5, 0]}}
    result = run_episode(load_scenario("corridor", keys | {"timeout_s": 30}), planner).result
    assert (result.outcome, result.contacts) == ("timeout", 0)


def test_with_slow_ticks_the_route_takes_no_door_at_which_the_qp_would_stall():
    walls = [[4, -20, 4, 1.65], [4, 2.85, 4, 6]]
    keys = {"walls": walls, "crowd.flows": [], "robot.goal": [8, 2.25], "robot.rate_hz": 1}
    result, trace, _ = run_episode("corridor", "cv", 0, keys)
    assert result.outcome == "success"
    assert trace["robot"][:, 1].max() > 6
