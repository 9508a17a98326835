from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from foresight_isaac.api import BaseObservation, Tubes, make_controller
from foresight_isaac.control.base.crowd_qp import CrowdProblem, build_qp, relax
from foresight_isaac.control.base.manoeuvres import best_manoeuvre
from foresight_isaac.control.base.qp_config import QpCfg
from foresight_isaac.control.qp import Solution, certify, solve_qp
from foresight_isaac.core.robots import BaseCfg
from foresight_isaac.geometry.planar import path_distance

TIMES = 0.25 * np.arange(1, 9)


def random_qp(rng, people=8):
    origins = rng.uniform([-1, -2], [4, 2], (people, 2))
    means = origins[:, None] + rng.normal(0, 0.7, (people, 1, 2)) * TIMES[:, None]
    problem = CrowdProblem(
        robot=BaseCfg(),
        cfg=QpCfg(),
        position=np.array([0.2, 0.1]),
        velocity=rng.uniform(-0.9, 0.9, 2),
        wanted=np.tile([1.3, 0], (8, 1)),
        tubes=Tubes.single(TIMES, origins, means, TIMES, rng.normal(0, 0.03, (people, 16, 16))),
        walls=np.array([[-9, -1.0, 9, -1.2], [*rng.uniform([1, 0], [3, 1]), 2, 5]]),
        person_radius=0.25,
    )
    return problem, build_qp(problem, best_manoeuvre(problem, problem.wanted))


def test_a_certified_plan_is_safe_along_its_whole_swept_motion(rng):
    certified, tightest = 0, np.inf
    fine, knots = np.linspace(0, 2, 2001), np.append(0, TIMES)

    def dense(points):
        return np.column_stack([np.interp(fine, knots, axis) for axis in np.transpose(points)])

    for _ in range(200):
        problem, qp = random_qp(rng)
        solution = solve_qp(qp)
        if not certify(qp, solution).feasible:
            continue
        certified += 1
        velocity = dense([problem.velocity, *solution.x[:16].reshape(8, 2)])
        moved = np.vstack([[0, 0], np.cumsum(velocity[1:] + velocity[:-1], axis=0) * 0.0005])
        assert np.linalg.norm(velocity, axis=1).max() <= 1.3 + 1e-4
        assert np.linalg.norm(np.diff(velocity, axis=0), axis=1).max() <= 2 * 0.001 + 1e-6
        assert path_distance(problem.position + moved, problem.walls) >= 0.3 + 0.05 - 1e-4
        tubes = problem.tubes
        for origin, mean, response in zip(tubes.origins, tubes.means, tubes.response, strict=True):
            person = dense(
                [origin, *(mean[0] + (response @ moved[250::250].ravel()).reshape(8, 2))]
            )
            tightest = min(
                tightest, np.linalg.norm(problem.position + moved - person, axis=1).min()
            )
    assert 60 < certified < 200
    assert -1e-4 <= tightest - (0.55 + QpCfg().safety_gap) < 0.03


def test_solutions_agree_with_a_second_solver(rng):
    compared = 0
    while compared < 5:
        _, qp = random_qp(rng, people=3)
        solution = solve_qp(qp)
        if not certify(qp, solution).feasible:
            continue
        rows = np.vstack([np.eye(len(solution.x)), qp.rows])
        sides, bounds = np.vstack([rows, -rows]), np.concatenate([qp.lower, -qp.upper])
        sides, bounds = sides[bounds > -1e20], bounds[bounds > -1e20]
        other = minimize(
            lambda x, qp=qp: (
                x @ qp.hessian @ x / 2 + qp.gradient @ x,
                qp.hessian @ x + qp.gradient,
            ),
            0 * solution.x,
            jac=True,
            constraints={"type": "ineq", "fun": lambda x, a=sides, b=bounds: a @ x - b},
            tol=1e-12,
            options={"maxiter": 500},
        )
        assert certify(qp, solution).optimal
        np.testing.assert_allclose(solution.x, other.x, atol=2e-3)
        compared += 1


def test_the_certificate_does_not_take_the_solvers_word(rng):
    _, qp = random_qp(rng, people=0)
    x, multipliers = solve_qp(qp)
    assert certify(qp, Solution(x, multipliers)).optimal
    assert not certify(qp, Solution(x + 1, multipliers)).feasible
    assert not certify(qp, Solution(x * np.nan, multipliers)).feasible
    other_cost = certify(replace(qp, gradient=qp.gradient + 0.1), Solution(x, multipliers))
    assert other_cost.feasible
    assert not other_cost.optimal


def test_the_relaxed_qp_always_has_a_solution(rng):
    for _ in range(60):
        problem, qp = random_qp(rng, people=40)
        relaxed = relax(qp, problem)
        assert certify(relaxed, solve_qp(relaxed)).feasible


@pytest.mark.parametrize("planner", ["linres", "cv"])
def test_with_no_safe_plan_it_says_so_and_moves_away(planner):
    controller = make_controller(planner)
    for time in (0.0, 0.1, 0.2, 0.3):
        runner = [[1.8 - 3 * time, 0.1]]
        seen = BaseObservation(
            time=time, position=[0, 0], velocity=[0, 0], goal=[9, 0], people=runner
        )
        command = controller.step(seen)
    assert not command.feasible
    assert command.certificate.violation > 0.05
    assert command.velocity @ runner[0] < 0
