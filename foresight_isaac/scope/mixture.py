"""Mixtures of Gaussian trajectories: their marginals and their likelihood."""

import math
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array


class Mixture(NamedTuple):
    """K modes for each of B trajectories, in float64.

    Attributes:
        weights: [B, K].
        means: [B, K, T, d].
        covariance: [B, K, T·d, T·d], time-major.
    """

    weights: Array
    means: Array
    covariance: Array

    @classmethod
    def fitted(cls, trajectories: Array) -> "Mixture":
        """One Gaussian for every context, fitted to trajectories [N, T, d]."""
        flat = trajectories.reshape(len(trajectories), -1).astype(np.float64)
        covariance = np.cov(flat.T) + 1e-8 * np.eye(flat.shape[1])
        mean = flat.mean(0).reshape(1, 1, *trajectories.shape[1:])
        return cls(np.ones((1, 1)), mean, covariance[None, None])

    def marginals(self) -> Array:
        """Covariance [B, K, T, d, d] of each step."""
        blocks = self.covariance.reshape(*self.means.shape, *self.means.shape[2:])
        return np.einsum("bktitj->bktij", blocks)

    def inflated(self, log_scales: Array) -> "Mixture":
        """Each step's variance times exp(log_scales [T]), with correlations kept (Eq. 32)."""
        scale = np.exp(log_scales / 2).repeat(self.means.shape[-1])
        return self._replace(covariance=self.covariance * np.outer(scale, scale))

    def nll(self, truth: Array) -> Array:
        """Negative log-likelihood [B] of whole trajectories [B, T, d] (Eq. 36)."""
        peaks, white = self.whitened(truth)
        return -np.logaddexp.reduce(peaks - np.square(white.sum(3)).sum(2) / 2, 1)

    def whitened(self, truth: Array) -> tuple[Array, Array]:
        """Each mode's log-density [B, K] at its mean, and its whitened residual [B, K, T·d, T].

        The residual is linear in each step's, and is given as the part that each contributes.
        """
        root, (steps, dim) = np.linalg.cholesky(self.covariance), truth.shape[1:]
        residuals = (truth[:, None] - self.means).reshape(len(truth), -1, steps * dim, 1)
        white = np.linalg.solve(root, residuals * np.eye(steps).repeat(dim, 0))
        log_volume = np.log(np.einsum("...ii->...i", root) * math.sqrt(math.tau)).sum(2)
        return np.log(self.weights + 1e-300) - log_volume, white
