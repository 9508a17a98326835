"""The baseline forecasts, which need no weights."""

from dataclasses import dataclass

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Tracks


def extrapolate(history: Array, steps: int, span: int = 1) -> Array:
    """Offsets [N, steps, d] from the end of `history` [N, S, d], at its last `span` moves' mean."""
    move = (history[:, -1] - history[:, -1 - span]) / span
    return move[:, None] * np.arange(1, steps + 1)[:, None]


@dataclass
class ConstantVelocity:
    """People keep their velocity, or with `frozen` stay where they are."""

    dt: float = 0.25
    steps: int = 8
    frozen: bool = False
    history_steps: int = 2
    """The velocity is the mean over this many samples; more of them smooth it."""
    drift: float = 0.15
    """Growth of the deviation, in m/s."""

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        times = np.arange(1, self.steps + 1) * self.dt
        offsets = extrapolate(tracks.history, self.steps, self.history_steps - 1) * (
            not self.frozen
        )
        origins = tracks.positions
        return Tubes.single(times, origins, origins[:, None] + offsets, self.drift * times)
