"""SCOPE as a world model for the arm: tubes of where people's palms will go."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Hand
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.palm_history import MEMORY_S, PalmViews
from foresight_isaac.forecast.sightings import Sighting
from foresight_isaac.geometry.polyline import interpolate
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.ensemble import ensemble
from foresight_isaac.scope.model import Scope

DT, STEPS = 0.2, 9
_KNOTS = DT * np.arange(STEPS + 1)
_SOONEST_S, _LATEST_S, _SURPRISE_M = 0.05, 0.15, 0.02
"""A forecast is renewed between these ages, as soon as an image is this far from it."""


class _Track:
    """One palm's images, and the newest forecast.

    Attributes:
        weights: [K].
        knots: [STEPS + 1, K, 12] each mode's mean and covariance, from `forecast_from` on.
    """

    def __init__(self, first: Sighting) -> None:
        self.last, self.times, self.palms = first, np.array([first.time]), first.hand.palm[None]
        self.forecast_from = -np.inf
        self.weights = self.knots = np.empty(0)

    def add(self, sighting: Sighting) -> None:
        if sighting.follows(self.last):
            kept = max(int(self.times.searchsorted(sighting.time - MEMORY_S)) - 1, 0)
            self.last, self.times = sighting, np.append(self.times[kept:], sighting.time)
            self.palms = np.concatenate([self.palms[kept:], sighting.hand.palm[None]])

    def is_stale(self) -> bool:
        age = self.last.time - self.forecast_from
        if not _SOONEST_S <= age < _LATEST_S:
            return age >= _LATEST_S
        expected = self.at(np.array([self.last.time]))[0, 0, :3]
        return math.dist(expected, self.last.hand.palm) > _SURPRISE_M

    def forecast(self, marginals: Callable[[Context], tuple[Array, Array, Array]]) -> None:
        view = PalmViews.of(self.times, self.palms, np.array([len(self.times) - 1]), self.times[:1])
        (self.weights,), (means,), (covariances,) = marginals(Context(view.features, view.items))
        (axes,), knots = view.axes, np.zeros((STEPS + 1, len(means), 12))
        knots[1:, :, :3] = (means @ axes.T).swapaxes(0, 1)
        knots[1:, :, 3:] = (axes @ covariances @ axes.T).reshape(-1, STEPS, 9).swapaxes(0, 1)
        # The model's spread is about the palm as measured, which has an error of its own.
        self.knots = knots + np.append(view.origins, self.last.hand.covariance + 1e-6 * np.eye(3))
        self.forecast_from = self.last.time

    def at(self, times: Array) -> Array:
        """[K, T, 12]. Past the horizon each mode stays where it ended, and goes on spreading."""
        elapsed = times - self.forecast_from
        rows = interpolate(elapsed, _KNOTS, self.knots)
        rows[..., 3:] *= np.maximum(elapsed / _KNOTS[-1], 1)[:, None, None]
        return rows.swapaxes(0, 1)


class ScopeHand:
    """The forecaster, on the shipped weights or on those from `foresight train scope-hand`.

    Call it at every tick: it keeps each palm's images by its id. With `samples`, it is the
    baseline that fits its tubes to that many diffusion samples.
    """

    def __init__(
        self, weights: Path | str | Scope | None = None, samples: int | None = None
    ) -> None:
        self.model = weights if isinstance(weights, Scope) else Scope.load("scope-hand", weights)
        self._samples = samples
        self.reset()

    def reset(self) -> None:
        """Forget every hand."""
        self._tracks: dict[int, _Track] = {}
        self._rng = np.random.default_rng(0)

    def __call__(self, time: float, hands: Sequence[Hand], times: Array) -> Tubes:
        """Tubes [N, K, T, 3] of the palms, `times` [T] seconds after `time`."""
        tracks = [self._follow(Sighting(time - hand.age, hand)) for hand in hands]
        self._tracks = {hand.id: track for hand, track in zip(hands, tracks, strict=True)}
        shape = len(hands), self.model.cfg.kept_modes, len(times)
        rows = np.array([track.at(time + times) for track in tracks]).reshape(*shape, 12)
        return Tubes(
            times=times,
            origins=np.array([hand.palm for hand in hands]).reshape(-1, 3),
            weights=np.array([track.weights for track in tracks]).reshape(shape[:2]),
            means=rows[..., :3],
            covariances=rows[..., 3:].reshape(*shape, 3, 3),
        )

    def _follow(self, sighting: Sighting) -> _Track:
        track = self._tracks.get(sighting.hand.id) or _Track(sighting)
        track.add(sighting)
        if track.is_stale():
            track.forecast(self._marginals)
        return track

    def _marginals(self, context: Context) -> tuple[Array, Array, Array]:
        if self._samples is None:
            return self.model.marginals(context)
        mixture = ensemble(self.model, context, self._samples, self._rng)
        return mixture.weights, mixture.means, mixture.marginals()
