"""Fitting SCOPE to any trajectories: backbone, then precision head, then calibration."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.scope.calibration import calibrate, coverage, widening
from foresight_isaac.scope.config import Context, ScopeCfg
from foresight_isaac.scope.distillation import distillation_loss, flatness_penalty, likelihood_loss
from foresight_isaac.scope.latent import mode_usage
from foresight_isaac.scope.layers import Stored
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.model import Scope
from foresight_isaac.scope.precision import PrecisionHead
from foresight_isaac.training.fitting import minimise
from foresight_isaac.training.job import Job
from foresight_isaac.training.layers import Learning, tensor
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

    @property
    def context(self) -> Context:
        """What was known beforehand."""
        return Context(self.features, self.items)

    def tensors(self, device: str = "cpu") -> tuple[Context, Tensor]:
        """The context and the trajectories, for PyTorch."""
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
    return fit_tubes(cfg, stored.tensors, training, calibration, recipe, job.device)


def fit_scope(
    cfg: ScopeCfg, training: Examples, calibration: Examples, recipe: Recipe, device: str = "cpu"
) -> tuple[Scope, float]:
    """The trained model, and the noise level whose tubes fitted `calibration` best."""
    whitening = fit_whitening(cfg, training.features, training.trajectories, recipe.resolution)
    layers = Learning(whitening, device)
    fit_backbone(cfg, layers, *training.tensors(device), recipe)
    return fit_tubes(cfg, layers.arrays(), training, calibration, recipe, device)


def fit_tubes(
    cfg: ScopeCfg,
    tensors: Mapping[str, Array],
    training: Examples,
    calibration: Examples,
    recipe: Recipe,
    device: str,
) -> tuple[Scope, float]:
    """The backbone in `tensors` with a new, calibrated head, and the head's noise level."""
    fixed = {name: value for name, value in tensors.items() if not name.startswith("head.")}
    explain = Explainer(cfg, Learning(fixed, device), recipe.independent_steps)
    context, trajectories = training.thinned(_HEAD_ROWS).tensors(device)
    seen = explain(context, trajectories + recipe.resolution * torch.randn_like(trajectories))
    anchors = explain.backbone.decode(seen.condition)

    def fit_head(level: float) -> dict[str, Array]:
        head = PrecisionHead(cfg, layers := Learning({}, device))

        def loss(rows: Tensor) -> Tensor:
            anchor, condition = anchors[rows], seen.condition[rows]
            precision = head.dense(head.factors(anchor, condition))
            if recipe.objective == "likelihood":
                return likelihood_loss(precision, seen.surprises[rows] - anchor)
            misfit = distillation_loss(
                precision, anchor, lambda point: explain.backbone.score(point, level, condition)
            )
            if recipe.trace_floor:
                frame = explain.colouring * seen.scales[rows, None]
                misfit += flatness_penalty(precision, frame, cfg.steps, recipe.trace_floor)
            return misfit

        minimise(
            layers.parameters(),
            loss,
            rows=len(anchors),
            steps=recipe.head_steps,
            batch=recipe.head_batch,
            rate=2e-3,
            description=f"Precision head, noise {level}",
        )
        return layers.arrays()

    candidates = []
    for level in recipe.levels:
        model = Scope(cfg, Stored(fixed | fit_head(level) | {"log_scales": np.zeros(cfg.steps)}))
        mixture = model(calibration.context)
        model.log_scales[:] = calibrate(mixture, calibration.trajectories)
        nll = mixture.inflated(model.log_scales).nll(calibration.trajectories).mean()
        candidates.append((nll, level, model))
    _, level, best = min(candidates, key=lambda entry: entry[0])
    if recipe.hold_coverage:
        held = calibration.thinned(_COVERAGE_ROWS)
        best.log_scales += widening(best(held.context), held.trajectories)
    return best, level


def score_scope(model: Scope, training: Examples, test: Examples) -> dict[str, float]:
    """Mean errors, likelihood and coverage, beside one fixed Gaussian fitted to `training`."""
    mixture, truth = model(test.context), test.trajectories
    errors = lengths(mixture.means - truth[:, None]).mean(-1)
    scores = {
        "ade": errors[:, 0],
        "best_mode_ade": errors.min(1),
        "baseline_ade": lengths(truth),
        "nll": mixture.nll(truth),
        "fixed_gaussian_nll": Mixture.fitted(training.trajectories).nll(truth),
        "coverage_90": coverage(mixture, truth),
    }
    seen = Explainer(model.cfg, Learning(model.tensors))(*test.tensors())
    effective, active = mode_usage(seen.evidence.softmax(1))
    usage = {"effective_modes": round(effective, 2), "active_modes": active}
    return {name: round(float(values.mean()), 4) for name, values in scores.items()} | usage
