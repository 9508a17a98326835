"""A Kalman forecast of hands. A reach is short, so velocity is taken to fade, not to last."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Hand
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.sightings import Sighting

FADE_S, SPEED_STD = 0.4, 0.35
"""The velocity is an Ornstein-Uhlenbeck process with this time constant and deviation in m/s."""


class _Belief(NamedTuple):
    sighting: Sighting
    mean: Array
    covariance: Array


def transition(durations: Array) -> tuple[Array, Array]:
    """State matrices and process noise [T, 6, 6] of position and velocity, over times [T]."""
    kept = np.exp(-durations / FADE_S)
    lost = 1 - kept
    matrix = [[kept * 0 + 1, FADE_S * lost], [kept * 0, kept]]
    drift = FADE_S**2 * (2 * durations / FADE_S - lost * (2 + lost))
    noise = [[drift, FADE_S * lost**2], [FADE_S * lost**2, 1 - kept**2]]
    blocks = np.moveaxis(np.array([matrix, noise]), -1, 1)
    full = (blocks[..., None, :, None] * np.eye(3)[:, None]).reshape(2, -1, 6, 6)
    return full[0], SPEED_STD**2 * full[1]


class HandKalman:
    """Filters each palm by its id, at the times when its images were taken."""

    def __init__(self) -> None:
        self._beliefs: dict[int, _Belief] = {}

    def reset(self) -> None:
        """Forget every hand."""
        self._beliefs = {}

    def __call__(self, time: float, hands: Sequence[Hand], times: Array) -> Tubes:
        """Tubes [N, 1, T, 3] of the palms, `times` [T] seconds after `time`."""
        self._beliefs = {hand.id: self._update(Sighting(time - hand.age, hand)) for hand in hands}
        means, covariances = [], []
        for hand in hands:
            belief = self._beliefs[hand.id]
            matrix, noise = transition(time - belief.sighting.time + times)
            means.append((matrix @ belief.mean)[:, :3])
            covariances.append(
                (matrix @ belief.covariance @ matrix.swapaxes(1, 2) + noise)[:, :3, :3]
            )
        return Tubes(
            times=times,
            origins=np.reshape([hand.palm for hand in hands], (-1, 3)),
            weights=np.ones((len(hands), 1)),
            means=np.reshape(means, (-1, 1, len(times), 3)),
            covariances=np.reshape(covariances, (-1, 1, len(times), 3, 3)),
        )

    def _update(self, seen: Sighting) -> _Belief:
        hand = seen.hand
        belief, error = self._beliefs.get(hand.id), hand.covariance + 1e-6 * np.eye(3)
        if belief is None:
            covariance = SPEED_STD**2 * np.eye(6)
            covariance[:3, :3] = error
            return _Belief(seen, np.append(hand.palm, np.zeros(3)), covariance)
        if not seen.follows(belief.sighting):
            return belief
        (matrix,), (noise,) = transition(np.array([seen.time - belief.sighting.time]))
        mean, covariance = matrix @ belief.mean, matrix @ belief.covariance @ matrix.T + noise
        gain = np.linalg.solve(covariance[:3, :3] + error, covariance[:3]).T
        return _Belief(
            seen, mean + gain @ (hand.palm - mean[:3]), covariance - gain @ covariance[:3]
        )
