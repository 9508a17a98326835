"""Fitting LinRes and the residual model: on simulated crowds, then on recordings beside them."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.progress import progress
from foresight_isaac.forecast.context import turned
from foresight_isaac.forecast.learned import LOG_SPREADS, ResponseCfg, model_inputs
from foresight_isaac.forecast.linres import LinResCfg, jacobian
from foresight_isaac.forecast.social_force import STEPS, TIMES
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.training.encounters import Encounter, recorded, simulated
from foresight_isaac.training.fitting import minimise
from foresight_isaac.training.job import Job
from foresight_isaac.training.layers import Learning, tensor

_SCENES, _PRETRAINING_STEPS, _FINE_TUNING_STEPS, _BATCH = 1200, 12_000, 4000, 128
_EFFECT_WEIGHT = 5.0
_CHI2_90 = -2 * math.log(0.1)
"""The squared Mahalanobis distance within which 90% of a planar Gaussian lies."""


class Examples(NamedTuple):
    """M people under P plans, each in their own frame. All but the features are [M, P, 16].

    Attributes:
        features: [M, P, F].
        plans: The robot's displacements.
        targets: The true offsets less the prior's.
        priors: The prior's offsets.
    """

    features: Tensor
    plans: Tensor
    targets: Tensor
    priors: Tensor

    def drawn(self, rows: Tensor) -> "Examples":
        """These rows, half of them mirrored, each with up to two of its plans in random order."""
        plans = torch.rand(len(rows), self.plans.shape[1]).argsort()[:, :2]
        batch = Examples(*(part[rows[:, None], plans] for part in self))
        for part in batch:
            part[: len(rows) // 2, :, 1::2].neg_()
        return batch


class ResponseNet:
    """The networks that `cfg.widths()` names, and the scale of the deviation at each step."""

    def __init__(self, cfg: ResponseCfg, device: str = "cpu") -> None:
        self.cfg = cfg
        self.layers = Learning({"error_std": (0.15 * TIMES).astype(np.float32)}, device)
        self.nets, self.error_std = cfg.networks(self.layers), self.layers.tensors["error_std"]

    @property
    def tensors(self) -> dict[str, Array]:
        """All that a weights file holds."""
        return self.layers.arrays()

    def errors(self, data: Examples) -> Tensor:
        """[M, P, 16] of the forecast under each plan."""
        return self.nets["residual"](data.features) - data.targets

    def surprise(self, data: Examples, errors: Tensor) -> tuple[Tensor, Tensor]:
        """Squared Mahalanobis distances [M, 8] under the first plan, and each log √det."""
        spread = self.nets["spread"](data.features[:, 0]).clamp(*LOG_SPREADS).view(-1, STEPS, 2)
        scaled = errors[:, 0].view_as(spread) / (self.error_std[:, None] * spread.exp())
        return scaled.square().sum(-1), spread.sum(-1)

    def missed_effects(self, data: Examples) -> Tensor:
        """[M, P - 1, 16] of LinRes's response, from the first plan to each of the others."""
        assert isinstance(self.cfg, LinResCfg)
        response = jacobian(self.nets["factors"](data.features[:, 0]), self.cfg)
        return _changes(data.plans) @ response.mT - _changes(data.targets + data.priors)

    def loss(self, data: Examples) -> Tensor:
        """Distance from the truth, the likelihood of that error, and the plan's missed effect."""
        errors = self.errors(data)
        squared, log_area = self.surprise(data, errors.detach())
        # Errors have heavier tails than a Gaussian's, so the spread is fitted as a Laplacian's.
        loss = 0.1 * (2 * (squared + 0.01).sqrt() + log_area).mean()
        loss += (errors.unflatten(-1, (STEPS, 2)).square().sum(-1) + 0.02**2).sqrt().mean()
        if isinstance(self.cfg, LinResCfg) and errors.shape[1] > 1:
            # Squared, so that the mean effect is learned. The median effect is close to none.
            missed = self.missed_effects(data).square().mean() + _changes(errors).square().mean()
            loss += _EFFECT_WEIGHT * missed
        return loss


