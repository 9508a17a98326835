"""SCOPE as a policy prior: ways to a target among solids, each with its tube (paper, D.7.3)."""

import itertools
from pathlib import Path

import numpy as np

from foresight_isaac.control.arm.paths import WAYPOINTS
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.solids import Solid
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry import panda
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.model import Scope

FRACTIONS = np.append(np.linspace(0, 1, WAYPOINTS)[1:], 1)
"""Of the way, at each step. The last is the short straight move to where the fingers act."""
_SOLIDS, _PROBES = 12, 5
_BEARINGS = np.radians(list(itertools.product(range(-75, 76, 25), (10, 35, 60))))


def straight_line(start: Array, facing: Array) -> Array:
    """The steps [16, 8] that the model predicts a deviation from. Column 7 is 1 when gripping."""
    return np.pad(start + FRACTIONS[:, None] * (facing - start), [(0, 0), (0, 1)])


def describe(
    start: Array, facing: Array, obstacles: tuple[Solid, ...], loaded: bool
) -> tuple[Array, Array]:
    """Features [F] of the motion, and items [12, I] for the solids nearest to its straight line.

    `facing` [7] is a pose with the tool at the target. An item is a solid's pose and size, and its
    distance from points that the arm sweeps. The last features are the room round the target.
    """
    frames = np.array([panda.link_frames(q) for q in np.linspace(start, facing, _PROBES)])
    hands = frames[:, panda.HAND]
    tools = hands[..., 3] + panda.TCP_Z * hands[..., 2]
    probes, target = np.concatenate([tools, frames[:, 6, :, 3]]), tools[-1]
    yaw, pitch = _BEARINGS[:, 0] + np.arctan2(target[1], target[0]), _BEARINGS[:, 1]
    rays = np.column_stack(
        [np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), -np.sin(pitch)]
    )
    points = np.vstack([probes, target - 0.1 * rays, target - 0.2 * rays])
    gaps = np.tanh(8 * np.reshape([s.distance(points) for s in obstacles], (-1, len(points))))

    items = np.zeros((_SOLIDS, 13 + len(probes)))
    items[:, 10:-3] = 1
    for item, index in zip(
        items, gaps[:, : len(probes)].min(1).argsort(kind="stable"), strict=False
    ):
        solid = obstacles[index]
        axes = solid.rotation
        item[0], item[1:4] = 1, 4 * (solid.position - tools.mean(0))
        item[4:7], item[7:10] = 2 * np.abs(axes * solid.size).sum(1), axes[:, 0]
        item[10:-3], item[-3:] = gaps[index, : len(probes)], np.tanh(6 * (solid.position - target))
    room = gaps[:, len(probes) :].min(0, initial=1)
    features = [start, facing, tools.ravel(), hands[[0, -1], :, 2].ravel(), [loaded], room]
    return np.concatenate(features), items


class ArmPrior:
    """The prior, on the shipped weights or on a file from `foresight train scope-arm`.

    A model may read only the first features, and give only the joints at the first steps: one of
    7 dimensions does both, and leaves the path to end at `facing`.
    """

    def __init__(self, weights: Path | str | None = None) -> None:
        self.model = Scope.load("scope-arm", weights)

    def __call__(
        self, start: Array, facing: Array, obstacles: tuple[Solid, ...], loaded: bool
    ) -> Tubes | None:
        """Modes [1, K, 16, 8] of the way to the target. Nothing checks them for collisions.

        None if the task is so unlike those it was trained on that the model has no tube for it.
        """
        cfg, (features, items) = self.model.cfg, describe(start, facing, obstacles, loaded)
        known = features[None, : cfg.features], items[None, :, : cfg.item_features]
        try:
            with np.errstate(over="raise", invalid="raise"):
                mixture = self.model(Context(*known))
        except (np.linalg.LinAlgError, FloatingPointError):
            return None
        weights, blocks = mixture.weights, mixture.marginals()
        means = np.tile(straight_line(start, facing), (*weights.shape, 1, 1))
        covariances = np.zeros((*means.shape, 8))
        means[:, :, : cfg.steps, : cfg.dim] += mixture.means
        covariances[:, :, : cfg.steps, : cfg.dim, : cfg.dim] = blocks
        return Tubes(
            times=FRACTIONS,
            origins=np.append(start, loaded)[None],
            weights=weights,
            means=means,
            covariances=covariances,
        )
