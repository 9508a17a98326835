"""Scoring a forecaster on recordings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.progress import progress
from foresight_isaac.core.settings import Settings, Within
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Forecaster, Tracker, Tracks
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.training.moments import moments
from foresight_isaac.training.scoring import LEVELS, METRICS, score_tubes

OBSERVED_STEPS = 8
_FAR_AWAY = np.array([1e6, 1e6])
_WINDOWS_PER_BATCH = 500


class WindowCfg(Settings):
    """Which windows are scored. Nothing here depends on the forecaster.

    A window is one person, recorded for 8 steps up to a moment and for `horizon` steps after it.
    """

    horizon: Annotated[int, Within(1, 200)] = 12
    dt: Annotated[float, Within(0.01, 10)] = 0.4
    stride: Annotated[int, Within(1, 10_000)] = 1
    """Steps from one moment to the next."""
    robot_speed: Annotated[float, Within(0, 10)] = 0.0
    """Keep only the moments after which the robot covers at least this many metres a second."""

    @property
    def ahead(self) -> Array:
        """[T] seconds."""
        return np.arange(1, self.horizon + 1) * self.dt


class Forecast(NamedTuple):
    """Tubes of N windows at one moment, what followed [N, T, 2], and whose tracks they are [N]."""

    tubes: Tubes
    truth: Array
    people: Array


def evaluate(forecaster: Forecaster, recordings: list[Recording], cfg: WindowCfg) -> dict[str, Any]:
    """The mean of each metric over scenes, its 95% interval, and the same for each scene."""
    people: dict[str, list[Array]] = defaultdict(list)
    for recording in progress(recordings, "Recordings"):
        people[recording.scene].append(_totals(forecaster, recording, cfg))
    scenes = {name: _Scene.of(np.concatenate(parts)) for name, parts in people.items()}
    scored = {name: scene for name, scene in scenes.items() if scene is not None}
    if not scored:
        span = (OBSERVED_STEPS - 1 + cfg.horizon) * cfg.dt
        robot = " while a robot moves that fast" if cfg.robot_speed else ""
        raise InputError(
            f"nobody is tracked for the {span:g} s that a window takes{robot};"
            " check --fps, or shorten --horizon"
        )
    windows, means, variances = map(np.array, zip(*scored.values(), strict=True))
    overall = _Scene(int(windows.sum()), means.mean(0), variances.mean(0) / len(scored))
    return overall.report() | {"scenes": {name: scene.report() for name, scene in scored.items()}}


def forecasts(forecaster: Forecaster, recording: Recording, cfg: WindowCfg) -> Iterator[Forecast]:
    """Replay a recording. A forecaster that responds to the robot is told its recorded plan."""
    tracker, times = Tracker(forecaster.history_steps, forecaster.dt), _own_times(forecaster)
    if cfg.ahead[-1] > times[-1] + 1e-6:
        raise InputError(
            f"this forecaster sees {times[-1]:g} s ahead, but --horizon × --dt is longer"
        )
    for moment in moments(recording, tracker, cfg.ahead, cfg.stride * cfg.dt):
        tracks, rows = moment.tracks, moment.complete((OBSERVED_STEPS - 1) * cfg.dt)
        if not rows.any() or not _robot_moves(recording, tracks.time, cfg):
            continue
        robot = recording.robot_at(tracks.time + np.append(0, times))
        if np.isnan(robot[0, 0]):
            robot[:] = _FAR_AWAY
        plan = robot[_latest_known(robot[:, 0])[1:]] - robot[0]
        given = {"plan": plan} if getattr(forecaster, "responds", False) else {}
        tubes = forecaster(tracks, robot[0], recording.walls, **given)
        tubes = replace(tubes, means=tubes.means_given(plan), response=None)
        yield Forecast(tubes.take(rows), moment.future[rows], tracks.ids[rows])


def _latest_known(values: Array) -> Array:
    """For each entry, the index of the last one up to it that is not NaN."""
    return np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))


def _own_times(forecaster: Forecaster) -> Array:
    someone = Tracks(np.zeros(1, int), np.zeros((1, forecaster.history_steps, 2)), np.zeros(1))
    return forecaster(someone, _FAR_AWAY, np.empty((0, 4))).times


def _robot_moves(recording: Recording, time: float, cfg: WindowCfg) -> bool:
    if not cfg.robot_speed:
        return True
    start, end = recording.robot_at(time + np.array([0, cfg.ahead[-1]]))
    return bool(lengths(end - start) >= cfg.robot_speed * cfg.ahead[-1])


def _totals(forecaster: Forecaster, recording: Recording, cfg: WindowCfg) -> Array:
    """A row for each person: their number of windows, then their sum of every score."""
    totals = np.zeros((len(recording.tracks), 1 + len(METRICS) + len(LEVELS)))
    for batch in _batches(forecasts(forecaster, recording, cfg)):
        tubes, truths, people = zip(*batch, strict=True)
        metrics, curve = score_tubes(Tubes.join(tubes).at(cfg.ahead), np.concatenate(truths))
        rows = np.column_stack([np.ones(len(curve)), metrics, curve])
        np.add.at(totals, np.concatenate(people), rows)
    return totals[totals[:, 0] > 0]


def _batches(stream: Iterator[Forecast]) -> Iterator[list[Forecast]]:
    """Counted in windows, so that the joint covariances of a dense crowd fit in memory."""
    batch, windows = [], 0
    for forecast in stream:
        batch.append(forecast)
        windows += len(forecast.people)
        if windows >= _WINDOWS_PER_BATCH:
            yield batch
            batch, windows = [], 0
    if batch:
        yield batch


class _Scene(NamedTuple):
    windows: int
    means: Array
    variances: Array

    @classmethod
    def of(cls, totals: Array) -> "_Scene | None":
        """One person's windows overlap, so people count as the independent samples."""
        if not len(totals):
            return None
        counts, sums = totals[:, :1], totals[:, 1:]
        means = sums.sum(0) / counts.sum()
        scatter = np.square(sums - counts * means).sum(0) / counts.sum() ** 2
        correction = len(counts) / (len(counts) - 1) if len(counts) > 1 else np.nan
        return cls(int(counts.sum()), means, scatter * correction)

    def report(self) -> dict[str, Any]:
        means, margins = self.means.tolist(), (1.96 * np.sqrt(self.variances)).tolist()
        intervals = {
            name: None if np.isnan(margin) else [mean - margin, mean + margin]
            for name, mean, margin in zip(METRICS, means, margins, strict=False)
        }
        curve = dict(zip(map(str, LEVELS), means[len(METRICS) :], strict=True))
        figures = dict(zip(METRICS, means, strict=False))
        return {"windows": self.windows} | figures | {"intervals": intervals, "coverage": curve}
