"""A forecaster that takes time to answer (paper, D.3)."""

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Forecaster, Tracks


class Delayed:
    """Each forecast arrives `delay` seconds after it was begun, and the next begins only then.

    Meanwhile the last one is moved along in time. The delay is set, not measured, so that a seed
    gives the same episode on any computer. Make a new one for each episode.
    """

    def __init__(self, forecaster: Forecaster, delay: float) -> None:
        self.dt, self.history_steps = forecaster.dt, forecaster.history_steps
        self._forecaster, self._delay = forecaster, delay
        self._pending: tuple[float, Tubes] | None = None
        self._arrived: tuple[float, Tubes] | None = None

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        if self._pending is None or tracks.time + 1e-9 >= self._pending[0] + self._delay:
            self._arrived = self._pending
            self._pending = tracks.time, self._forecaster(tracks, robot, walls)
        if self._arrived is None:
            times, origins = self._pending[1].times, tracks.positions
            standing = np.repeat(origins[:, None], len(times), axis=1)
            return Tubes.single(times, origins, standing, np.full(len(times), 0.1))
        begun, tubes = self._arrived
        moved = tubes.at(tracks.time - begun + np.append(0, tubes.times))
        return Tubes(
            times=tubes.times,
            origins=np.einsum("nk,nkd->nd", moved.weights, moved.means[:, :, 0]),
            weights=moved.weights,
            means=moved.means[:, :, 1:],
            covariances=moved.covariances[:, :, 1:],
        )
