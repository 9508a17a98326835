"""A recording replayed as a robot would see it: what was known at a moment, and what followed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.forecast.tracks import Tracker, Tracks
from foresight_isaac.recordings.recording import Recording, sample

_EPSILON_S = 1e-6


class Moment(NamedTuple):
    """The N people in view.

    Attributes:
        tracks: Made from samples up to now only. Its ids index the recording's tracks.
        future: [N, T, 2], NaN beyond the end of a person's track.
        recorded_s: [N] since each person's first sample.
    """

    tracks: Tracks
    future: Array
    recorded_s: Array

    def complete(self, history_s: float) -> Array:
        """Mask [N] of those with a whole future, and at least this much history."""
        return ~np.isnan(self.future[:, -1, 0]) & (self.recorded_s >= history_s - _EPSILON_S)


def moments(
    recording: Recording,
    tracker: Tracker,
    ahead: Array,
    spacing: float,
    detected: Array | None = None,
) -> Iterator[Moment]:
    """Moments at the recording's own sample times, at least `spacing` seconds apart.

    Args:
        recording: The people.
        tracker: A new one, with the forecaster's history.
        ahead: [T] seconds into the future.
        spacing: Seconds.
        detected: Mask over all the tracks' samples in order, of those that the tracker gets.
    """
    rows = np.concatenate(recording.tracks)
    ids = np.repeat(np.arange(len(recording.tracks)), [len(track) for track in recording.tracks])
    order = np.argsort(rows[:, 0], kind="stable")
    order = order if detected is None else order[detected[order]]
    ids, points = ids[order], rows[order, 1:]
    stamps, starts = np.unique(rows[order, 0], return_index=True)
    chosen = _spaced(stamps, spacing)
    futures, offsets = _futures(recording.tracks, stamps[chosen], ahead)
    begins, ends = np.array([track[[0, -1], 0] for track in recording.tracks]).T
    index = 0
    for time, wanted, first, last in zip(
        stamps.tolist(), chosen, starts, [*starts[1:], len(ids)], strict=True
    ):
        if not wanted:
            tracker.add(time, ids[first:last], points[first:last])
            continue
        tracks = tracker.update(time, ids[first:last], points[first:last])
        future = futures[np.where(time <= ends[tracks.ids], offsets[tracks.ids] + index, -1)]
        index += 1
        yield Moment(tracks, future, time - begins[tracks.ids])


def _spaced(stamps: Array, spacing: float) -> Array:
    """Mask of the first stamp in each interval. A little slack keeps a jittery clock's rate."""
    slots = np.floor((stamps - stamps[:1]) / spacing + 0.05)
    return np.diff(slots, prepend=-1) > 0


def _futures(tracks: list[Array], times: Array, ahead: Array) -> tuple[Array, Array]:
    """Track n's future at `times[i]` is row `offsets[n] + i`. The last row is NaN."""
    parts, offsets, count = [], [], 0
    for track in tracks:
        first, last = np.searchsorted(times, track[0, 0]), times.searchsorted(track[-1, 0], "right")
        parts.append(sample(track, times[first:last, None] + ahead))
        offsets.append(count - first)
        count += last - first
    return np.concatenate([*parts, np.full((1, len(ahead), 2), np.nan)]), np.array(offsets)
