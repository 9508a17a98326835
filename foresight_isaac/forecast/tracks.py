"""Detections at any rate, turned into evenly sampled histories."""

from collections import deque
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.jit import kernel

COAST_S = 0.6
"""A person who is no longer detected keeps walking in the forecast for this long."""
_VELOCITY_WINDOW_S = 0.3
_JUMP_M, _JUMP_SPEED = 1.0, 5.0


@dataclass(frozen=True)
class Tracks:
    """Recent motion of N people.

    Attributes:
        ids: [N].
        history: [N, S, 2] world positions, oldest first and ending now. Before a person was
            first seen, they are taken to have walked at constant velocity.
        ages: [N] seconds since each was first seen, up to the history's length.
        time: Of the last sample, on the observations' clock.
    """

    ids: Array
    history: Array
    ages: Array
    time: float = 0.0

    @property
    def positions(self) -> Array:
        """[N, 2] now."""
        return np.ascontiguousarray(self.history[:, -1])

    def nearest(self, point: Array, count: int, reach: float) -> "Tracks":
        """Up to `count` people within `reach` metres of `point`, nearest first."""
        distances = lengths(self.history[:, -1] - point)
        rows = np.argsort(distances, kind="stable")[:count]
        rows = rows[distances[rows] <= reach]
        return Tracks(self.ids[rows], self.history[rows], self.ages[rows], self.time)


class Forecaster(Protocol):
    """Turns `history_steps` samples, `dt` seconds apart, into tubes at the same spacing."""

    dt: float
    history_steps: int

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        """Forecast in the world frame, given the robot's position [2] and walls [W, 4]."""


class Tracker:
    """Remembers detections for as long as a history of `steps` samples `dt` apart needs."""

    def __init__(self, steps: int, dt: float) -> None:
        self._lags = np.arange(1 - steps, 1) * dt
        self._frames: deque[tuple[float, Array, Array]] = deque()

    def update(self, time: float, ids: Array, positions: Array, ahead: float = 0.0) -> Tracks:
        """Add detections [N] and [N, 2], and return the tracks as of `ahead` seconds later."""
        self.add(time, ids, positions)
        return self._tracks(time, ahead)

    def add(self, time: float, ids: Array, positions: Array) -> None:
        """Only remember the detections."""
        frames = self._frames
        if frames and time < frames[-1][0]:
            raise InputError("time went backwards; call reset() before a new episode")
        if frames and time == frames[-1][0]:
            frames.pop()
        order = np.argsort(ids)
        frames.append((time, ids[order], positions[order]))
        while len(frames) > 2 and frames[1][0] < time + self._lags[0] - COAST_S:
            frames.popleft()

    def _tracks(self, time: float, ahead: float) -> Tracks:
        stamps, frame_ids, points = zip(*self._frames, strict=True)
        times = np.array(stamps) - time
        starts = np.cumsum([0, *map(len, frame_ids)])
        seen = np.concatenate(frame_ids)
        present = np.unique(seen[starts[np.searchsorted(times, -COAST_S)] :])
        history, ages = _resample(
            present, self._lags + ahead, times, starts, seen, np.concatenate(points)
        )
        return Tracks(present, history, np.minimum(ages, -self._lags[0]), time + ahead)


@kernel
def _resample(
    people: Array, at: Array, times: Array, starts: Array, ids: Array, points: Array
) -> tuple[Array, Array]:
    history, ages = np.empty((len(people), len(at), 2)), np.empty(len(people))
    samples = np.empty((len(times), 3))
    for n in range(len(people)):
        track = samples[_gather(people[n], times, starts, ids, points, samples) :]
        ages[n] = -track[0, 0]
        for step in range(len(at)):
            before, after = _bracket(track, at[step])
            span = track[after, 0] - track[before, 0]
            fraction = (at[step] - track[before, 0]) / span if span > 0 else 0.0
            for axis in range(2):
                origin = track[before, axis + 1]
                history[n, step, axis] = origin + fraction * (track[after, axis + 1] - origin)
    return history, ages


@kernel
def _gather(
    person: int, times: Array, starts: Array, ids: Array, points: Array, samples: Array
) -> int:
    """Fill the tail of `samples` with (t, x, y), back to any jump; returns the first row."""
    first = len(samples)
    for frame in range(len(times) - 1, -1, -1):
        row = starts[frame] + np.searchsorted(ids[starts[frame] : starts[frame + 1]], person)
        if row == starts[frame + 1] or ids[row] != person:
            continue
        x, y = points[row, 0], points[row, 1]
        if first < len(samples):
            plausible = max(_JUMP_M, _JUMP_SPEED * (samples[first, 0] - times[frame]))
            if (x - samples[first, 1]) ** 2 + (y - samples[first, 2]) ** 2 > plausible**2:
                break
        first -= 1
        samples[first, 0], samples[first, 1], samples[first, 2] = times[frame], x, y
    return first


@kernel
def _bracket(track: Array, time: float) -> tuple[int, int]:
    """Two samples round `time`, or beyond the track's ends two that give a steady velocity."""
    last = len(track) - 1
    after = min(1, last)
    while after < last and track[after, 0] < max(time, track[0, 0]):
        after += 1
    before = max(after - 1, 0)
    while (
        time < track[0, 0] and after < last and track[after, 0] - track[0, 0] < _VELOCITY_WINDOW_S
    ):
        after += 1
    while (
        time > track[last, 0] and before and track[last, 0] - track[before, 0] < _VELOCITY_WINDOW_S
    ):
        before -= 1
    return before, after
