"""Uncertain trajectories: the one type that forecasters and motion priors return."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foresight_isaac.core.arrays import Array

_WIGGLE = 0.1
"""Deviation, per second of a step, of a path from the straight line between the step's ends."""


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

    @classmethod
    def join(cls, parts: "Sequence[Tubes]") -> "Tubes":
        """The bodies of several tubes that have the same times and number of modes."""
        arrays = {name: [vars(part)[name] for part in parts] for name in parts[0]._per_body()}
        return replace(parts[0], **{name: np.concatenate(each) for name, each in arrays.items()})

    def take(self, rows: Array) -> "Tubes":
        """Some of the bodies."""
        return replace(self, **{name: array[rows] for name, array in self._per_body().items()})

    def at(self, times: Array) -> "Tubes":
        """The tubes at other times [T'], without the response. Past their end they run straight."""
        knots = np.append(0, self.times)
        after = np.clip(knots.searchsorted(times - 1e-9), 1, len(self.times))
        spans = knots[after] - knots[after - 1]
        shares = ((times - knots[after - 1]) / spans).round(9)[:, None]
        corners = np.eye(len(knots))
        blend = (1 - shares) * corners[after - 1] + shares * corners[after]
        means = blend[:, :1] * self.origins[:, None, None] + blend[:, 1:] @ self.means
        between = 4 * np.abs(shares * (1 - shares))[:, 0] * (_WIGGLE * spans) ** 2
        identity, joint = np.eye(self.means.shape[-1]), None
        if self.joint is None:  # Neighbouring steps are close to fully correlated.
            roots = np.einsum("st,nktab->nksab", blend[:, 1:], np.linalg.cholesky(self.covariances))
            covariances = roots @ roots.swapaxes(-1, -2) + between[:, None, None] * identity
        else:
            linear = np.kron(blend[:, 1:], identity)
            joint = linear @ self.joint @ linear.T + np.kron(np.diag(between), identity)
            blocks = joint.reshape(*means.shape, *means.shape[2:])
            covariances = np.einsum("nktatb->nktab", blocks)
        return replace(
            self, times=times, means=means, covariances=covariances, joint=joint, response=None
        )

    def _per_body(self) -> dict[str, Array]:
        return {k: v for k, v in vars(self).items() if k != "times" and v is not None}

    def means_given(self, displacements: Array) -> Array:
        """Means [N, K, T, d] if the robot makes these displacements [T, d] from where it is."""
        if self.response is None:
            return self.means
        shift = self.response @ displacements.ravel()
        return self.means + shift.reshape(len(shift), 1, *self.means.shape[2:])
