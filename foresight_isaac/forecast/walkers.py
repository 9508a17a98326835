"""What SCOPE is told about a walking person, and the frame that it predicts in."""

import math
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import cast_rays, nearest_others, norm

DT, HISTORY_STEPS, STEPS = 0.4, 8, 12
TIMES = np.arange(1, STEPS + 1) * DT
_NEIGHBOURS, _REACH_M = 6, 6.0
_RAYS = np.radians([-90, -65, -45, -30, -18, -8, 0, 8, 18, 30, 45, 65, 90, 135, 180, -135])
_MOTION = 4 * HISTORY_STEPS - 6


class WalkerFrames(NamedTuple):
    """Each person's own view: x along their heading, about their constant-velocity path.

    Attributes:
        features: [N, F] recent velocities and their changes, track age, free distances, and the
            sizes of those velocities and changes. A model reads as many as it was trained on.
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
        return cls(*_describe(np.ascontiguousarray(tracks.history), tracks.ages, walls))

    def to_local(self, future: Array) -> Array:
        """World positions [N, T, 2] as the model predicts them."""
        return (future - self.baseline) @ self.axes

    def to_world(self, means: Array, covariances: Array) -> tuple[Array, Array]:
        """The model's means [N, K, T, 2] and covariances [N, K, T, 2, 2] in the world."""
        return _to_world(means, np.ascontiguousarray(covariances), self.axes, self.baseline)


def latest_speeds(features: Array) -> Array:
    """[N] in m/s, from the features [N, F] of `WalkerFrames`."""
    return lengths(features[:, 2 * HISTORY_STEPS - 4 : 2 * HISTORY_STEPS - 2])


@kernel
def _describe(history: Array, ages: Array, walls: Array) -> tuple[Array, Array, Array, Array]:
    count, sizes = len(history), _MOTION + 1 + len(_RAYS)
    features, axes = np.zeros((count, sizes + 6), np.float32), np.empty((count, 2, 2))
    positions, velocities = np.empty((count, 2)), np.empty((count, 2))
    baseline, angles = np.empty((count, STEPS, 2)), np.empty((count, len(_RAYS)))
    for n in range(count):
        past, row = history[n], features[n]
        heading = math.atan2(past[-1, 1] - past[-3, 1], past[-1, 0] - past[-3, 0])
        cos, sin = math.cos(heading), math.sin(heading)
        axes[n, 0, 0], axes[n, 0, 1], axes[n, 1, 0], axes[n, 1, 1] = cos, -sin, sin, cos
        _motion(past, cos, sin, row[:_MOTION], row[sizes:])
        row[_MOTION] = ages[n]
        for ray in range(len(_RAYS)):
            angles[n, ray] = heading + _RAYS[ray]
        for axis in range(2):
            positions[n, axis] = past[-1, axis]
            velocities[n, axis] = (past[-1, axis] - past[-2, axis]) / DT
            for step in range(STEPS):
                baseline[n, step, axis] = past[-1, axis] + TIMES[step] * velocities[n, axis]
    ranges = cast_rays(positions, angles, walls, _REACH_M)
    for n in range(count):
        for ray in range(len(_RAYS)):
            features[n, _MOTION + 1 + ray] = ranges[n, ray]
    return features, _neighbours(positions, velocities, axes), axes, baseline


@kernel
def _motion(past: Array, cos: float, sin: float, motion: Array, sizes: Array) -> None:
    """Fill in velocities and their changes, and the logarithms of the latest and of the mean
    speed, change and jerk. Those tell a steady walk from an unsteady one, and both from noise."""
    velocity = change = 0j
    for step in range(HISTORY_STEPS - 1):
        dx, dy = past[step + 1, 0] - past[step, 0], past[step + 1, 1] - past[step, 1]
        latest = complex(cos * dx + sin * dy, cos * dy - sin * dx) / DT
        jerk = latest - velocity - change
        velocity, change = latest, latest - velocity
        motion[2 * step], motion[2 * step + 1] = velocity.real, velocity.imag
        if step:
            column = 2 * (HISTORY_STEPS - 2 + step)
            motion[column] = math.asinh(change.real / 0.03)
            motion[column + 1] = math.asinh(change.imag / 0.03)
        for order, value in enumerate((velocity, change, jerk)):
            if step >= order:
                sizes[order] = abs(value)
                sizes[3 + order] += abs(value) / (HISTORY_STEPS - 1 - order)
    for index in range(len(sizes)):
        sizes[index] = math.log(sizes[index] + 0.01)


@kernel
def _neighbours(positions: Array, velocities: Array, axes: Array) -> Array:
    """Rows of: present, offset, relative velocity, nearness, time and distance of closest pass."""
    rows = np.zeros((len(positions), _NEIGHBOURS, 8), np.float32)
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


@kernel
def _to_world(
    means: Array, covariances: Array, axes: Array, baseline: Array
) -> tuple[Array, Array]:
    moved, turned = np.empty_like(means), np.empty_like(covariances)
    for n, k, t in np.ndindex(means.shape[:3]):
        local = covariances[n, k, t]
        for a in range(2):
            ax, ay = axes[n, a, 0], axes[n, a, 1]
            moved[n, k, t, a] = baseline[n, t, a] + ax * means[n, k, t, 0] + ay * means[n, k, t, 1]
            x, y = ax * local[0, 0] + ay * local[1, 0], ax * local[0, 1] + ay * local[1, 1]
            for b in range(2):
                turned[n, k, t, a, b] = x * axes[n, b, 0] + y * axes[n, b, 1]
    return moved, turned
