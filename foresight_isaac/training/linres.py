"""`foresight train linres`: simulated crowds, each rerun under several robot plans.

Only the plan differs between the reruns of a moment, so the response operator learns what the
robot causes and not what merely goes with it.
"""

import copy
from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.networks import tensor
from foresight_isaac.core.progress import progress
from foresight_isaac.forecast.constant_velocity import extrapolate
from foresight_isaac.forecast.linres import (
    DT,
    HISTORY_STEPS,
    STEPS,
    LinResCfg,
    LinResNet,
    jacobian,
    model_inputs,
    turned,
)
from foresight_isaac.forecast.tracks import Tracker
from foresight_isaac.geometry.planar import clip_length, wall_distance
from foresight_isaac.sim.people import People, make_people
from foresight_isaac.training.crowds import random_layout, tracking_noise
from foresight_isaac.training.fitting import minimise
from foresight_isaac.training.job import Job

_PLANS, _SUBSTEPS, _SCENE_S = 3, 2, 24.0
_DT = DT / _SUBSTEPS


def train(job: Job) -> tuple[LinResNet, dict[str, Any]]:
    """A fifth of the scenes is held out for the scores and the forecast's deviation."""
    rng, cfg = np.random.default_rng(job.seed), LinResCfg()
    scenes = [
        _simulate(cfg, rng) for _ in progress(range(job.scaled(2000, 10)), "Simulating crowds")
    ]
    held = len(scenes) // 5
    training, test = _stack(scenes[held:], job.device), _stack(scenes[:held], job.device)
    net = LinResNet(cfg).to(job.device)

    def errors(data: list[Tensor], rows: Tensor | slice) -> Tensor:
        features, prior, plans, futures = (column[rows] for column in data[:4])
        outputs = net(features)
        shift = (plans.flatten(2) @ jacobian(outputs, cfg).mT).view(plans.shape)
        return (prior + outputs[:, 0].view(prior.shape))[:, None] + shift - futures

    def loss(rows: Tensor) -> Tensor:
        error = errors(training, rows)
        # Differences between reruns are squared, so that G learns the mean effect of a plan. The
        # median effect is close to none.
        unexplained = (error - error.mean(1, keepdim=True)).square().sum(-1).mean()
        return (error.square().sum(-1) + 0.05**2).sqrt().mean() + 30 * unexplained

    steps = job.scaled(80_000)
    minimise(
        net, loss, rows=len(training[0]), steps=steps, batch=128, rate=2e-3, description="LinRes"
    )
    net.requires_grad_(False)
    error, (_, prior, _, futures, steady) = errors(test, slice(None)), test
    net.error_std.copy_(error.square().mean((0, 1, 3)).sqrt())
    scores = {
        "ade": error,
        "prior_ade": prior[:, None] - futures,
        "constant_velocity_ade": steady[:, None] - futures,
    }
    means = {name: float(offsets.norm(dim=-1).mean()) for name, offsets in scores.items()}
    means["response_explained"] = 1 - float(error.var(1).sum() / futures.var(1).sum())
    return net.cpu(), {name: round(value, 4) for name, value in means.items()}


def _stack(scenes: list[list[tuple[Array, ...]]], device: str) -> list[Tensor]:
    moments = [moment for scene in scenes for moment in scene]
    return [tensor(np.concatenate(column)).to(device) for column in zip(*moments, strict=True)]


def _simulate(cfg: LinResCfg, rng: Generator) -> list[tuple[Array, ...]]:
    """Features, prior, plans, futures and constant-velocity offsets, in each person's frame."""
    layout = random_layout(rng, _SCENE_S)
    people, tracker, noise = make_people(layout), Tracker(HISTORY_STEPS, DT), tracking_noise(rng)
    robot = np.array([*layout.start, 0, 0, rng.uniform(0.25, 0.35)])
    wish, moments = np.zeros(2), []
    for step in range(round(_SCENE_S / _DT)):
        detections = people.positions + rng.normal(0, noise, people.positions.shape)
        tracks = tracker.update(step * _DT, people.ids, detections).nearest(robot[:2], 12, 8.0)
        if step % 16 == 0:
            wish = _seek(people, robot, rng)
        if step % 16 == 8:
            plans, futures = zip(
                *(_rerun(people, robot, wish, step * _DT, rng) for _ in range(_PLANS)), strict=True
            )
            offsets = np.moveaxis(np.array(futures)[:, :, tracks.ids], 2, 0)
            offsets -= tracks.positions[:, None, None]
            # Distant people teach little about the response, so most of them are left out.
            near = lengths(tracks.positions - robot[:2]) < rng.uniform(2.5, 7, len(tracks.ids))
            usable = ~np.isnan(offsets).any((1, 2, 3)) & (tracks.ages > 0) & near
            features, prior, headings = model_inputs(tracks, robot[:2].copy(), cfg)
            vectors = (
                prior,
                np.broadcast_to(plans, offsets.shape),
                offsets,
                extrapolate(tracks.history, STEPS),
            )
            columns = features, *(turned(column, headings.conj()) for column in vectors)
            moments.append(tuple(column[usable] for column in columns))
        _advance(people, robot, wish, step * _DT)
    return moments


def _rerun(
    people: People, robot: Array, wish: Array, time: float, rng: Generator
) -> tuple[Array, Array]:
    """The robot's displacements [8, 2] under a random plan, and everyone's path [8, N, 2]."""
    people, origin = copy.deepcopy(people, {id(people.layout): people.layout}), robot[:2]
    robot, plan = robot.copy(), np.empty((STEPS, 2))
    future = np.full((STEPS, people.layout.population, 2), np.nan)
    for step in range(STEPS):
        if step % 4 == 0:
            wish = _near(wish, 0.35, rng)
        for substep in range(_SUBSTEPS):
            _advance(people, robot, wish, time + step * DT + substep * _DT)
        plan[step], future[step, people.ids] = robot[:2] - origin, people.positions
    return plan, future


def _seek(people: People, robot: Array, rng: Generator) -> Array:
    """A velocity towards where someone close will be, since only encounters show a response."""
    offsets = people.positions + 1.5 * people.bodies[:, 2:4] - robot[:2]
    way = offsets[rng.choice(np.argsort(lengths(offsets))[:3])] if len(offsets) else -robot[:2]
    return _near(way * rng.uniform(0.3, 1.3) / max(np.hypot(*way), 0.5), 0.15, rng)


def _near(velocity: Array, spread: float, rng: Generator) -> Array:
    x, y = velocity + rng.normal(0, spread, 2)
    return np.array(clip_length(x, y, 1.3))


def _advance(people: People, robot: Array, wish: Array, time: float) -> None:
    people.decide(time, _DT, robot)
    people.walk(_DT)
    robot[2:4] += clip_length(wish[0] - robot[2], wish[1] - robot[3], 2.0 * _DT)
    x, y = robot[:2] + robot[2:4] * _DT
    if wall_distance(x, y, people.layout.walls) > robot[4]:
        robot[:2] = x, y
    else:
        robot[2:4] = 0
