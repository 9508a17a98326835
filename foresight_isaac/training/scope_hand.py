"""`foresight train scope-hand`: generated reaches, and any recorded hands that the user adds."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.progress import progress
from foresight_isaac.forecast.scope_hand import DT, STEPS
from foresight_isaac.recordings.wrists import HandTrack, read_trials
from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.model import Scope
from foresight_isaac.training.hand_scores import score_hands
from foresight_isaac.training.hand_tracks import examples, generated_track, varied
from foresight_isaac.training.job import Job
from foresight_isaac.training.recipe import Recipe
from foresight_isaac.training.scope import Examples, fit_job

Trial = TypeVar("Trial")

_ROLES = (0, 0, 2, 0, 0, 2, 0, 1, 0, 2)
"""Of every ten trials: six to train on, one to calibrate with, and three to test on."""
_RECORDED_SHARE, _MOST_COPIES, _MOST_NOISE_M = 0.5, 12, 0.008
_SPACING_S = 0.3


def train(job: Job) -> tuple[Scope, dict[str, Any]]:
    """The model, and its scores beside the baselines' on tracks that it has not seen."""
    rng = np.random.default_rng(job.seed)
    trials = split(list(read_trials(job.paths, job.fps, job.unit).values()))
    recorded = [[track for trial in part for track in trial] for part in trials]
    training = _examples(job.scaled(700, 4), recorded[0], rng)
    calibration = _examples(job.scaled(60, 2), recorded[1], rng).thinned(3000)
    features, items = training.features.shape[1], training.items.shape[2]
    sizes: dict[str, Any] = {
        "width": 96,
        "depth": 1,
        "encoder_depth": 2,
        "modes": 4,
        "kept_modes": 4,
    }
    cfg = ScopeCfg(steps=STEPS, dim=3, dt=DT, features=features, item_features=items, **sizes)
    recipe = Recipe(
        backbone_steps=job.scaled(11_000),
        head_steps=job.scaled(1200),
        levels=(0.6,),
        resolution=0.002,
    )
    model, level = fit_job(job, "scope-hand", cfg, training, calibration, recipe)
    tests = {"generated": [generated_track(rng) for _ in range(job.scaled(6))]}
    tests |= {"recorded": recorded[2]} if recorded[2] else {}
    return model, {"noise_level": level} | {k: _summary(model, v) for k, v in tests.items()}


def split(trials: Sequence[Trial]) -> list[list[Trial]]:
    """Whole trials for training, calibration and test, by their place in the order of names."""
    return [[t for i, t in enumerate(trials) if _ROLES[i % 10] == role] for role in range(3)]


def _examples(count: int, recorded: list[HandTrack], rng: Generator) -> Examples:
    parts = [
        examples(generated_track(rng), rng.uniform(0, _MOST_NOISE_M), _SPACING_S, rng)
        for _ in progress(range(count), "Generating reaches")
    ]
    wanted = (1 + _RECORDED_SHARE) * sum(len(part.features) for part in parts)
    for _ in range(_MOST_COPIES):
        # A recording has noise of its own, so it seldom gets much more.
        noises = _MOST_NOISE_M * rng.random(len(recorded)) ** 4
        pairs = zip(recorded, noises, strict=True)
        parts += [
            examples(varied(track, rng), noise, _SPACING_S / 2, rng) for track, noise in pairs
        ]
        if sum(len(part.features) for part in parts) >= wanted:
            break
    return Examples.join(parts)


def _summary(model: Scope, tracks: list[HandTrack]) -> dict[str, dict[str, float]]:
    return {
        forecaster: {name: round(float(values.mean()), 4) for name, values in measures.items()}
        for forecaster, measures in score_hands(model, tracks)[0].items()
    }
