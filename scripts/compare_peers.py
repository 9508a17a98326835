"""Time our optimisers beside pytorch-mppi and CVXPY, on one thread and the same problems.

    pip install -e ".[peers]" && python scripts/compare_peers.py

The problems are recorded from real episodes. Each peer must first give our costs or our solution.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import cvxpy
import numpy as np
import torch
from peer_costs import ArmCost, BaseCost
from pytorch_mppi import MPPI
from threadpoolctl import threadpool_limits

from foresight_isaac.cli.output import table
from foresight_isaac.control.arm import follower
from foresight_isaac.control.base import mppi_planner, qp_planner
from foresight_isaac.control.base.crowd_qp import build_qp
from foresight_isaac.control.mppi import Mppi
from foresight_isaac.control.qp import certify, solve_qp
from foresight_isaac.sim.headless import run_episode

PROBLEMS, SEED = 8, 2000


def milliseconds(work: Callable[[], object], repeats: int) -> float:
    """The median, after a call to warm up."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times[1:])


def record(scenario: str, planner: str, *targets: tuple[Any, str]) -> list[list[Any]]:
    """The arguments of every call that an episode makes to each target."""
    spies = [
        patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))
        if isinstance(owner, type)
        else patch.object(owner, name, wraps=getattr(owner, name))
        for owner, name in targets
    ]
    mocks = [spy.start() for spy in spies]
    run_episode(scenario, planner, SEED)
    patch.stopall()
    return [[call.args for call in mock.call_args_list] for mock in mocks]


def spread(count: int) -> list[int]:
    """Ticks from all through an episode, leaving out its warm-up."""
    return np.linspace(0.1 * count, 0.9 * count, PROBLEMS).astype(int).tolist()


def compare_mppi(scenario: str, module: Any, peer_cost: Any) -> list[tuple[float, float]]:
    """One iteration: sample, roll out, weight and update."""
    iterations, kernels = record(scenario, "tube-mppi", (Mppi, "improve"), (module, "roll_out"))
    pairs = []
    for back in spread(len(iterations)):
        mppi, nominal, roots, cost, *_ = iterations[-back]
        controls, *inputs = kernels[-2 * back]  # Each iteration calls the kernel twice.
        peer = peer_cost(*inputs)
        ours = cost(controls.copy()).terms.sum(0)
        np.testing.assert_allclose(peer.total(controls), ours, rtol=5e-3, atol=5e-3)
        rival = MPPI(
            peer.dynamics,
            peer.running_cost,
            len(peer.start),
            torch.tensor(np.mean(roots @ roots.swapaxes(1, 2), axis=0), dtype=torch.float32),
            num_samples=mppi.rollouts,
            horizon=len(nominal),
            U_init=torch.tensor(nominal, dtype=torch.float32),
            step_dependent_dynamics=True,
        )
        pairs.append(
            (
                milliseconds(partial(mppi.improve, nominal, roots, cost), 20),
                milliseconds(partial(rival.command, peer.start), 3),
            )
        )
    return pairs


def compare_qp() -> list[tuple[float, float]]:
    """We build, solve and certify. CVXPY gets our matrices as parameters of a compiled problem."""
    (calls,) = record("corridor", "linres", (qp_planner, "build_qp"))
    pairs = []
    for tick in spread(len(calls)):
        qp = build_qp(*calls[tick])
        solution = solve_qp(qp)
        rows = np.vstack([np.eye(len(solution.x)), qp.rows])
        sides, bounds = np.vstack([rows, -rows]), np.concatenate([qp.lower, -qp.upper])
        values = sides[bounds > -1e20], bounds[bounds > -1e20], qp.gradient
        x = cvxpy.Variable(len(solution.x))
        a, b, g = (cvxpy.Parameter(value.shape, value=value) for value in values)
        objective = cvxpy.Minimize(cvxpy.quad_form(x, qp.hessian) / 2 + g @ x)
        solve = partial(cvxpy.Problem(objective, [a @ x >= b]).solve, cvxpy.OSQP, warm_start=False)
        pairs.append((milliseconds(partial(_our_qp, *calls[tick]), 20), milliseconds(solve, 5)))
        rates = slice(calls[tick][1].plan.size)
        np.testing.assert_allclose(np.array(x.value)[rates], solution.x[rates], atol=5e-3)
    return pairs


def _our_qp(*arguments: Any) -> None:
    qp = build_qp(*arguments)
    certify(qp, solve_qp(qp))


def main() -> None:
    """Print median times, and their ratio."""
    torch.set_num_threads(1)
    with threadpool_limits(1), torch.no_grad():
        results = {
            ("Arm MPPI", "pytorch-mppi"): compare_mppi("shelf", follower, ArmCost),
            ("Crowd MPPI", "pytorch-mppi"): compare_mppi("corridor", mppi_planner, BaseCost),
            ("Crowd QP", "CVXPY and OSQP"): compare_qp(),
        }
    rows: list[list[Any]] = [["problem", "peer", "ours_ms", "peer_ms", "ratio"]]
    for names, pairs in results.items():
        ours, theirs = np.median(pairs, axis=0)
        rows.append([*names, ours, theirs, round(theirs / ours, 1)])
    table(rows)


if __name__ == "__main__":
    main()
