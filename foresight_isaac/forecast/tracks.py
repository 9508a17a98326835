"""Detections at any rate, turned into evenly sampled histories."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import distances_from

COAST_S = 0.6
"""A person who is no longer detected keeps walking in the forecast for this long."""
_VELOCITY_WINDOW_S = 0.3
_JUMP_M, _JUMP_SPEED = 1.0, 5.0
_WANDER, _SPEED_VARIANCE = 0.25, 1.0
"""Smoothing takes a velocity's variance to grow by this per second, and to start at this."""
_NOISE_MEMORY, _EXACT_M = 400, 0.004
_MEDIAN_SIGMAS = 0.6745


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
        distances = distances_from(point, self.positions)
        rows = distances.argsort(kind="stable")[:count]
        rows = rows[distances[rows] <= reach]
        return Tracks(self.ids[rows], self.history.take(rows, 0), self.ages[rows], self.time)


class Forecaster(Protocol):
    """Turns `history_steps` samples, `dt` seconds apart, into tubes at the same spacing."""

    dt: float
    history_steps: int

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        """Forecast in the world frame, given the robot's position [2] and walls [W, 4]."""


class Tracker:
    """Remembers detections for as long as a history of `steps` samples `dt` apart needs.

    With `smooth`, the histories pass through a Kalman smoother. It measures the detector's noise
    for itself, so exact detections stay exact.

    Attributes:
        noise: The deviation of a detection along each axis, as measured so far with `smooth`.
    """

    def __init__(self, steps: int, dt: float, smooth: bool = False) -> None:
        self.noise, self._smooth, self._evidence = 0.0, smooth, 0
        self._lags = np.arange(1 - steps, 1) * dt
        # Frame f holds the rows from starts[f] to starts[f + 1], in order of id.
        self._times: list[float] = []
        self._starts, self._ids, self._points = [0], np.empty(0, np.int64), np.empty((0, 2))

    def update(self, time: float, ids: Array, positions: Array, ahead: float = 0.0) -> Tracks:
        """Add detections [N] and [N, 2], and return the tracks as of `ahead` seconds later."""
        self.add(time, ids, positions)
        return self._tracks(time, ahead)

    def add(self, time: float, ids: Array, positions: Array) -> None:
        """Only remember the detections."""
        times, starts = self._times, self._starts
        if times and time < times[-1]:
            raise InputError("time went backwards; call reset() before a new episode")
        if times and time == times[-1]:
            del times[-1], starts[-1]
        times.append(time)
        while len(times) > 2 and times[1] < time + self._lags[0] - COAST_S:
            del times[0], starts[0]
        kept, order = slice(starts[0], starts[-1]), ids.argsort()
        self._ids = np.concatenate([self._ids[kept], ids[order]])
        self._points = np.concatenate([self._points[kept], positions.take(order, 0)])
        self._starts = [start - kept.start for start in starts] + [len(self._ids)]

    def _tracks(self, time: float, ahead: float) -> Tracks:
        times, starts = np.array(self._times, np.float64) - time, np.array(self._starts)
        detections = times, starts, self._ids, self._points
        present = _present(times, starts, self._ids)
        if self._smooth:
            self._measure_noise(_wobbles(*detections))
        noise = self.noise if self.noise > _EXACT_M else 0.0
        history, ages = _resample(present, self._lags + ahead, noise, *detections)
        return Tracks(present, history, np.minimum(ages, -self._lags[0]), time + ahead)

    def _measure_noise(self, wobbles: Array) -> None:
        """The median, because someone who really swerves is an outlier."""
        if count := len(wobbles):
            wobbles.sort()
            median = float(wobbles[count // 2] + wobbles[count // 2 - 1]) / 2
            self._evidence = min(self._evidence, _NOISE_MEMORY) + count
            self.noise += (median / _MEDIAN_SIGMAS - self.noise) * count / self._evidence


@kernel
def _present(times: Array, starts: Array, ids: Array) -> Array:
    """The ids in the frames of the last `COAST_S`, in order. It merges those frames."""
    cursors, present, count = starts[:-1].copy(), np.empty(len(ids), np.int64), 0
    first = len(times)
    while first and times[first - 1] >= -COAST_S:
        first -= 1
    while True:
        lowest = -1
        for frame in range(first, len(times)):
            if count and cursors[frame] < starts[frame + 1]:
                cursors[frame] += ids[cursors[frame]] == present[count - 1]
            row = cursors[frame]
            if row < starts[frame + 1] and (lowest < 0 or ids[row] < ids[lowest]):
                lowest = row
        if lowest < 0:
            return present[:count]
        present[count] = ids[lowest]
        count += 1


@kernel
def _wobbles(times: Array, starts: Array, ids: Array, points: Array) -> Array:
    """How far the middle of each person's newest three detections is from the line through the
    other two, along each axis, scaled to have the deviation of one detection."""
    wobbles, count = np.empty(2 * (starts[-1] - starts[-2])), 0
    samples = np.empty((3, 3))
    for person in ids[starts[-2] :]:
        if _gather(person, times, starts, ids, points, samples) == 0:
            late = (samples[1, 0] - samples[0, 0]) / (samples[2, 0] - samples[0, 0])
            for axis in (1, 2):
                line = (1 - late) * samples[0, axis] + late * samples[2, axis]
                gain = math.sqrt(1 + late**2 + (1 - late) ** 2)
                wobbles[count] = abs(samples[1, axis] - line) / gain
                count += 1
    return wobbles[:count]


@kernel
def _smooth(track: Array, noise: float) -> None:
    """Smooth rows (t, x, y) in place: a constant-velocity Kalman filter, then a backward pass."""
    saved = np.empty((len(track), 4))
    for axis in (1, 2):
        position, velocity = track[0, axis], 0.0
        pp, pv, vv = 1e2, 0.0, _SPEED_VARIANCE
        for row in range(len(track)):
            dt = track[min(row + 1, len(track) - 1), 0] - track[row, 0]
            total = pp + noise**2
            surprise = (track[row, axis] - position) / total
            saved[row, 0], saved[row, 1], saved[row, 2] = surprise, pp / total, pv / total
            saved[row, 3] = dt
            position, velocity = position + pp * surprise, velocity + pv * surprise
            pp, pv, vv = pp - pp * pp / total, pv - pp * pv / total, vv - pv * pv / total
            position += dt * velocity
            pp += dt * (2 * pv + dt * vv) + _WANDER * dt**3 / 3
            pv, vv = pv + dt * vv + _WANDER * dt**2 / 2, vv + _WANDER * dt
        pull, push = 0.0, 0.0
        for row in range(len(track) - 1, -1, -1):
            push += saved[row, 3] * pull
            error = saved[row, 0] - saved[row, 1] * pull - saved[row, 2] * push
            track[row, axis] -= noise**2 * error
            pull += error


@kernel
def _resample(
    people: Array, at: Array, noise: float, times: Array, starts: Array, ids: Array, points: Array
) -> tuple[Array, Array]:
    history, ages = np.empty((len(people), len(at), 2)), np.empty(len(people))
    samples = np.empty((len(times), 3))
    for n in range(len(people)):
        track = samples[_gather(people[n], times, starts, ids, points, samples) :]
        ages[n] = -track[0, 0]
        if noise:
            _smooth(track, noise)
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
        if first == 0:
            break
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
