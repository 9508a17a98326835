"""LinRes: a forecast that is exactly affine in the robot's plan.

ŷ = prior(x) + f(x) + G(x)·ΔR / scale, for the context x and the robot's displacements ΔR.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.networks import Network, mlp, realtime, tensor
from foresight_isaac.core.settings import Positive, Settings, Weight
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import clip_length, nearest_others, norm

DT, HISTORY_STEPS, STEPS, FEATURES, RANK = 0.25, 4, 8, 22, 3


class LinResCfg(Settings):
    """The settings that the weights were trained with, and are only valid with."""

    sfm_k_robot: Weight = 0.0
    """Strength of the robot's force in the prior, in m/s²."""
    dr_scale: Positive = 5.0
    heading_aligned: bool = True
    """Turn each person's frame to their heading, so that the networks need not learn rotation."""


class LinResNet(Network):
    """The residual MLP f and the rank-3 response operator G."""

    config_type = LinResCfg
    cfg: LinResCfg
    error_std: Tensor

    def __init__(self, cfg: LinResCfg) -> None:
        super().__init__()
        self.cfg = cfg
        self.residual = mlp(FEATURES, 128, 128, 2 * STEPS, activation=nn.ReLU)
        self.factors = mlp(FEATURES, 64, 2 * RANK * 2 * STEPS, activation=nn.ReLU)
        self.register_buffer("error_std", torch.ones(STEPS))

    def forward(self, features: Tensor) -> Tensor:
        """[N, 7, 16] in each person's frame: the residual, then G's left and right factors."""
        outputs = torch.cat([self.residual(features), self.factors(features)], 1)
        return outputs.view(-1, 1 + 2 * RANK, 2 * STEPS)


def jacobian(outputs: Any, cfg: LinResCfg) -> Any:
    """∂ŷ/∂ΔR [N, 16, 16], from the network's outputs as a tensor or an array."""
    return outputs[:, 1 : 1 + RANK].swapaxes(1, 2) @ outputs[:, 1 + RANK :] / cfg.dr_scale


def turned(pairs: Array, headings: Array) -> Array:
    """Vectors [N, ..., 2·P] of interleaved x and y, each person's turned by a unit complex [N]."""
    vectors = np.ascontiguousarray(pairs, np.float64).view(np.complex128)
    return (vectors * headings.reshape(-1, *[1] * (pairs.ndim - 1))).view(np.float64)


class LinRes:
    """The forecaster, on the shipped weights or on a file from `foresight train linres`."""

    dt, history_steps = DT, HISTORY_STEPS

    def __init__(self, weights: Path | str | None = None) -> None:
        self.net = LinResNet.load("linres", weights)
        self._times = np.arange(1, STEPS + 1) * DT
        self._std = self.net.error_std.double().numpy()

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        features, prior, headings = model_inputs(tracks, robot, self.net.cfg)
        with realtime():
            outputs = turned(self.net(tensor(features)).numpy(), headings)
        origins = tracks.positions
        means = origins[:, None] + prior + outputs[:, 0].reshape(prior.shape)
        return Tubes.single(self._times, origins, means, self._std, jacobian(outputs, self.net.cfg))


def model_inputs(tracks: Tracks, robot: Array, cfg: LinResCfg) -> tuple[Array, Array, Array]:
    """Features [N, 22] in each person's frame, the prior's offsets [N, 8, 2] in world axes, and
    each frame's x axis [N] as a unit complex number."""
    positions = tracks.positions
    features = _features(tracks.history, positions, robot)
    prior = _prior(positions, features, robot, cfg.sfm_k_robot)
    return (
        features,
        prior,
        _align(features) if cfg.heading_aligned else np.ones(len(prior), complex),
    )


@kernel
def _align(features: Array) -> Array:
    """Turn the features in place so that each person walks along x; returns the headings."""
    headings = np.empty(len(features), np.complex128)
    for n, row in enumerate(features):
        heading = complex(row[10] + 1e-9, row[11])
        headings[n] = heading / abs(heading)
        for column in (0, 2, 4, 6, 8, 10, 12, 15, 17):
            local = complex(row[column], row[column + 1]) / headings[n]
            row[column], row[column + 1] = local.real, local.imag
    return headings


@kernel
def _features(history: Array, positions: Array, robot: Array) -> Array:
    """Past offsets, velocity, goal direction, robot offset and flag, two neighbours, condition."""
    features = np.zeros((len(history), FEATURES))
    for n in range(len(history)):
        row = features[n]
        sees_robot = norm(robot[0] - positions[n, 0], robot[1] - positions[n, 1]) <= 10
        neighbours = nearest_others(positions, n, 2, 4.5)
        for axis in range(2):
            for step in range(HISTORY_STEPS):
                row[2 * step + axis] = history[n, step, axis] - positions[n, axis]
            row[8 + axis] = -row[4 + axis] / DT
            row[12 + axis] = (robot[axis] - positions[n, axis]) * sees_robot
            for rank, other in enumerate(neighbours):
                row[15 + 2 * rank + axis] = positions[other, axis] - positions[n, axis]
        reach = 3 * norm(row[8], row[9]) + 1e-6
        row[10], row[11], row[14], row[21] = 3 * row[8] / reach, 3 * row[9] / reach, sees_robot, 1
    return features


@kernel
def _prior(positions: Array, features: Array, robot: Array, k_robot: float) -> Array:
    """Social force towards a goal 3 s ahead. Neighbours and the robot stay where they are."""
    offsets = np.empty((len(positions), STEPS, 2))
    for n in range(len(positions)):
        x, y, vx, vy = positions[n, 0], positions[n, 1], features[n, 8], features[n, 9]
        goal_x, goal_y = x + 3 * vx, y + 3 * vy
        for step in range(STEPS):
            pull = 1.3 / (norm(goal_x - x, goal_y - y) + 1e-6)
            fx, fy = (pull * (goal_x - x) - vx) / 0.5, (pull * (goal_y - y) - vy) / 0.5
            for other in range(len(positions)):
                if other != n:
                    dx, dy = x - positions[other, 0], y - positions[other, 1]
                    push = _repulsion(norm(dx, dy), 2.0, 0.4, 2.0)
                    fx, fy = fx + push * dx, fy + push * dy
            dx, dy = x - robot[0], y - robot[1]
            push = _repulsion(norm(dx, dy), k_robot, 0.5, 3.0)
            vx, vy = clip_length(vx + (fx + push * dx) * DT, vy + (fy + push * dy) * DT, 1.8)
            x, y = x + vx * DT, y + vy * DT
            offsets[n, step, 0], offsets[n, step, 1] = x - positions[n, 0], y - positions[n, 1]
    return offsets


@kernel
def _repulsion(distance: float, strength: float, decay: float, reach: float) -> float:
    """Force per metre of offset."""
    return strength * math.exp(-distance / decay) / distance if 0 < distance < reach else 0.0
