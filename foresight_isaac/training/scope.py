"""Fitting SCOPE to any trajectories: backbone, then precision head, then calibration."""

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.vq import kmeans, vq
from torch import Tensor
from torch.nn.functional import cross_entropy

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.networks import tensor
from foresight_isaac.scope.config import Context, ScopeCfg
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.model import Scope
from foresight_isaac.scope.precision import PrecisionHead, distillation_loss
from foresight_isaac.training.fitting import minimise


class Examples(NamedTuple):
    """Features [B, F], items [B, M, I] and the trajectories [B, T, d] that followed."""

    features: Array
    items: Array
    trajectories: Array

    @classmethod
    def join(cls, parts: "list[Examples]") -> "Examples":
        """All of `parts`, in order."""
        return cls(
            *(np.concatenate(column, dtype=np.float32) for column in zip(*parts, strict=True))
        )

    def thinned(self, count: int) -> "Examples":
        """At most `count` examples, evenly spread."""
        rows = np.unique(np.linspace(0, len(self.features) - 1, count).astype(int))
        return Examples(*(column[rows] for column in self))

    def tensors(self, device: str = "cpu") -> tuple[Context, Tensor]:
        """The context and the trajectories."""
        features, items, trajectories = (tensor(column).to(device) for column in self)
        return Context(features, items), trajectories


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How long to train, and the noise levels to try for the curvature."""

    backbone_steps: int
    head_steps: int
    levels: tuple[float, ...]
    head_batch: int = 128
    resolution: float = 0.005
    """Smallest deviation that a step is believed to have, in the trajectory's unit."""


def fit_scope(
    cfg: ScopeCfg, training: Examples, calibration: Examples, recipe: Recipe, device: str = "cpu"
) -> tuple[Scope, float]:
    """The trained model, and the noise level whose tubes fitted `calibration` best."""
    model = Scope(cfg).to(device)
    context, trajectories = training.tensors(device)
    model.backbone.encoder.mean.copy_(context.features.mean(0))
    model.backbone.encoder.std.copy_(context.features.std(0).clamp(min=0.05))
    modes = torch.as_tensor(_cluster(training.trajectories, cfg.modes), device=device).long()
    _fit_whitening(model, trajectories, modes, recipe.resolution)
    _fit_backbone(model, context, model.whiten(trajectories, modes), modes, recipe.backbone_steps)
    model.backbone.requires_grad_(False)

    rows = torch.randperm(len(modes))[:100_000]
    condition = model.backbone.condition(model.backbone.encoder(context.take(rows)), modes[rows])
    anchors = model.backbone.decode(condition)
    held_context, held_truth = calibration.tensors(device)
    candidates = []
    for level in recipe.levels:
        candidate = copy.deepcopy(model)
        candidate.head = _distil(candidate, anchors, condition, level, recipe)
        mixture = candidate.requires_grad_(False)(held_context)
        candidate.log_scales.copy_(mixture.calibrate(held_truth))
        nll = float(mixture.inflated(candidate.log_scales).nll(held_truth).mean())
        candidates.append((nll, level, candidate))
    _, level, best = min(candidates, key=lambda entry: entry[0])
    return best.cpu().eval(), level


def score_scope(model: Scope, training: Examples, test: Examples) -> dict[str, float]:
    """Mean errors, likelihood and coverage, beside one fixed Gaussian fitted to `training`."""
    context, truth = test.tensors()
    mixture = model(context)
    errors = (mixture.means - truth[:, None]).norm(dim=-1).mean(-1)
    seen = tensor(training.trajectories).double()
    spread = seen.flatten(1).T.cov() + 1e-8 * torch.eye(model.cfg.size)
    fixed = Mixture(seen.new_ones(1, 1), seen.mean(0)[None, None], spread[None, None])
    scores = {
        "ade": errors[:, 0],
        "best_mode_ade": errors.amin(1),
        "baseline_ade": truth.norm(dim=-1),
        "nll": mixture.nll(truth),
        "fixed_gaussian_nll": fixed.nll(truth),
        "coverage_90": mixture.coverage(truth).double(),
    }
    return {name: round(float(values.mean()), 4) for name, values in scores.items()}


def _fit_whitening(model: Scope, trajectories: Tensor, modes: Tensor, resolution: float) -> None:
    """Regress each step on the two before it, and scale what is left to unit variance."""
    flat, dim = trajectories.flatten(1).double(), model.cfg.dim
    for mode in modes.unique():
        model.centres[mode] = flat[modes == mode].mean(0)
    covariance = (flat - model.centres[modes]).T.cov() + resolution**2 * torch.eye(
        flat.shape[1]
    ).to(flat)
    whitening = torch.zeros_like(covariance)
    for end in range(dim, flat.shape[1] + 1, dim):
        window = slice(max(end - 3 * dim, 0), end)
        root = torch.linalg.cholesky(covariance[window, window])
        whitening[end - dim : end, window] = root.inverse()[-dim:]
    model.colouring.copy_(whitening.inverse().tril())


def _cluster(trajectories: Array, modes: int) -> Array:
    flat = trajectories.reshape(len(trajectories), -1)
    sample = flat[:: max(len(flat) // 20_000, 1)]
    centres, _ = kmeans(sample, modes, iter=3, seed=torch.initial_seed() % 2**32)
    return vq(flat, centres)[0]


def _fit_backbone(model: Scope, context: Context, clean: Tensor, modes: Tensor, steps: int) -> None:
    backbone = model.backbone
    colouring = (model.colouring / model.colouring.square().sum(1).mean().sqrt()).float()

    def loss(rows: Tensor) -> Tensor:
        encoded, target = backbone.encoder(context.take(rows)), clean[rows]
        level = (1.3 * torch.randn_like(target[:, :1])).exp().clamp(0.05, 25)
        film = backbone.film(backbone.condition(encoded, modes[rows]))
        denoised = backbone.denoise(target + level * torch.randn_like(target), level, film)
        error = (denoised - target) * (1 + level**-2).sqrt()
        # Small whitened errors can add up along a trajectory, so both kinds count.
        fit = error.square().mean() + (error @ colouring.T).square().mean()
        return fit + 0.3 * cross_entropy(backbone.mode_logits(encoded), modes[rows])

    minimise(
        backbone, loss, rows=len(clean), steps=steps, batch=256, rate=2e-3, description="Backbone"
    )


def _distil(
    model: Scope, anchors: Tensor, condition: Tensor, level: float, recipe: Recipe
) -> PrecisionHead:
    head, backbone = model.head, model.backbone

    def loss(rows: Tensor) -> Tensor:
        film = backbone.film(condition[rows])
        precision = head(anchors[rows], condition[rows])
        return distillation_loss(precision, anchors[rows], lambda x: backbone.score(x, level, film))

    minimise(
        head,
        loss,
        rows=len(anchors),
        steps=recipe.head_steps,
        batch=recipe.head_batch,
        rate=2e-3,
        description=f"Precision head, noise {level}",
    )
    return head
