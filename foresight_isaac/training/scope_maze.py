"""`foresight train scope-maze`: from a straight line or a rough draft, to a demonstrated path."""

from typing import Any

import numpy as np
from numpy.random import Generator

from foresight_isaac.control.maze.config import PointRobotCfg
from foresight_isaac.control.maze.drafts import WAYPOINTS, Drafts
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.progress import progress
from foresight_isaac.scenario.maze import MazeCfg
from foresight_isaac.scenario.maze_layout import TRAINING, Maze, draw_boxes, stream
from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.model import Scope
from foresight_isaac.training.job import Job
from foresight_isaac.training.recipe import Recipe
from foresight_isaac.training.scope import Examples, fit_job, score_scope
from foresight_isaac.training.scope_maze_paths import shake, shortest_routes

_STYLES = (
    *[MazeCfg()] * 6,
    MazeCfg(squares=13, side=0.6, l_shapes=(0, 4)),
    MazeCfg(size=(6.5, 3.5), squares=7, side=0.8, l_shapes=(0, 2), gap=0.2),
)
"""Mostly the paper's mazes, and some others for the sake of users' own."""
_STRAIGHT_SHARE, _WAVES, _WOBBLE = 0.5, np.arange(1, 6), 0.05


def train(job: Job) -> tuple[Scope, dict[str, Any]]:
    """Training, calibration and test each have their own mazes, and no seed draws any of them."""
    rng = stream(TRAINING, job.seed)
    training, calibration, test = (
        Examples.join([_demonstrate(rng) for _ in progress(range(mazes), "Demonstrating")])
        for mazes in (job.scaled(1900, 4), job.scaled(60, 2), job.scaled(60, 2))
    )
    cfg = ScopeCfg(
        steps=WAYPOINTS - 2,
        dim=2,
        dt=1 / (WAYPOINTS - 1),
        features=training.features.shape[1],
        item_features=training.items.shape[2],
        modes=6,
        kept_modes=6,
        width=192,
        depth=2,
        encoder_depth=2,
        memory=0,  # Or a narrow passage could not pinch the tube.
    )
    recipe = Recipe(
        backbone_steps=job.scaled(11_000),
        head_steps=job.scaled(800),
        head_batch=64,
        levels=(0.15, 0.3),
        resolution=0.002,
        context_dropout=0.2,
        trace_floor=0.15,
        hold_coverage=False,
    )
    model, level = fit_job(job, "scope-maze", cfg, training, calibration.thinned(1000), recipe)
    scores = score_scope(model, training, test.thinned(1000))
    return model, {"noise_level": level, "demonstrations": len(training.features)} | scores


def _demonstrate(rng: Generator) -> Examples:
    """In a new maze, four paths for each trip: forwards and backwards, mirrored and not."""
    style, routes = _STYLES[rng.integers(len(_STYLES))], np.empty(0)
    while not len(routes):
        maze = Maze(style.size, draw_boxes(style, rng), PointRobotCfg().radius)
        routes = shortest_routes(maze, rng)
    paths = shake(maze, routes, 4, rng)
    # A draft that was made from the path itself would give its random detail away.
    sketches = _roughen((paths.sum(1, keepdims=True) - paths) / 3, rng)
    pairs = np.stack([sketches, paths])
    pairs[:, :, 1::2] = pairs[:, :, 1::2, ::-1]
    parts = []
    for mirror, half in (([1, 1], pairs[:, :, :2]), ([1, -1], pairs[:, :, 2:])):
        rough, shown = half.reshape(2, -1, WAYPOINTS, 2) * mirror
        drafts = Drafts.along(rough)
        context = drafts.describe(maze.walls * np.tile(mirror, 2), shown[0, 0], maze.radius)
        parts.append(Examples(*context, drafts.offsets_to(shown)))
    return Examples.join(parts)


def _roughen(paths: Array, rng: Generator) -> Array:
    """Paths [..., WAYPOINTS, 2] as the model meets them: straight, or nearly right but wobbly."""
    batch, travelled = (*paths.shape[:-2], 1, 1), np.linspace(0, 1, WAYPOINTS)[:, None]
    start, trip = paths[..., :1, :], paths[..., -1:, :] - paths[..., :1, :]
    line = start + travelled * trip
    waves = np.sin(np.pi * travelled * _WAVES) / _WAVES
    wobble = waves @ rng.standard_normal((*paths.shape[:-2], len(_WAVES), 2))
    wobble *= rng.uniform(0, _WOBBLE, batch) * lengths(trip)[..., None]
    kept = rng.triangular(0.5, 1.0, 1.15, batch) * (rng.random(batch) > _STRAIGHT_SHARE)
    return line + kept * (paths + wobble - line)
