"""The paper's ablations of the people forecaster (sections 4.1 and 4.3)."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.scope_people import ScopePeople
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.ensemble import ensemble
from foresight_isaac.scope.mixture import Mixture


class Ensemble(ScopePeople):
    """The same backbone, sampled many times in place of the precision head."""

    def __init__(self, weights: Path | str | None, samples: int, joint: bool) -> None:
        super().__init__(weights, joint)
        self._samples = samples

    def mixture(self, context: Context) -> Mixture:
        """Every call draws the same noise, so a forecast depends on its inputs alone."""
        return ensemble(self.model, context, self._samples, np.random.default_rng(0))

    def marginals(self, context: Context) -> tuple[Array, Array, Array]:
        mixture = self.mixture(context)
        return mixture.weights, mixture.means, mixture.marginals()


class Diagonal(ScopePeople):
    """Each step keeps its own covariance, and is taken to be independent of the others."""

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        return replace(super().__call__(tracks, robot, walls), joint=None)


class MeansOnly(ScopePeople):
    """The modes without their tubes. A deviation that grows by `drift` m/s stands in for them."""

    def __init__(self, weights: Path | str | None, drift: float) -> None:
        super().__init__(weights)
        self._drift = drift

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        tubes = super().__call__(tracks, robot, walls)
        fixed = (self._drift * tubes.times[:, None, None]) ** 2 * np.eye(2)
        return replace(tubes, covariances=np.broadcast_to(fixed, tubes.covariances.shape))
