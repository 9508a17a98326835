"""`foresight train scope-people`: simulated crowds, and any recordings that the user adds."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.progress import progress
from foresight_isaac.forecast.scope_people import DT, HISTORY_STEPS, STEPS, WalkerFrames
from foresight_isaac.forecast.tracks import Tracker
from foresight_isaac.recordings.table import Recording
from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.model import Scope
from foresight_isaac.sim.people import make_people
from foresight_isaac.training.crowds import random_layout, tracking_noise
from foresight_isaac.training.job import Job
from foresight_isaac.training.scope import Examples, Recipe, fit_scope, score_scope

_NO_ROBOT = np.array([1e6, 1e6, 0, 0, 0])
_RECORDED_SHARE = 0.2


def train(job: Job) -> tuple[Scope, dict[str, Any]]:
    """Scenes are split 70/10/20 into training, calibration and test; recordings, by time."""
    rng = np.random.default_rng(job.seed)
    scenes = [_simulate(rng) for _ in progress(range(job.scaled(1600, 10)), "Simulating crowds")]
    cuts = [0, round(0.7 * len(scenes)), round(0.8 * len(scenes)), len(scenes)]
    splits = [scenes[begin:end] for begin, end in pairwise(cuts)]
    for split, (begin, end) in zip(splits, [(0, 0.7), (0.7, 0.8), (0.8, 1)], strict=True):
        wanted = _RECORDED_SHARE * sum(len(scene.features) for scene in split)
        split += _augment(job.recordings, begin, end, wanted, rng)
    training, calibration, test = map(Examples.join, splits)
    cfg = ScopeCfg(
        steps=STEPS,
        dim=2,
        dt=DT,
        features=training.features.shape[1],
        item_features=training.items.shape[2],
    )
    recipe = Recipe(
        backbone_steps=job.scaled(30_000), head_steps=job.scaled(5000), levels=(0.3, 0.6, 1.0)
    )
    model, level = fit_scope(cfg, training, calibration.thinned(4000), recipe, job.device)
    return model, {"noise_level": level} | score_scope(model, training, test.thinned(4000))


def windows(frames: Array, walls: Array, noise: float, rng: Generator) -> Examples:
    """An example for each person and frame of `frames` [S, N, 2], NaN while absent.

    Inputs go through the tracker that the planners use, so they never depend on a later frame.
    """
    tracker, parts = Tracker(HISTORY_STEPS, DT), []
    for index in range(len(frames) - STEPS):
        ids = np.flatnonzero(~np.isnan(frames[index, :, 0]))
        detections = frames[index, ids] + rng.normal(0, noise, (len(ids), 2))
        tracks = tracker.update(index * DT, ids, detections)
        view = WalkerFrames.of(tracks, walls)
        future = view.to_local(frames[index + 1 : index + 1 + STEPS, tracks.ids].swapaxes(0, 1))
        usable = ~np.isnan(future).any((1, 2)) & (tracks.ages > 0)
        parts.append(Examples(view.features[usable], view.neighbours[usable], future[usable]))
    return Examples.join(parts)


def recorded_frames(recording: Recording, times: Array) -> Array:
    """Positions [S, N, 2] at `times`, NaN while absent."""
    tracks = [t for t in recording.tracks if t[0, 0] <= times[-1] and t[-1, 0] >= times[0]]
    frames = np.full((len(times), len(tracks), 2), np.nan)
    for column, track in enumerate(tracks):
        present = (times > track[0, 0] - 1e-6) & (times < track[-1, 0] + 1e-6)
        for axis in range(2):
            frames[present, column, axis] = np.interp(
                times[present], track[:, 0], track[:, axis + 1]
            )
    return frames


def _simulate(rng: Generator, duration_s: float = 36.0, substeps: int = 4) -> Examples:
    layout = random_layout(rng, duration_s)
    people, dt = make_people(layout), DT / substeps
    frames = np.full((round(duration_s / DT), layout.population, 2), np.nan)
    for step in range(len(frames) * substeps):
        people.decide(step * dt, dt, _NO_ROBOT)
        if step % substeps == 0:
            frames[step // substeps, people.ids] = people.positions
        people.walk(dt)
    return windows(frames, layout.walls, tracking_noise(rng), rng)


def _augment(
    recordings: list[Recording], begin: float, end: float, wanted: float, rng: Generator
) -> list[Examples]:
    """Copies of that share of each recording, mirrored, rescaled and reversed at random."""
    parts: list[Examples] = []
    for _ in range(20):
        for recording in recordings:
            times = np.arange(round(begin * recording.duration / DT), end * recording.duration / DT)
            if len(times) > STEPS:
                frames = recorded_frames(recording, times * DT)[:: rng.choice([1, -1])]
                frames = frames * rng.uniform(0.75, 1.15) * [1, rng.choice([1, -1])]
                parts.append(windows(frames, np.empty((0, 4)), tracking_noise(rng), rng))
        if sum(len(part.features) for part in parts) >= wanted:
            break
    return parts
