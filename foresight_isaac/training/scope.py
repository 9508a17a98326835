"""Fitting SCOPE to any trajectories: backbone, then precision head, then calibration."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.networks import tensor
from foresight_isaac.scope.config import Context, ScopeCfg
from foresight_isaac.scope.latent import mode_usage
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.model import Scope
from foresight_isaac.scope.precision import (
    PrecisionHead,
    distillation_loss,
    flatness_penalty,
    likelihood_loss,
)
from foresight_isaac.training.fitting import minimise
from foresight_isaac.training.job import Job
from foresight_isaac.training.recipe import Recipe, adjusted
from foresight_isaac.training.scope_backbone import Explainer, fit_backbone, fit_whitening

_HEAD_ROWS, _COVERAGE_ROWS = 100_000, 1500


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

    def tensors(self, device: str | torch.device = "cpu") -> tuple[Context, Tensor]:
        """The context and the trajectories."""
        features, items, trajectories = (tensor(column).to(device) for column in self)
        return Context(features, items), trajectories


def fit_job(
    job: Job, name: str, cfg: ScopeCfg, training: Examples, calibration: Examples, recipe: Recipe
) -> tuple[Scope, float]:
    """`fit_scope` for the model of that name, with the job's device, settings and backbone."""
    stored = Scope.load(name, job.backbone) if job.backbone else None
    if stored and (stored.cfg.features, stored.cfg.size) != (cfg.features, cfg.size):
        raise InputError(f"{job.backbone}: is of an earlier release; train without --backbone")
    cfg, recipe = adjusted(stored.cfg if stored else cfg, recipe, job)
    if stored is None:
        return fit_scope(cfg, training, calibration, recipe, job.device)
    stored.cfg = cfg
    return fit_tubes(stored.to(job.device), training, calibration, recipe)


def fit_scope(
    cfg: ScopeCfg, training: Examples, calibration: Examples, recipe: Recipe, device: str = "cpu"
) -> tuple[Scope, float]:
    """The trained model, and the noise level whose tubes fitted `calibration` best."""
    model = Scope(cfg).to(device)
    context, trajectories = training.tensors(device)
    fit_whitening(model, context, trajectories, recipe.resolution)
    fit_backbone(model, context, trajectories, recipe)
    return fit_tubes(model, training, calibration, recipe)


def fit_tubes(
    model: Scope, training: Examples, calibration: Examples, recipe: Recipe
) -> tuple[Scope, float]:
    """A copy of `model` with a new, calibrated head of `model.cfg`'s shape, and its noise level."""
    device = model.centres.device
    model.backbone.requires_grad_(False)
    context, trajectories = training.thinned(_HEAD_ROWS).tensors(device)
    noisy = trajectories + recipe.resolution * torch.randn_like(trajectories)
    seen = Explainer(model, recipe.independent_steps)(context, noisy)
    anchors = model.backbone.decode(seen.condition)
    colouring = model.colouring.float()

    def fit_head(level: float) -> PrecisionHead:
        head = PrecisionHead(model.cfg).to(device)

        def loss(rows: Tensor) -> Tensor:
            anchor, condition = anchors[rows], seen.condition[rows]
            precision = head(anchor, condition)
            if recipe.objective == "likelihood":
                return likelihood_loss(precision, seen.surprises[rows] - anchor)
            misfit = distillation_loss(
                precision, anchor, lambda point: model.backbone.score(point, level, condition)
            )
            if recipe.trace_floor:
                frame = colouring * seen.scales[rows, None]
                misfit += flatness_penalty(precision, frame, model.cfg.steps, recipe.trace_floor)
            return misfit

        minimise(
            head,
            loss,
            rows=len(anchors),
            steps=recipe.head_steps,
            batch=recipe.head_batch,
            rate=2e-3,
            description=f"Precision head, noise {level}",
        )
        return head.requires_grad_(False)

    held_context, held_truth = calibration.tensors(device)
    candidates = []
    for level in recipe.levels:
        candidate = copy.deepcopy(model)
        candidate.head = fit_head(level)
        candidate.log_scales.zero_()
        mixture = candidate(held_context)
        candidate.log_scales.copy_(mixture.calibrate(held_truth))
        nll = float(mixture.inflated(candidate.log_scales).nll(held_truth).mean())
        candidates.append((nll, level, candidate))
    _, level, best = min(candidates, key=lambda entry: entry[0])
    if recipe.hold_coverage:
        held_context, held_truth = calibration.thinned(_COVERAGE_ROWS).tensors(device)
        best.log_scales += best(held_context).widening(held_truth)
    return best.cpu().eval(), level


def score_scope(model: Scope, training: Examples, test: Examples) -> dict[str, float]:
    """Mean errors, likelihood and coverage, beside one fixed Gaussian fitted to `training`."""
    context, truth = test.tensors()
    mixture = model(context)
    errors = (mixture.means - truth[:, None]).norm(dim=-1).mean(-1)
    scores = {
        "ade": errors[:, 0],
        "best_mode_ade": errors.amin(1),
        "baseline_ade": truth.norm(dim=-1),
        "nll": mixture.nll(truth),
        "fixed_gaussian_nll": Mixture.fitted(tensor(training.trajectories)).nll(truth),
        "coverage_90": mixture.coverage(truth).double(),
    }
    effective, active = mode_usage(Explainer(model)(context, truth).evidence.softmax(1))
    usage = {"effective_modes": round(effective, 2), "active_modes": active}
    return {name: round(float(values.mean()), 4) for name, values in scores.items()} | usage
