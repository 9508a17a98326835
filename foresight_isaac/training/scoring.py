"""How good tubes were, given what really happened."""

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.regions import density_levels, representatives

METRICS = ("ade", "fde", "min_ade", "min_fde", "nll", "coverage_90")
LEVELS = np.arange(1, 20) / 20
"""Masses of the regions whose coverage makes the calibration curve."""
GUESSES = 20


def score_tubes(tubes: Tubes, truth: Array) -> tuple[Array, Array]:
    """`METRICS` [N, 6], and the share of steps inside each of `LEVELS` [N, 19], for [N, T, d].

    Tubes without a joint covariance count as independent from step to step for the likelihood.
    """
    count, modes, steps, dim = tubes.means.shape
    roots = np.linalg.cholesky(tubes.covariances)
    if tubes.joint is None:
        blocks = np.einsum("nktab,ts->nktasb", tubes.covariances, np.eye(steps))
        joint, reach = blocks.reshape(count, modes, steps * dim, steps * dim), roots
    else:
        joint = tubes.joint
        with_end = joint[..., -dim:].reshape(count, modes, steps, dim, dim)
        reach = with_end @ np.linalg.inv(roots[:, :, -1:]).swapaxes(-1, -2)
    likeliest = lengths(tubes.means[:, 0] - truth)
    guesses = lengths(representatives(tubes.weights, tubes.means, reach, GUESSES) - truth[:, None])
    levels = density_levels(tubes.weights, tubes.means, tubes.covariances, truth)
    curve = (levels[..., None] < LEVELS - 1e-9).mean(1)
    metrics = [
        likeliest.mean(1),
        likeliest[:, -1],
        guesses.mean(2).min(1),
        guesses[..., -1].min(1),
        Mixture(tubes.weights, tubes.means, joint).nll(truth),
        curve[:, LEVELS.searchsorted(0.9)],
    ]
    return np.stack(metrics, 1), curve