def fit(cfg: ResponseCfg, job: Job) -> tuple[ResponseNet, dict[str, Any]]:
    """A fifth of the simulated and of the recorded scenes calibrates and scores the model."""
    rng, count = np.random.default_rng(job.seed), job.scaled(_SCENES, 10)
    data = {"recorded": _recorded(job, cfg)} if job.recordings else {}
    scenes = [examples(simulated(rng), cfg) for _ in progress(range(count), "Simulating crowds")]
    data["simulated"] = _joined(scenes[count // 5 :], job), _joined(scenes[: count // 5], job)
    net, synthetic = ResponseNet(cfg, job.device), data["simulated"][0]

    def pretraining(rows: Tensor) -> Tensor:
        return net.loss(synthetic.drawn(rows))

    def fine_tuning(rows: Tensor) -> Tensor:
        # Recordings hold no counterfactuals, and would let the network forget them.
        rehearsed = torch.randint(len(synthetic.plans), rows.shape)
        return net.loss(data["recorded"][0].drawn(rows)) + pretraining(rehearsed)

    stages = [("Pre-training", pretraining, synthetic, _PRETRAINING_STEPS, 4e-3)]
    if job.recordings:
        stages.append(("Fine-tuning", fine_tuning, data["recorded"][0], _FINE_TUNING_STEPS, 2e-3))
    weights = net.layers.parameters()
    for name, loss, rows, steps, rate in stages:
        size, steps = len(rows.plans), job.scaled(steps)
        minimise(weights, loss, rows=size, steps=steps, batch=_BATCH, rate=rate, description=name)
    weights.requires_grad_(False)
    held = {name: test for name, (_, test) in data.items()}
    _calibrate(net, held.values())
    scores = {
        f"{name}_{key}": round(float(value), 4)
        for name, test in held.items()
        for key, value in _scores(net, test).items()
    }
    return net, scores


def examples(encounters: Iterable[Encounter], cfg: ResponseCfg) -> list[list[Tensor]]:
    """The parts of `Examples`, for each encounter."""
    parts = []
    for tracks, robot, walls, plans, futures in encounters:
        usable = ~np.isnan(futures).any((1, 2, 3))
        derive = not isinstance(cfg, LinResCfg)
        inputs = [model_inputs(tracks, robot, walls, plan, cfg, derive=derive) for plan in plans]
        priors = np.stack([one.prior for one in inputs], 1)
        targets = futures - tracks.positions[:, None, None] - priors
        vectors = np.broadcast_to(plans, priors.shape), targets, priors
        local = (turned(part, inputs[0].headings.conj()) for part in vectors)
        features = np.stack([one.features for one in inputs], 1)
        parts.append([tensor(part[usable]).flatten(2) for part in (features, *local)])
    return parts


def _joined(scenes: list[list[list[Tensor]]], job: Job) -> Examples:
    parts = [part for scene in scenes for part in scene]
    return Examples(*(torch.cat(column).to(job.device) for column in zip(*parts, strict=True)))


def _recorded(job: Job, cfg: ResponseCfg) -> tuple[Examples, Examples]:
    """For training and held out: by scene, or with under five scenes by time."""
    rng = np.random.default_rng(job.seed)
    by_scene: dict[str, list[Recording]] = {}
    for recording in job.recordings:
        by_scene.setdefault(recording.scene, []).append(recording)
    scenes = [
        [part for recording in takes for part in examples(recorded(recording, rng), cfg)]
        for takes in progress(list(by_scene.values()), "Cutting recordings")
    ]
    scenes = [scene for scene in scenes if scene]
    if len(scenes) >= 5:
        scenes = [scenes[n] for n in np.random.default_rng(job.seed).permutation(len(scenes))]
        held, kept = scenes[: len(scenes) // 5], scenes[len(scenes) // 5 :]
    else:
        # The moments in between would share their future with the held-out ones.
        kept = [scene[: max(len(scene) * 4 // 5 - STEPS, 0)] for scene in scenes]
        held = [scene[len(scene) * 4 // 5 :] for scene in scenes]
    if not any(kept):
        raise InputError("--data: too little to learn from; it needs tracks of at least 6 s")
    return _joined(kept, job), _joined(held, job)


def _changes(values: Tensor) -> Tensor:
    return values[:, 1:] - values[:, :1]


def _calibrate(net: ResponseNet, tests: Iterable[Examples]) -> None:
    """Scale each step's deviation so that its 90% ellipse holds at least 90% of every set."""
    needed = [net.surprise(test, net.errors(test))[0].quantile(0.9, dim=0) for test in tests]
    net.error_std *= (torch.stack(needed).amax(0) / _CHI2_90).sqrt()


def _scores(net: ResponseNet, test: Examples) -> dict[str, Tensor]:
    errors = net.errors(test)
    scores = {
        "ade": errors.unflatten(-1, (STEPS, 2)).norm(dim=-1).mean(),
        "prior_ade": test.targets.unflatten(-1, (STEPS, 2)).norm(dim=-1).mean(),
        "coverage_90": (net.surprise(test, errors)[0] < _CHI2_90).float().mean(),
    }
    if errors.shape[1] > 1:
        # The share of the difference between two reruns that is foreseen: by forecasting each
        # plan afresh, and by LinRes's affine response from the one to the other.
        effect = _changes(test.targets + test.priors).square().sum()
        scores["effect_explained"] = 1 - _changes(errors).square().sum() / effect
        if isinstance(net.cfg, LinResCfg):
            scores["response_explained"] = 1 - net.missed_effects(test).square().sum() / effect
    return scores
