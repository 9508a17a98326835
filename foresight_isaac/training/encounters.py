"""What the response models learn from: moments of a crowd, with the robot's plan and what followed.

A simulated moment is rerun under several plans. Nothing else differs between the reruns, so the
models learn what the robot causes and not what merely goes with it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.forecast.context import WIDE_HISTORY
from foresight_isaac.forecast.social_force import DT, STEPS, TIMES
from foresight_isaac.forecast.tracks import Tracker, Tracks
from foresight_isaac.geometry.planar import clip_length, wall_distance
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.sim.people import People, make_people
from foresight_isaac.training.crowds import random_layout
from foresight_isaac.training.moments import moments

_TICK_S, _CYCLE, _CYCLES = 0.1, 20, 12
"""A scene is so many cycles of so many ticks. Each cycle ends in a moment."""
_PLANS = 3
_WORST_NOISE_M = 0.1
_NOWHERE = np.full(2, 1e9)


class Encounter(NamedTuple):
    """N people round the robot, under P plans.

    Attributes:
        tracks: As the robot saw them.
        robot: [2], far away if there is none.
        walls: [W, 4].
        plans: [P, 8, 2] displacements of the robot.
        futures: [N, P, 8, 2] positions; NaN for those who are not to be learned from.
    """

    tracks: Tracks
    robot: Array
    walls: Array
    plans: Array
    futures: Array


def recorded(recording: Recording, rng: Generator) -> Iterator[Encounter]:
    """The plan is what the robot went on to do. A fifth of the moments get extra noise."""
    for moment in moments(recording, Tracker(WIDE_HISTORY, DT), TIMES, DT):
        tracks, usable = moment.tracks, moment.complete(DT)
        way = recording.robot_at(tracks.time + np.concatenate([[0], TIMES]))
        if np.isnan(way[0, 0]):
            way[:] = _NOWHERE
        if usable.any() and not np.isnan(way).any():
            noise = rng.uniform(0, _WORST_NOISE_M / 2) * (rng.random() < 0.2)
            tracks = replace(tracks, history=rng.normal(tracks.history, noise))
            futures = np.where(usable[:, None, None], moment.future, np.nan)[:, None]
            yield Encounter(tracks, way[0], recording.walls, (way[1:] - way[0])[None], futures)


def simulated(rng: Generator) -> Iterator[Encounter]:
    """A random scene, by a tracker that may be noisy, miss people or have just found them."""
    layout = random_layout(rng, (_CYCLES + 1) * _CYCLE * _TICK_S)
    new_tracker = partial(Tracker, WIDE_HISTORY, DT, smooth=rng.random() < 0.75)
    people, tracker = make_people(layout), new_tracker()
    noise = _WORST_NOISE_M * max(rng.uniform(-0.6, 1), 0) ** 1.5
    misses = max(rng.uniform(-0.5, 0.25), 0)
    robot = np.array([*layout.start, 0, 0, rng.uniform(0.25, 0.35)])
    for cycle in range(_CYCLES):
        wish = _seek(people, robot, rng)
        found_at = rng.integers(_CYCLE - 8, _CYCLE, layout.population)
        found_at *= rng.random(layout.population) < 0.08
        restart = rng.integers(_CYCLE - 8, _CYCLE) if rng.random() < 0.08 else None
        for tick in range(_CYCLE):
            time = (cycle * _CYCLE + tick) * _TICK_S
            _advance(people, robot, wish, time)
            tracker = new_tracker() if tick == restart else tracker
            seen = (found_at[people.ids] <= tick) & (rng.random(len(people.ids)) >= misses)
            detections = time, people.ids[seen], rng.normal(people.positions[seen], noise)
            tracker.add(*detections)
        tracks = tracker.update(*detections).nearest(robot[:2], 24, 8.0)
        reruns = [_rerun(people, robot, wish, time + _TICK_S, rng) for _ in range(_PLANS)]
        plans, futures = map(np.array, zip(*reruns, strict=True))
        futures = np.moveaxis(futures[:, :, tracks.ids], 2, 0)
        # Distant people teach little about the response, so most of them are left out.
        futures[lengths(tracks.positions - robot[:2]) > rng.uniform(3, 7, len(futures))] = np.nan
        yield Encounter(tracks, robot[:2].copy(), layout.walls, plans, futures)


def _rerun(
    people: People, robot: Array, wish: Array, time: float, rng: Generator
) -> tuple[Array, Array]:
    """The robot's displacements [8, 2] under a random plan, and everyone's path [8, N, 2]."""
    people, origin, robot = people.fork(), robot[:2], robot.copy()
    ticks = round(STEPS * DT / _TICK_S)
    # Everyone's positions after each tick, with the robot's last.
    paths = np.full((ticks, people.layout.population + 1, 2), np.nan)
    for tick in range(ticks):
        if tick % (ticks // 2) == 0:
            wish = _near(wish, 0.35, rng)
        _advance(people, robot, wish, time + tick * _TICK_S)
        paths[tick, people.ids], paths[tick, -1] = people.positions, robot[:2] - origin
    at = (TIMES / _TICK_S - 1).round(6)  # Each is on a tick or midway between two.
    paths = (paths[np.floor(at).astype(int)] + paths[np.ceil(at).astype(int)]) / 2
    return paths[:, -1], paths[:, :-1]


def _seek(people: People, robot: Array, rng: Generator) -> Array:
    """A velocity past where someone close will be, since only encounters show a response."""
    offsets = people.positions + 3 * people.bodies[:, 2:4] - robot[:2]
    way = offsets[rng.choice(np.argsort(lengths(offsets))[:3])] if len(offsets) else -robot[:2]
    speed = rng.uniform(0.3, 1.5) * (rng.random() > 0.1)
    return _near(way * speed / max(np.hypot(*way), 0.5), 0.15, rng)


def _near(velocity: Array, spread: float, rng: Generator) -> Array:
    x, y = velocity + rng.normal(0, spread, 2)
    return np.array(clip_length(x, y, 1.3))


def _advance(people: People, robot: Array, wish: Array, time: float) -> None:
    people.decide(time, _TICK_S, robot)
    people.walk(_TICK_S)
    x, y, vx, vy, radius = robot.tolist()
    ax, ay = clip_length(wish[0] - vx, wish[1] - vy, 2.0 * _TICK_S)
    vx, vy = vx + ax, vy + ay
    ahead = x + vx * _TICK_S, y + vy * _TICK_S
    free = wall_distance(*ahead, people.layout.walls) > radius
    robot[:4] = (*ahead, vx, vy) if free else (x, y, 0, 0)
