"""SCOPE as a policy prior: paths through a maze, each with its tube."""

import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from foresight_isaac.control.maze.drafts import WAYPOINTS, Drafts
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.model import Scope

_FRACTIONS = np.linspace(0, 1, WAYPOINTS)
_NEAREST_INNER = np.arange(-1, WAYPOINTS - 1).clip(0, WAYPOINTS - 3)
"""The fixed ends of a path borrow their neighbours' covariance."""


class MazePrior:
    """The prior, on the shipped weights or on a file from `foresight train scope-maze`.

    Its tubes have a row for each path, [B, 1, WAYPOINTS, 2]. Nothing checks them for collisions.
    """

    def __init__(
        self, radius: float, weights: Path | str | None = None, guidance: float = 1.0
    ) -> None:
        self._radius, self._every_mode = radius, Scope.load("scope-maze", weights)
        self._every_mode.cfg = replace(self._every_mode.cfg, guidance=guidance)
        self._likeliest = copy.copy(self._every_mode)
        self._likeliest.cfg = replace(self._every_mode.cfg, kept_modes=1)

    def propose(self, start: Array, goal: Array, walls: Array) -> tuple[Array, Tubes]:
        """Each mode's probability [K] and path, likeliest first, from a straight draft."""
        return self._improve(self._every_mode, np.array([[start, goal]]), walls)

    def refine(self, paths: Array, walls: Array) -> Tubes:
        """The likeliest path near each of `paths` [B, L, 2], which share their start."""
        return self._improve(self._likeliest, paths, walls)[1]

    def _improve(self, model: Scope, paths: Array, walls: Array) -> tuple[Array, Tubes]:
        drafts = Drafts.along(paths)
        features, items = drafts.describe(walls, paths[0, 0], self._radius)
        weights, offsets, spreads = model.marginals(Context(features, items))
        means = drafts.moved_by(offsets).reshape(-1, 1, WAYPOINTS, 2)
        return weights.ravel(), Tubes(
            times=_FRACTIONS,
            origins=means[:, 0, 0],
            weights=np.ones((len(means), 1)),
            means=means,
            covariances=drafts.to_world(spreads)[:, :, _NEAREST_INNER].reshape(*means.shape, 2),
        )
