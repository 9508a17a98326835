"""The paper's linear baseline: a constant-velocity Kalman filter over each person's history."""

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.forecast.walkers import DT, HISTORY_STEPS, STEPS, TIMES

PRIOR_POSITION_M, PRIOR_SPEED = 10.0, 1.0
"""Deviations on each axis, before anything has been seen."""


class PeopleKalman:
    """White acceleration of density `acceleration_noise`², seen with `position_noise` metres.

    Samples are evenly spaced, so filtering and predicting are one matrix for each track length.
    """

    dt, history_steps = DT, HISTORY_STEPS

    def __init__(self, acceleration_noise: float, position_noise: float) -> None:
        self._gains = np.zeros((HISTORY_STEPS, STEPS, HISTORY_STEPS))
        self._joints = np.zeros((HISTORY_STEPS, 2 * STEPS, 2 * STEPS))
        for seen in range(1, HISTORY_STEPS + 1):
            times = np.arange(seen + STEPS) * DT
            early, late = np.minimum.outer(times, times), np.maximum.outer(times, times)
            prior = PRIOR_POSITION_M**2 + PRIOR_SPEED**2 * early * late
            prior += acceleration_noise**2 * early**2 * (3 * late - early) / 6
            prior += position_noise**2 * np.eye(len(times))
            gain = np.linalg.solve(prior[:seen, :seen], prior[:seen, seen:]).T
            self._gains[seen - 1, :, -seen:] = gain
            spread = prior[seen:, seen:] - gain @ prior[:seen, seen:]
            self._joints[seen - 1] = np.kron((spread + spread.T) / 2, np.eye(2))

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        length = np.clip(np.ceil(tracks.ages / DT - 1e-6), 0, HISTORY_STEPS - 1).astype(int)
        origins, joint = tracks.positions[:, None], self._joints[length, None]
        variances = np.einsum("...ii->...i", joint)[..., ::2]
        return Tubes(
            times=TIMES,
            origins=origins[:, 0],
            weights=np.ones((len(length), 1)),
            means=(origins + self._gains[length] @ (tracks.history - origins))[:, None],
            covariances=variances[..., None, None] * np.eye(2),
            joint=joint,
        )
