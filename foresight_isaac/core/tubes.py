"""Uncertain trajectories: the one type that forecasters and motion priors return."""

from dataclasses import dataclass

import numpy as np

from foresight_isaac.core.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Tubes:
    """A mixture of K Gaussian trajectories of T steps in d dimensions, for each of N bodies.

    Attributes:
        times: [T] seconds from now, or for a path the fraction travelled.
        origins: [N, d] positions at time zero.
        weights: [N, K] mode probabilities, likeliest first. Each row sums to one.
        means: [N, K, T, d]. With a `response`, they assume that the robot stays where it is.
        covariances: [N, K, T, d, d] marginals.
        joint: [N, K, T·d, T·d] covariance over the whole trajectory, where the model has one.
        response: [N, T·d, T·d] derivative of the means with respect to the robot's planned
            displacements at `times`, where the model has one. Both are flattened time-major.
    """

    times: Array
    origins: Array
    weights: Array
    means: Array
    covariances: Array
    joint: Array | None = None
    response: Array | None = None

    @classmethod
    def single(
        cls, times: Array, origins: Array, means: Array, std: Array, response: Array | None = None
    ) -> "Tubes":
        """One mode per body, from means [N, T, d] and an isotropic deviation [T]."""
        count, steps, dim = means.shape
        covariances = np.empty((count, 1, steps, dim, dim))
        covariances[:] = std[:, None, None] ** 2 * np.eye(dim)
        return cls(
            times=times,
            origins=origins,
            weights=np.ones((count, 1)),
            means=means[:, None],
            covariances=covariances,
            response=response,
        )

    def means_given(self, displacements: Array) -> Array:
        """Means [N, K, T, d] if the robot makes these displacements [T, d] from where it is."""
        if self.response is None:
            return self.means
        shift = self.response @ displacements.ravel()
        return self.means + shift.reshape(len(shift), 1, *self.means.shape[2:])
