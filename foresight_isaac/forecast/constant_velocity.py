"""The baseline forecasts, which need no weights."""

from dataclasses import dataclass

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Tracks


def extrapolate(history: Array, steps: int) -> Array:
    """Offsets [N, steps, d] from the last of `history` [N, S, d], repeating its last move."""
    return (history[:, -1] - history[:, -2])[:, None] * np.arange(1, steps + 1)[:, None]


@dataclass
class ConstantVelocity:
    """People keep their velocity, or with `frozen` stay where they are."""

    dt: float = 0.25
    steps: int = 8
    frozen: bool = False
    history_steps: int = 2
    drift: float = 0.15
    """Growth of the deviation, in m/s."""

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        times = np.arange(1, self.steps + 1) * self.dt
        offsets = extrapolate(tracks.history, self.steps) * (not self.frozen)
        origins = tracks.positions
        return Tubes.single(times, origins, origins[:, None] + offsets, self.drift * times)
