"""Mixtures of Gaussian trajectories: likelihood, marginals and calibration (paper, B.7)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from foresight_isaac.scope.regions import density_levels


class Mixture(NamedTuple):
    """K modes for each of B trajectories, in float64.

    Attributes:
        weights: [B, K].
        means: [B, K, T, d].
        covariance: [B, K, T·d, T·d], time-major.
    """

    weights: Tensor
    means: Tensor
    covariance: Tensor

    @classmethod
    def fitted(cls, trajectories: Tensor) -> "Mixture":
        """One Gaussian for every context, fitted to trajectories [N, T, d]."""
        flat = trajectories.double().flatten(1)
        covariance = flat.T.cov() + 1e-8 * torch.eye(flat.shape[1])
        mean = flat.mean(0).view(1, 1, *trajectories.shape[1:])
        return cls(flat.new_ones(1, 1), mean, covariance[None, None])

    def marginals(self) -> Tensor:
        """Covariance [B, K, T, d, d] of each step."""
        blocks = self.covariance.view(*self.means.shape, *self.means.shape[2:])
        return blocks.diagonal(dim1=2, dim2=4).movedim(-1, 2)

    def inflated(self, log_scales: Tensor) -> "Mixture":
        """Each step's variance times exp(log_scales [T]), with correlations kept (Eq. 32)."""
        scale = (log_scales / 2).exp().repeat_interleave(self.means.shape[-1])
        return self._replace(covariance=self.covariance * torch.outer(scale, scale))

    def nll(self, truth: Tensor) -> Tensor:
        """Negative log-likelihood [B] of whole trajectories [B, T, d] (Eq. 36)."""
        unscaled = truth.new_zeros(truth.shape[1], dtype=torch.float64)
        return self._nll(truth, torch.linalg.cholesky(self.covariance), unscaled)

    def calibrate(self, truth: Tensor, ridge: float = 1e-3) -> Tensor:
        """The log-scales [T] that minimise Eq. 37 on these trajectories."""
        root = torch.linalg.cholesky(self.covariance)
        log_scales = root.new_zeros(truth.shape[1], requires_grad=True)
        optimiser = torch.optim.LBFGS([log_scales], max_iter=60, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimiser.zero_grad()
            loss = self._nll(truth, root, log_scales).mean() + ridge * log_scales.square().sum()
            loss.backward()
            return loss.detach()

        optimiser.step(objective)
        return log_scales.detach()

    def widening(self, truth: Tensor, level: float = 0.9) -> Tensor:
        """Log-scales [T] that make the regions of this `level` hold that share of these steps.

        Eq. 37 is ruled by how smooth a trajectory is, and a planner needs to know where it is. The
        scales lie on a line, because uneven ones would bend the tube's correlations.
        """
        steps = truth.shape[1]
        log_scales = torch.zeros(steps, dtype=torch.float64)
        for change in (2, 1, 0.5, 0.25, 0.125, 0.0625, 0.03125):
            held = self.inflated(log_scales.to(self.means)).coverage(truth, level).double().mean(0)
            log_scales += change * torch.sign(level - held)
        line = torch.vander(torch.linspace(0, 1, steps).double(), 2)
        return (line @ line.pinverse() @ log_scales).to(self.means)

    def coverage(self, truth: Tensor, level: float = 0.9) -> Tensor:
        """Whether each true step [B, T] lies in the mixture's highest-density region."""
        parts = self.weights, self.means, self.marginals(), truth.double()
        levels = density_levels(*(part.cpu().numpy() for part in parts))
        return torch.from_numpy(levels < level - 1e-9)

    def _nll(self, truth: Tensor, root: Tensor, log_scales: Tensor) -> Tensor:
        residuals = (truth[:, None] - self.means) * (-log_scales / 2).exp()[:, None]
        per_mode = _log_normal(residuals.flatten(2)[..., None], root)[..., 0]
        stretch = truth.shape[-1] * log_scales.sum() / 2
        return stretch - (self.weights.log() + per_mode).logsumexp(1)


def _log_normal(residuals: Tensor, root: Tensor) -> Tensor:
    """Log-density [..., S] of columns [..., D, S], given the covariance's Cholesky factor."""
    whitened = torch.linalg.solve_triangular(root, residuals, upper=False)
    log_volume = root.diagonal(dim1=-2, dim2=-1).log().sum(-1, keepdim=True)
    return -(whitened.square().sum(-2) + root.shape[-1] * math.log(math.tau)) / 2 - log_volume
