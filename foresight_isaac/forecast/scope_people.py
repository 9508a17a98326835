"""SCOPE as a world model: tubes of where people will walk."""

from pathlib import Path

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.forecast.walkers import DT, HISTORY_STEPS, TIMES, WalkerFrames
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.model import Scope


class ScopePeople:
    """The forecaster, on the shipped weights or on a file from `foresight train scope-people`.

    Its tubes carry the joint covariance only if `joint` is set, since a planner needs none.
    """

    dt, history_steps = DT, HISTORY_STEPS

    def __init__(self, weights: Path | str | None = None, joint: bool = False) -> None:
        self.model, self._joint = Scope.load("scope-people", weights), joint

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        frames, joint = WalkerFrames.of(tracks, walls), None
        context = Context(frames.features[:, : self.model.cfg.features], frames.neighbours)
        if self._joint:
            weights, means, joint = local = self.mixture(context)
            covariances, turn = local.marginals(), np.kron(np.eye(len(TIMES)), frames.axes[:, None])
            joint = turn @ joint @ turn.swapaxes(-1, -2)
        else:
            weights, means, covariances = self.marginals(context)
        means, covariances = frames.to_world(means, covariances)
        return Tubes(
            times=TIMES,
            origins=tracks.positions,
            weights=weights,
            means=means,
            covariances=covariances,
            joint=joint,
        )

    def mixture(self, context: Context) -> Mixture:
        """The tubes in each walker's frame."""
        return self.model(context)

    def marginals(self, context: Context) -> tuple[Array, Array, Array]:
        """Their weights, means and each step's covariance."""
        return self.model.marginals(context)
