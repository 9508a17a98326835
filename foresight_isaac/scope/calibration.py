"""Scaling tubes to fit trajectories that they were not trained on (paper, B.7)."""

import numpy as np
from scipy.optimize import minimize

from foresight_isaac.core.arrays import Array
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.regions import density_levels


def calibrate(mixture: Mixture, truth: Array, ridge: float = 1e-3) -> Array:
    """The log-scales [T] that minimise Eq. 37 on trajectories [B, T, d]."""
    peaks, white = mixture.whitened(truth)
    products, (steps, dim) = white.swapaxes(2, 3) @ white, truth.shape[1:]

    def objective(log_scales: Array) -> tuple[float, Array]:
        shrink = np.exp(-log_scales / 2)
        squares = products @ shrink * shrink
        per_mode = peaks - squares.sum(2) / 2
        total = np.logaddexp.reduce(per_mode, 1, keepdims=True)
        value = dim * log_scales.sum() / 2 - total.mean() + ridge * log_scales @ log_scales
        expected = np.einsum("bk,bkt->t", np.exp(per_mode - total), squares) / len(truth)
        return value, (dim - expected) / 2 + 2 * ridge * log_scales

    return minimize(objective, np.zeros(steps), jac=True, method="L-BFGS-B").x


def widening(mixture: Mixture, truth: Array, level: float = 0.9) -> Array:
    """Log-scales [T] that make the regions of this `level` hold that share of these steps.

    Eq. 37 is ruled by how smooth a trajectory is, and a planner needs to know where it is. The
    scales lie on a line, because uneven ones would bend the tube's correlations.
    """
    log_scales = np.zeros(truth.shape[1])
    for change in (2, 1, 0.5, 0.25, 0.125, 0.0625, 0.03125):
        held = coverage(mixture.inflated(log_scales), truth, level).mean(0)
        log_scales += change * np.sign(level - held)
    along = np.arange(len(log_scales))
    return np.polyval(np.polyfit(along, log_scales, 1), along)


def coverage(mixture: Mixture, truth: Array, level: float = 0.9) -> Array:
    """Whether each true step [B, T] lies in the mixture's highest-density region."""
    return density_levels(*mixture[:2], mixture.marginals(), truth) < level - 1e-9
