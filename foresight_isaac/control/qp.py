"""Convex quadratic programs: solving them, and checking a solution without trusting the solver."""

from dataclasses import dataclass
from typing import NamedTuple

import daqp
import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Certificate
from foresight_isaac.geometry.jit import kernel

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
    matrices = qp.hessian, qp.gradient, qp.rows, qp.lower, qp.upper
    violation, stationarity, complementarity = _residuals(*matrices, *solution)
    return Certificate(
        violation=violation, stationarity=stationarity, complementarity=complementarity
    )


@kernel
def _residuals(
    hessian: Array,
    gradient: Array,
    rows: Array,
    lower: Array,
    upper: Array,
    x: Array,
    multipliers: Array,
) -> tuple[float, float, float]:
    size, residuals = len(x), np.zeros((3, len(lower)))
    pull = residuals[1]
    for bound, multiplier in enumerate(multipliers):
        value = x[bound] if bound < size else 0.0
        if bound < size:
            pull[bound] = gradient[bound] + multiplier
            for i in range(size):
                pull[bound] += hessian[bound, i] * x[i]
        else:
            for i in range(size):
                value += rows[bound - size, i] * x[i]
                pull[i] += multiplier * rows[bound - size, i]
        above, below = upper[bound] - value, value - lower[bound]
        residuals[0, bound] = 0.0 if min(above, below) >= 0 else -min(above, below)
        residuals[2, bound] = multiplier * (above if multiplier > 0 else below)
    return _largest(residuals[0]), _largest(residuals[1]), _largest(residuals[2])


@kernel
def _largest(values: Array) -> float:
    """The largest magnitude, or NaN if there is one."""
    largest = 0.0
    for value in values:
        largest = np.maximum(largest, abs(value))
    return largest
