"""`foresight train scope-people`: simulated crowds, and any recordings that the user adds."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.progress import progress
from foresight_isaac.forecast.tracks import Tracker
from foresight_isaac.forecast.walkers import DT, HISTORY_STEPS, STEPS, TIMES, WalkerFrames
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.model import Scope
from foresight_isaac.sim.people import make_people
from foresight_isaac.training.crowds import random_layout
from foresight_isaac.training.job import Job
from foresight_isaac.training.moments import moments
from foresight_isaac.training.recipe import Recipe
from foresight_isaac.training.scope import Examples, fit_job, score_scope

_NO_ROBOT = np.array([1e6, 1e6, 0, 0, 0])
_SCENE_S, _SUBSTEPS = 36.0, 4
_SPLITS = (0.0, 0.8, 0.9, 1.0)
"""Training, calibration and test."""
_RECORDED_EXAMPLES, _MOST_COPIES, _ENOUGH_SCENES = 200_000, 25, 10


def train(job: Job) -> tuple[Scope, dict[str, Any]]:
    """The model, and its scores on the test split."""
    training, calibration, test = make_examples(job)
    features, items = training.features.shape[1], training.items.shape[2]
    cfg = ScopeCfg(
        steps=STEPS,
        dim=2,
        dt=DT,
        features=features,
        item_features=items,
        kept_modes=6,
        width=128,
        depth=2,
        encoder_depth=2,
        central_mode=True,
    )
    steps = 16_000 if job.simulated else 4000
    recipe = Recipe(
        backbone_steps=job.scaled(steps),
        head_steps=job.scaled(steps // 8 + 300),
        levels=(0.3, 0.7) if job.simulated else (0.5,),
        independent_steps=1.5,
        context_dropout=0.1,
    )
    model, level = fit_job(job, "scope-people", cfg, training, calibration.thinned(4000), recipe)
    return model, {"noise_level": level} | score_scope(model, training, test.thinned(4000))


def make_examples(job: Job) -> list[Examples]:
    """Training, calibration and test. They share no scene or, if scenes are few, no moment."""
    rng = np.random.default_rng(job.seed)
    scenes = []
    for _ in progress(range(job.scaled(1000, 10) * job.simulated), "Simulating crowds"):
        crowd = simulate(random_layout(rng, _SCENE_S))
        scenes.append(windows(crowd, rng))
    splits = []
    for begin, end in progress(list(pairwise(_SPLITS)), "Cutting recordings"):
        parts = scenes[round(begin * len(scenes)) : round(end * len(scenes))]
        wanted = job.scaled(_RECORDED_EXAMPLES) * (end - begin)
        parts += _augmented(_share(job.recordings, begin, end), wanted, rng)
        if sum(len(part.features) for part in parts) < 30:
            raise InputError(
                f"--data: too few people are tracked for over {TIMES[-1]:g} s between {begin:.0%}"
                f" and {end:.0%} of the way through; add recordings, or leave out --only-data"
            )
        splits.append(Examples.join(parts))
    return splits


def windows(recording: Recording, rng: Generator | None = None) -> Examples:
    """An example for each person and moment. With `rng`, the sensor may be noisy and miss people.

    Inputs go through the tracker that the planners use, so they never depend on a later frame.
    """
    detected = None
    if rng is not None:
        noise = rng.choice([0, 0, np.exp(rng.uniform(np.log(0.005), np.log(0.08)))])
        tracks = [t + rng.normal(0, noise, t.shape) * [0, 1, 1] for t in recording.tracks]
        recording = replace(recording, tracks=tracks)
        detected = rng.random(sum(map(len, tracks))) >= rng.choice([0, 0, 0, 0.15])
    parts = []
    for moment in moments(recording, Tracker(HISTORY_STEPS, DT), TIMES, DT, detected):
        frames = WalkerFrames.of(moment.tracks, recording.walls)
        parts.append((*frames, moment.future, moment.complete(0)))
    *views, future, usable = (np.concatenate(column) for column in zip(*parts, strict=True))
    frames = WalkerFrames(*(column[usable] for column in views))
    return Examples(frames.features, frames.neighbours, frames.to_local(future[usable]))


def simulate(layout: CrowdLayout) -> Recording:
    """The layout's people until its timeout, with no robot among them."""
    people, dt, rows = make_people(layout), DT / _SUBSTEPS, []
    for step in range(round(layout.scenario.timeout_s / dt)):
        people.decide(step * dt, dt, _NO_ROBOT)
        if step % _SUBSTEPS == 0:
            times = np.full(len(people.ids), step * dt)
            rows.append(np.column_stack([people.ids, times, people.positions]))
        people.walk(dt)
    table = np.concatenate(rows)
    tracks = [table[table[:, 0] == person, 1:] for person in np.unique(table[:, 0])]
    return Recording(tracks, 1 / DT, "m", walls=layout.walls)


def _share(recordings: list[Recording], begin: float, end: float) -> list[Recording]:
    scenes = list(dict.fromkeys(recording.scene for recording in recordings))
    if len(scenes) < _ENOUGH_SCENES:
        return [_between(recording, begin, end) for recording in recordings]
    chosen = scenes[round(begin * len(scenes)) : round(end * len(scenes))]
    return [recording for recording in recordings if recording.scene in chosen]


def _between(recording: Recording, begin: float, end: float) -> Recording:
    """That share of the recording, measured in samples so that a quiet hour does not count."""
    low, high = np.quantile(np.concatenate(recording.tracks)[:, 0], [begin, end])
    tracks = [track[(track[:, 0] >= low) & (track[:, 0] <= high)] for track in recording.tracks]
    return replace(recording, tracks=[track for track in tracks if len(track)])


def _augmented(recordings: list[Recording], wanted: float, rng: Generator) -> list[Examples]:
    """Varied copies, about `wanted` examples in all. Long recordings count as their square root."""
    originals = [(one, windows(one)) for one in recordings if one.tracks]
    originals = [(one, examples) for one, examples in originals if len(examples.features)]
    sizes = np.array([len(examples.features) for _, examples in originals])
    copies = np.minimum(wanted / np.sqrt(sizes) / np.sqrt(sizes).sum(), _MOST_COPIES)
    parts = [examples for _, examples in originals]
    for (recording, _), count in zip(originals, copies, strict=True):
        parts += [windows(_varied(recording, rng), rng) for _ in range(round(count) - 1)]
    return parts


def _varied(recording: Recording, rng: Generator) -> Recording:
    """Mirrored, rescaled and sometimes played backwards."""
    stretch = np.exp(rng.uniform(-0.35, 0.35)) * np.array([1, rng.choice([1, -1])])
    clock = rng.choice([1, 1, 1, -1])
    tracks = [(track * [clock, *stretch])[::clock] for track in recording.tracks]
    return replace(recording, tracks=tracks, walls=recording.walls * np.tile(stretch, 2))
