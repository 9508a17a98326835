"""Fitting SCOPE's whitening, its discrete latent and its denoiser."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.vq import kmeans, vq
from torch import Tensor

from foresight_isaac.scope.config import Context
from foresight_isaac.scope.latent import evidence, laplace_nll, latent_loss
from foresight_isaac.scope.model import Scope
from foresight_isaac.training.fitting import minimise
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

    def __init__(self, model: Scope, independent_steps: float = Recipe.independent_steps) -> None:
        self._freedom = independent_steps * model.cfg.dim
        self._model, self._centres = model, model.centres.float()
        self._colouring, self._whitening = (
            model.colouring.float(),
            model.colouring.inverse().float(),
        )

    def __call__(self, context: Context, trajectories: Tensor) -> Explanation:
        backbone = self._model.backbone
        encoded = backbone.encoder(context)
        offsets, scales = backbone.place(encoded)
        errors = trajectories.flatten(1)[:, None] - self._centres - offsets @ self._colouring.T
        deviations = (scales.square() @ self._colouring.square().T).sqrt()
        log_joint = evidence(backbone.mode_logits(encoded), errors, deviations, self._freedom)
        modes = torch.multinomial(log_joint.detach().softmax(1), 1)[:, 0]
        rows = torch.arange(len(modes), device=modes.device)
        scale = scales[rows, modes]
        surprises = errors[rows, modes] @ self._whitening.T / scale
        return Explanation(log_joint, errors, backbone.condition(encoded, modes), surprises, scale)


def fit_whitening(model: Scope, context: Context, trajectories: Tensor, resolution: float) -> None:
    """Start the modes at k-means clusters, and regress each step on those before it."""
    model.backbone.encoder.mean.copy_(context.features.mean(0))
    model.backbone.encoder.std.copy_(context.features.std(0).clamp(min=0.05))
    flat, dim = trajectories.flatten(1).double(), model.cfg.dim
    points = flat.cpu().numpy()
    sample = points[:: max(len(points) // _CLUSTERED_ROWS, 1)]
    centres, _ = kmeans(sample, model.cfg.modes, iter=3, seed=torch.initial_seed() % 2**32)
    centres = centres[np.argsort(-np.bincount(vq(sample, centres)[0], minlength=len(centres)))]
    model.centres[: len(centres)] = torch.as_tensor(centres)
    residuals = flat - model.centres[vq(points, centres)[0]]
    covariance = residuals.T.cov() + resolution**2 * torch.eye(flat.shape[1]).to(flat)
    whitening = torch.zeros_like(covariance)
    for end in range(dim, flat.shape[1] + 1, dim):
        window = slice(max(end - (model.cfg.memory + 1) * dim, 0), end)
        root = torch.linalg.cholesky(covariance[window, window])
        whitening[end - dim : end, window] = root.inverse()[-dim:]
    model.colouring.copy_(whitening.inverse().tril())


def fit_backbone(model: Scope, context: Context, trajectories: Tensor, recipe: Recipe) -> None:
    """The bound of B.5. Every mode is placed and scored; the denoiser learns in the one drawn."""
    backbone, explain, done = model.backbone, Explainer(model, recipe.independent_steps), 0.0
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
        if model.cfg.central_mode:
            misfit += seen.errors[:, 0].abs().mean() / typical
        return latent_loss(seen.evidence, done) + 2 * model.cfg.dim * misfit

    minimise(
        backbone,
        loss,
        rows=len(trajectories),
        steps=recipe.backbone_steps,
        batch=recipe.batch,
        rate=2e-3,
        description="Backbone",
        anneal=anneal,
    )
