"""Hands to learn from: generated reaches, and recorded ones varied, as cameras would see them."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.solids import Solid
from foresight_isaac.forecast.palm_history import PalmViews
from foresight_isaac.forecast.scope_hand import DT, STEPS
from foresight_isaac.geometry.polyline import interpolate
from foresight_isaac.recordings.wrists import HandTrack
from foresight_isaac.scenario.hand import HandCfg
from foresight_isaac.scenario.hand_routine import Boxes, HandRoutine
from foresight_isaac.training.scope import Examples

_AHEAD = DT * np.arange(1, STEPS + 1)
_RATE_HZ, _NEWLY_FOUND = 30, 0.15


def generated_track(rng: Generator, duration_s: float = 40.0) -> HandTrack:
    """Someone with a workplace, a rhythm and a speed of their own."""
    direction = rng.normal(size=3) * [1, 1, 0.4]
    spot = direction / lengths(direction) * rng.uniform(0.2, 1.2)
    boxes = tuple(
        Solid(name=str(n), size=(0.1,) * 3, position=tuple(spot + rng.normal(0, 0.1, 3)))
        for n in range(rng.integers(1, 4))
    )
    pause, dwell, speed = rng.uniform(0.3, 7), rng.uniform(0.1, 1), rng.uniform(0.9, 1.8)
    bend = tuple(spot / 2 + lengths(spot) * rng.normal(0, 0.12, 3))
    cfg = HandCfg(
        boxes=tuple(box.name for box in boxes),
        rest=(0, 0, 0),
        shoulder=(0, 0, 0.5),
        via=bend if rng.random() < 0.7 else None,
        first_s=(0, pause),
        pause_s=(pause, pause * rng.uniform(1.2, 2)),
        dwell_s=(dwell, dwell + rng.uniform(0.3, 1.5)),
        speed=(speed * rng.uniform(0.35, 0.7), speed),
        hesitates=rng.uniform(0, 0.4),
        changes_target=rng.uniform(0, 0.4),
    )

    def relocate(now: Boxes, which: int) -> Solid:
        return replace(now[which], position=tuple(rng.normal(boxes[which].position, 0.04)))

    routine, times = HandRoutine(cfg, boxes, relocate, rng), np.arange(0, duration_s, 1 / _RATE_HZ)
    return HandTrack(times, np.array([routine.at(time).palm for time in times.tolist()]))


def varied(track: HandTrack, rng: Generator) -> HandTrack:
    """Larger or smaller, faster or slower, and perhaps mirrored."""
    scale = np.exp(rng.uniform(-0.3, 0.4)) * np.array([rng.choice([1, -1]), 1, 1])
    return HandTrack(track.times * np.exp(rng.uniform(-0.3, 0.3)), track.palms * scale)


def examples(track: HandTrack, noise: float, spacing_s: float, rng: Generator) -> Examples:
    """About one for every `spacing_s`, seen at 15 or 30 frames a second, with gaps and `noise`."""
    period = np.median(np.diff(track.times))
    rows = np.arange(0, len(track.times), max(round(rng.choice([1, 1, 1, 2]) / 30 / period), 1))
    for start in rng.integers(1, len(rows) + 1, rng.integers(len(rows) // 40 + 1)):
        rows[start : start + rng.geometric(0.3)] = 0
    rows = np.unique(rows)
    times, palms = track.times[rows], track.palms[rows] + rng.normal(0, noise, (len(rows), 3))
    usable = max(int((times <= track.times[-1] - _AHEAD[-1]).sum()), 1)
    chosen = rng.integers(usable, size=int(times[usable - 1] / spacing_s) + 1)
    back = np.where(rng.random(len(chosen)) < _NEWLY_FOUND, rng.geometric(0.06, len(chosen)), 1e9)
    views = PalmViews.of(times, palms, chosen, times[np.maximum(chosen + 1 - back, 0).astype(int)])
    future = _future(track, times[chosen]) - views.origins[:, None]
    return Examples(views.features, views.items, future @ views.axes)


def _future(track: HandTrack, now: Array) -> Array:
    return interpolate((now[:, None] + _AHEAD).ravel(), *track).reshape(len(now), STEPS, 3)
