"""Hand forecasters side by side, each fed a recording frame by frame as the arm would feed it."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.messages import Hand
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.kalman import HandKalman
from foresight_isaac.forecast.scope_hand import ScopeHand
from foresight_isaac.geometry.polyline import interpolate
from foresight_isaac.recordings.wrists import HandTrack
from foresight_isaac.scope.calibration import coverage
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.model import Scope

AHEAD_S = 0.25 * np.arange(1, 7)
_FRAME_S, _EVERY = 1 / 30, 6
_NOISE_M, _LARGE_NOISE_M = 0.005, 0.04
_VELOCITY_SPANS_S = (0.1, 0.2, 0.4, 0.8)
_MOVING_SPAN_S, _MOVING_M = 0.3, 0.03

_Forecaster = Callable[[float, list[Hand], Array], Tubes]
Scores = dict[str, dict[str, Array]]
"""By forecaster and then by measure, a value for each window."""


def score_hands(model: Scope, tracks: Sequence[HandTrack]) -> tuple[Scores, Array, Array]:
    """The scores, each window's track [W], and whether its hand had just been moving [W].

    The baselines are favoured: the span over which velocity is taken, the noise that the refitted
    filter assumes, and the spreads of all but `kalman` are those that suit these windows best.
    """
    frames = [_at_camera_rate(track) for track in tracks]
    nows = [f.times[f.times <= f.times[-1] - AHEAD_S[-1]][::_EVERY] for f in frames]

    def palms(offsets: Array) -> Array:
        parts = (
            interpolate((now[:, None] + offsets).ravel(), *track)
            for now, track in zip(nows, frames, strict=True)
        )
        return np.concatenate(list(parts)).reshape(-1, len(offsets), 3)

    def streamed(make: Callable[[], _Forecaster], noise: float = _NOISE_M) -> list[Array]:
        pairs = zip(frames, nows, strict=True)
        tubes = [each for track, now in pairs for each in _stream(make(), track, len(now), noise)]
        return [
            np.concatenate([getattr(each, name) for each in tubes])
            for name in ("weights", "means", "covariances")
        ]

    def best(options: Iterable[Array]) -> Array:
        return min(options, key=lambda means: lengths(means - truth).mean())

    truth, here = palms(AHEAD_S), palms(np.zeros(1))
    steady = (
        here + (here - palms(np.array([-span]))) / span * AHEAD_S[:, None]
        for span in _VELOCITY_SPANS_S
    )
    kalman, smoother = streamed(HandKalman), streamed(HandKalman, _LARGE_NOISE_M)
    forecasts = {
        "hold-still": _fitted(here.repeat(len(AHEAD_S), 1), truth),
        "constant-velocity": _fitted(best(steady), truth),
        "kalman": kalman,
        "kalman-refitted": _fitted(best(k[1][:, 0] for k in (kalman, smoother)), truth),
        "scope": streamed(lambda: ScopeHand(model)),
    }
    moving = lengths(here - palms(np.array([-_MOVING_SPAN_S])))[:, 0] > _MOVING_M
    owners = np.repeat(np.arange(len(tracks)), [len(now) for now in nows])
    return {name: _measure(parts, truth) for name, parts in forecasts.items()}, owners, moving


def _at_camera_rate(track: HandTrack) -> HandTrack:
    stride = max(round(_FRAME_S / np.median(np.diff(track.times))), 1)
    return HandTrack(track.times[::stride].copy(), track.palms[::stride])


def _stream(forecaster: _Forecaster, track: HandTrack, windows: int, noise: float) -> list[Tubes]:
    covariance = noise**2 * np.eye(3)
    tubes = [
        forecaster(time, [Hand(id=0, palm=palm, elbow=palm, covariance=covariance)], AHEAD_S)
        for time, palm in zip(track.times[: (windows - 1) * _EVERY + 1], track.palms, strict=False)
    ]
    return tubes[::_EVERY]


def _fitted(means: Array, truth: Array) -> list[Array]:
    """One mode round `means` [W, T, 3], with the likeliest isotropic spread at each step."""
    std = np.sqrt(np.square(means - truth).mean((0, 2)) + 1e-8)
    tubes = Tubes.single(AHEAD_S, means[:, 0], means, std)
    return [tubes.weights, tubes.means, tubes.covariances]


def _measure(forecast: list[Array], truth: Array) -> dict[str, Array]:
    """The arm uses each step's own mixture, so the likelihood is a mean over steps."""
    weights, means, covariances = forecast
    errors, (windows, modes, steps, _) = lengths(means - truth[:, None]), means.shape
    by_step = Mixture(
        (weights.repeat(steps, 0)),
        (means.swapaxes(1, 2).reshape(-1, modes, 1, 3)),
        (covariances.swapaxes(1, 2).reshape(-1, modes, 3, 3)),
    )
    points = truth.reshape(-1, 1, 3)
    return {
        "ade": errors[:, 0].mean(1),
        "fde": errors[:, 0, -1],
        "best_mode_ade": errors.mean(2).min(1),
        "nll": by_step.nll(points).reshape(windows, steps).mean(1),
        "coverage_90": coverage(by_step, points).reshape(windows, steps).mean(1),
    }
