"""SCOPE as a world model: tubes of where people will walk."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.networks import realtime, tensor
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.constant_velocity import extrapolate
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import cast_rays, nearest_others, norm
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.model import Scope

DT, HISTORY_STEPS, STEPS = 0.4, 8, 12
_NEIGHBOURS, _REACH_M = 6, 6.0
_RAYS = np.radians([-90, -65, -45, -30, -18, -8, 0, 8, 18, 30, 45, 65, 90, 135, 180, -135])


@dataclass(frozen=True)
class WalkerFrames:
    """Each person's own view: x along their heading, about their constant-velocity path.

    Attributes:
        features: [N, F] recent velocities and their changes, track age, and free distances.
        neighbours: [N, 6, 8].
        axes: [N, 2, 2] with the heading and its left as columns.
        baseline: [N, T, 2] constant-velocity path in the world.
    """

    features: Array
    neighbours: Array
    axes: Array
    baseline: Array

    @classmethod
    def of(cls, tracks: Tracks, walls: Array) -> "WalkerFrames":
        """From histories of 8 samples, 0.4 s apart."""
        positions, history = tracks.positions, tracks.history
        stride = positions - history[:, -3]
        heading = np.arctan2(stride[:, 1], stride[:, 0])
        cos, sin = np.cos(heading), np.sin(heading)
        axes = np.stack([cos, -sin, sin, cos], -1).reshape(-1, 2, 2)
        velocities = np.diff(history, axis=1) / DT
        local = velocities @ axes
        # Compressed, so that the network can tell a steady walk from a slightly unsteady one.
        changes = np.arcsinh(np.diff(local, axis=1) / 0.03)
        motion = np.concatenate([local, changes], 1).reshape(-1, 4 * HISTORY_STEPS - 6)
        ranges = cast_rays(positions, heading[:, None] + _RAYS, walls, _REACH_M)
        return cls(
            np.concatenate([motion, tracks.ages[:, None], ranges], 1),
            _neighbours(positions, np.ascontiguousarray(velocities[:, -1]), axes),
            axes,
            positions[:, None] + extrapolate(history, STEPS),
        )

    def to_local(self, future: Array) -> Array:
        """World positions [N, T, 2] as the model predicts them."""
        return (future - self.baseline) @ self.axes


class ScopePeople:
    """The forecaster, on the shipped weights or on a file from `foresight train scope-people`."""

    dt, history_steps = DT, HISTORY_STEPS

    def __init__(self, weights: Path | str | None = None) -> None:
        self.model = Scope.load("scope-people", weights)

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        frames = WalkerFrames.of(tracks, walls)
        with realtime():
            local = self.model(Context(tensor(frames.features), tensor(frames.neighbours)))
            axes = frames.axes[:, None]
            turn = np.kron(np.eye(STEPS), axes)
            joint = turn @ local.covariance.numpy() @ turn.swapaxes(-1, -2)
            world = local._replace(covariance=local.covariance.new_tensor(joint))
        return Tubes(
            times=np.arange(1, STEPS + 1) * DT,
            origins=tracks.positions,
            weights=local.weights.numpy(),
            means=frames.baseline[:, None] + local.means.numpy() @ axes.swapaxes(-1, -2),
            covariances=world.marginals().numpy(),
            joint=joint,
        )


@kernel
def _neighbours(positions: Array, velocities: Array, axes: Array) -> Array:
    """Rows of: present, offset, relative velocity, nearness, time and distance of closest pass."""
    rows = np.zeros((len(positions), _NEIGHBOURS, 8))
    for n in range(len(positions)):
        cos, sin = axes[n, 0, 0], axes[n, 1, 0]
        for rank, other in enumerate(nearest_others(positions, n, _NEIGHBOURS, _REACH_M)):
            dx, dy = positions[other, 0] - positions[n, 0], positions[other, 1] - positions[n, 1]
            vx = velocities[other, 0] - velocities[n, 0]
            vy = velocities[other, 1] - velocities[n, 1]
            when = min(max(-(dx * vx + dy * vy) / (vx * vx + vy * vy + 1e-3), 0.0), 5.0)
            row = rows[n, rank]
            row[0], row[1], row[2] = 1, (cos * dx + sin * dy) / 2, (cos * dy - sin * dx) / 2
            row[3], row[4] = cos * vx + sin * vy, cos * vy - sin * vx
            row[5], row[6] = 2 / (1 + norm(dx, dy)), when / 2
            row[7] = 2 / (1 + norm(dx + when * vx, dy + when * vy) ** 2)
    return rows
