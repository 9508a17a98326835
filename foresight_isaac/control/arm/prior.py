"""SCOPE as a policy prior: joint paths between two configurations, each with its tube."""

from pathlib import Path

import numpy as np

from foresight_isaac.control.arm.paths import WAYPOINTS
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.networks import realtime, tensor
from foresight_isaac.core.solids import Solid
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry import panda
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.model import Scope

FRACTIONS = np.linspace(0, 1, WAYPOINTS)[1:-1]
_SOLIDS, _PROBES = 12, 5


def straight_line(start: Array, goal: Array) -> Array:
    """The inner waypoints [14, 7] that the model predicts a deviation from."""
    return start + FRACTIONS[:, None] * (goal - start)


def describe(
    start: Array, goal: Array, obstacles: tuple[Solid, ...], loaded: bool
) -> tuple[Array, Array]:
    """Features [F] of the motion, and items [12, I] for the solids nearest to its straight line.

    An item is the solid's pose and size, and its distance from points that the arm sweeps.
    """
    frames = np.array([panda.link_frames(q) for q in np.linspace(start, goal, _PROBES)])
    hands = frames[:, panda.HAND]
    tools = hands[..., 3] + panda.TCP_Z * hands[..., 2]
    probes = np.concatenate([tools, frames[:, 6, :, 3]])
    features = np.concatenate([start, goal, tools.ravel(), hands[[0, -1], :, 2].ravel(), [loaded]])
    items = np.zeros((max(len(obstacles), _SOLIDS), 10 + len(probes)))
    items[:, 10:] = 1
    for item, solid in zip(items, obstacles, strict=False):
        axes = solid.rotation * solid.size / 2
        item[0], item[1:4] = 1, 4 * (solid.position - tools.mean(0))
        item[4:7], item[7:10] = 4 * np.abs(axes).sum(1), solid.rotation[:, 0]
        item[10:] = np.tanh(8 * solid.distance(probes))
    return features, items[np.argsort(items[:, 10:].min(1), kind="stable")[:_SOLIDS]]


class ArmPrior:
    """The prior, on the shipped weights or on a file from `foresight train scope-arm`."""

    def __init__(self, weights: Path | str | None = None) -> None:
        self.model = Scope.load("scope-arm", weights)

    def __call__(
        self, start: Array, goal: Array, obstacles: tuple[Solid, ...], loaded: bool
    ) -> Tubes:
        """Modes [1, K, 14, 7] of the path's inner waypoints. Nothing checks them for collisions."""
        features, items = describe(start, goal, obstacles, loaded)
        with realtime():
            mixture = self.model(Context(tensor(features[None]), tensor(items[None])))
            return Tubes(
                times=FRACTIONS,
                origins=start[None],
                weights=mixture.weights.numpy(),
                means=straight_line(start, goal) + mixture.means.numpy(),
                covariances=mixture.marginals().numpy(),
                joint=mixture.covariance.numpy(),
            )
