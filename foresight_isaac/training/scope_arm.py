"""`foresight train scope-arm`: the arm's prior, from RRT-Connect's paths in random shelves."""

from typing import Any

import numpy as np

from foresight_isaac.control.arm.paths import WAYPOINTS
from foresight_isaac.control.arm.prior import FRACTIONS
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.progress import progress
from foresight_isaac.scope.calibration import coverage, widening
from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.model import Scope
from foresight_isaac.training.job import Job
from foresight_isaac.training.recipe import Recipe
from foresight_isaac.training.scope import Examples, fit_job, score_scope
from foresight_isaac.training.scope_arm_shelves import demonstrate

_HELD_OUT = 500


def train(job: Job) -> tuple[Scope, dict[str, Any]]:
    """Shelves are split 84/8/8 into training, calibration and test."""
    rng = np.random.default_rng(job.seed)
    scenes = [demonstrate(rng) for _ in progress(range(job.scaled(1300, 25)), "Demonstrating")]
    held = len(scenes) * 8 // 100
    training, calibration, test = (
        Examples.join([part for scene in split for part in scene])
        for split in (scenes[2 * held :], scenes[:held], scenes[held : 2 * held])
    )
    calibration, test = calibration.thinned(_HELD_OUT), test.thinned(_HELD_OUT)
    cfg = ScopeCfg(
        steps=len(FRACTIONS),
        dim=8,
        dt=1 / (WAYPOINTS - 1),
        features=training.features.shape[1],
        item_features=training.items.shape[2],
        modes=6,
        kept_modes=3,
        width=160,
        depth=2,
        encoder_depth=2,
        bandwidth=1,
        rank=8,
    )
    recipe = Recipe(
        backbone_steps=job.scaled(5000),
        head_steps=job.scaled(800),
        batch=128,
        head_batch=32,
        levels=(0.6,),
        resolution=0.004,
    )
    model, level = fit_job(job, "scope-arm", cfg, training, calibration, recipe)
    model.log_scales += widening(*_joints_only(model, calibration))
    scores = score_scope(model, training, test)
    scores["joint_coverage_90"] = round(float(coverage(*_joints_only(model, test)).mean()), 4)
    return model, {"noise_level": level, "demonstrations": len(training.features) // 2} | scores


def _joints_only(model: Scope, examples: Examples) -> tuple[Mixture, Array]:
    """The gripper is all but certain, and would flatter the coverage."""
    (weights, means, covariance), truth = model(examples.context), examples.trajectories
    rows = np.arange(model.cfg.size).reshape(-1, 8)[:, :7].ravel()
    return Mixture(weights, means[..., :7], covariance[..., rows, :][..., rows]), truth[..., :7]
