"""Fitting SCOPE's whitening, its discrete latent and its denoiser."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.vq import kmeans, vq
from torch import Tensor

from foresight_isaac.core.arrays import Array
from foresight_isaac.scope.backbone import Backbone
from foresight_isaac.scope.config import Context, ScopeCfg
from foresight_isaac.scope.latent import evidence, laplace_nll, latent_loss
from foresight_isaac.training.fitting import minimise
from foresight_isaac.training.layers import Learning
from foresight_isaac.training.recipe import Recipe

_CLUSTERED_ROWS = 20_000


class Explanation(NamedTuple):
    """B trajectories, each in a mode that was drawn from its posterior.

    Attributes:
        evidence: [B, K] log p(z, y | c).
        errors: [B, K, T·d] from every mode's centre.
        condition: [B, width].
        surprises: [B, T·d] what the mode leaves unexplained, in units of its `scales`.
        scales: [B, T·d].
    """

    evidence: Tensor
    errors: Tensor
    condition: Tensor
    surprises: Tensor
    scales: Tensor


class Explainer:
    """The model run backwards: from trajectories to their modes."""

    def __init__(
        self, cfg: ScopeCfg, layers: Learning, independent_steps: float = Recipe.independent_steps
    ) -> None:
        self.backbone, self._freedom = Backbone(cfg, layers), independent_steps * cfg.dim
        self._centres, colouring = layers.tensors["centres"].float(), layers.tensors["colouring"]
        self.colouring, self._whitening = colouring.float(), colouring.inverse().float()

    def __call__(self, context: Context, trajectories: Tensor) -> Explanation:
        backbone = self.backbone
        encoded = backbone.encoder(context)
        offsets, scales = backbone.place(encoded)
        errors = trajectories.flatten(1)[:, None] - self._centres - offsets @ self.colouring.T
        deviations = (scales.square() @ self.colouring.square().T).sqrt()
        log_joint = evidence(backbone.mode_logits(encoded), errors, deviations, self._freedom)
        modes = torch.multinomial(log_joint.detach().softmax(1), 1)[:, 0]
        rows = torch.arange(len(modes), device=modes.device)
        scale = scales[rows, modes]
        surprises = errors[rows, modes] @ self._whitening.T / scale
        return Explanation(log_joint, errors, backbone.condition(encoded, modes), surprises, scale)


def fit_whitening(
    cfg: ScopeCfg, features: Array, trajectories: Array, resolution: float
) -> dict[str, Array]:
    """Start the modes at k-means clusters, and regress each step on those before it."""
    points, dim = trajectories.reshape(-1, cfg.size).astype(np.float64), cfg.dim
    sample = points[:: max(len(points) // _CLUSTERED_ROWS, 1)]
    centres, _ = kmeans(sample, cfg.modes, iter=3, seed=torch.initial_seed() % 2**32)
    centres = centres[np.argsort(-np.bincount(vq(sample, centres)[0], minlength=len(centres)))]
    residuals = points - centres[vq(points, centres)[0]]
    covariance = np.cov(residuals.T) + resolution**2 * np.eye(cfg.size)
    whitening = np.zeros_like(covariance)
    for end in range(dim, cfg.size + 1, dim):
        window = slice(max(end - (cfg.memory + 1) * dim, 0), end)
        root = np.linalg.cholesky(covariance[window, window])
        whitening[end - dim : end, window] = np.linalg.inv(root)[-dim:]
    return {
        "backbone.encoder.mean": features.mean(0, np.float64).astype(np.float32),
        "backbone.encoder.std": features.std(0, np.float64).clip(min=0.05).astype(np.float32),
        "centres": np.pad(centres, [(0, cfg.modes - len(centres)), (0, 0)]),
        "colouring": np.tril(np.linalg.inv(whitening)),
        "log_scales": np.zeros(cfg.steps),
    }


def fit_backbone(
    cfg: ScopeCfg, layers: Learning, context: Context, trajectories: Tensor, recipe: Recipe
) -> None:
    """The bound of B.5. Every mode is placed and scored; the denoiser learns in the one drawn."""
    explain, done = Explainer(cfg, layers, recipe.independent_steps), 0.0
    backbone = explain.backbone
    for part in ("weight", "bias"):  # The modes begin at their clusters.
        layers.tensors[f"backbone.placement.2.{part}"].data.zero_()
    typical = (trajectories - trajectories.mean(0)).abs().mean()

    def anneal(share: float) -> None:
        nonlocal done
        done = share

    def loss(rows: Tensor) -> Tensor:
        features, items = context.take(rows)
        if recipe.context_dropout:
            items = items * (torch.rand_like(items[:, :1, :1]) >= recipe.context_dropout)
        truth = trajectories[rows]
        truth = truth + recipe.resolution * torch.randn_like(truth)
        seen = explain(Context(features, items), truth)
        roughness = laplace_nll(seen.surprises * seen.scales, seen.scales).mean()
        clean = seen.surprises.detach().clamp(-10, 10)
        level = (1.1 * torch.randn_like(clean[:, :1])).exp().clamp(0.05, 25)
        noisy = clean + level * torch.randn_like(clean)
        error = backbone.denoise(noisy, level, backbone.modulation(seen.condition)) - clean
        denoising = (error.square() * (1 + level**-2)).mean()
        misfit = roughness + denoising
        if cfg.central_mode:
            misfit += seen.errors[:, 0].abs().mean() / typical
        return latent_loss(seen.evidence, done) + 2 * cfg.dim * misfit

    minimise(
        layers.parameters(),
        loss,
        rows=len(trajectories),
        steps=recipe.backbone_steps,
        batch=recipe.batch,
        rate=2e-3,
        description="Backbone",
        anneal=anneal,
    )
