"""Convex quadratic programs: solving them, and checking a solution without trusting the solver."""

from dataclasses import dataclass
from typing import NamedTuple

import daqp
import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Certificate

UNBOUNDED = 1e30


@dataclass(frozen=True, kw_only=True)
class Qp:
    """Minimise ½·xᵀ·hessian·x + gradient·x, subject to lower ≤ [x, rows·x] ≤ upper.

    With n variables and m rows, the bounds have n + m entries.
    """

    hessian: Array
    gradient: Array
    rows: Array
    lower: Array
    upper: Array


class Solution(NamedTuple):
    """A point [n], and multipliers [n + m]: positive on upper bounds and negative on lower ones."""

    x: Array
    multipliers: Array


def solve_qp(qp: Qp) -> Solution:
    """DAQP's last iterate. Whether it solves anything is for `certify` to say."""
    x, _, _, info = daqp.solve(qp.hessian, qp.gradient, qp.rows, qp.upper, qp.lower)
    return Solution(x, info["lam"])


def certify(qp: Qp, solution: Solution) -> Certificate:
    """The Karush-Kuhn-Tucker residuals, which for a convex QP prove optimality."""
    x, multipliers = solution
    values = np.concatenate([x, qp.rows @ x])
    above, below = qp.upper - values, values - qp.lower
    pull = multipliers[: len(x)] + multipliers[len(x) :] @ qp.rows
    return Certificate(
        violation=abs(float(np.minimum(above, below).min(initial=0.0))),
        stationarity=float(np.abs(qp.hessian @ x + qp.gradient + pull).max()),
        complementarity=float(np.abs(multipliers * np.where(multipliers > 0, above, below)).max()),
    )
