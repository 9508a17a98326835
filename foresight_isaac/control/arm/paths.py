"""Collision-free joint paths from geometry alone: RRT-Connect, then smoothing."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from foresight_isaac.control.arm.cell import JOINT_MARGIN
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.geometry.collision import CollisionModel
from foresight_isaac.geometry.ik import LIMIT_MARGIN
from foresight_isaac.geometry.jit import LANES
from foresight_isaac.geometry.polyline import arclength, interpolate, resample

WAYPOINTS = 16
_CHECK_EVERY = 0.008
"""Radians between checks: at most about 8 mm at the fingertips."""
_COMFORT = np.array([0.04, 0.015, 0.04])
_STRIDE, _NUDGE = 0.6, 2e-3


@dataclass(frozen=True)
class FreeSpace:
    """Configurations whose three clearances are at least `floor` [3] metres."""

    model: CollisionModel
    floor: Array

    @classmethod
    def between(cls, model: CollisionModel, ends: Array, margin: float) -> "FreeSpace":
        """Keep `margin`, or what the path's own `ends` [2, 7] have if that is less."""
        return cls(model, model.clearances(ends, margin).min(0) - 1e-5)

    def free_part(self, path: Array) -> tuple[Array, bool]:
        """Samples [M, 7] of a path [L, 7] up to its first collision, and whether it has none."""
        samples = resample(path, int(arclength(path)[-1] / _CHECK_EVERY) + 2)
        free = (self.model.clearances(samples, self.floor.max() + 1e-3) >= self.floor).all(1)
        return (samples, True) if free.all() else (samples[: free.argmin()], False)

    def admits(self, path: Array) -> bool:
        """Whether the whole path [L, 7] is free, and inside the joint limits."""
        low, high = self.model.limits
        inside = (path[1:-1] >= low + JOINT_MARGIN) & (path[1:-1] <= high - JOINT_MARGIN)
        return bool(inside.all()) and self.free_part(path)[1]


def plan_path(space: FreeSpace, start: Array, goal: Array, rng: Generator) -> Array | None:
    """A smooth free path [L, 7], or None if the search finds none."""
    path = _rrt_connect(space, start, goal, rng)
    if path is None:
        return None
    path = _shortcut(space, path, rng)
    smoothed = smooth(space.model, resample(path, WAYPOINTS))
    return smoothed if space.admits(smoothed) else path


def smooth(model: CollisionModel, path: Array, iterations: int = 40) -> Array:
    """Move the inner waypoints of `path` [L, 7] to shorten it and to gain clearance."""
    count, (low, high) = len(path), _range(model)
    fractions = np.linspace(0, 1, count)
    blend = interpolate(np.linspace(0, 1, LANES + 2)[1:-1], fractions, np.eye(count))
    # In a basis of sine waves scaled by their frequency, path length is perfectly conditioned.
    waves = np.arange(1, count - 1)
    basis = np.sin(np.pi * np.outer(fractions, waves)) / waves
    nudges = np.vstack([np.zeros(7), _NUDGE * np.eye(7)])

    def objective(flat: Array) -> tuple[float, Array]:
        points = path + basis @ flat.reshape(-1, 7)
        steps = np.diff(points, axis=0)
        gaps = model.clearances(((blend @ points)[:, None] + nudges).reshape(-1, 7), _COMFORT.max())
        intrusion = (_COMFORT - gaps.reshape(LANES, 8, 3)).clip(min=0)
        penalty = 400 * np.square(intrusion).sum(-1)
        excess = points - points.clip(low + 0.03, high - 0.03)
        gradient = blend.T @ (penalty[:, 1:] - penalty[:, :1]) / _NUDGE + 200 * excess
        gradient[1:] += 2 * count * steps
        gradient[:-1] -= 2 * count * steps
        cost = count * np.square(steps).sum() + penalty[:, 0].sum() + 100 * np.square(excess).sum()
        return cost, (basis.T @ gradient).ravel()

    options = {"maxfun": iterations, "maxiter": iterations, "maxls": 6, "ftol": 1e-5}
    # The first step of L-BFGS has unit length, which would jump over obstacles.
    scale = 0.05

    def scaled(flat: Array) -> tuple[float, Array]:
        cost, gradient = objective(scale * flat)
        return cost, scale * gradient

    best = minimize(scaled, np.zeros(7 * len(waves)), jac=True, method="L-BFGS-B", options=options)
    smoothed = path + basis @ (scale * best.x).reshape(-1, 7)
    smoothed[1:-1] = smoothed[1:-1].clip(low, high)
    return smoothed


def _range(model: CollisionModel) -> Array:
    return model.limits + np.array([[LIMIT_MARGIN], [-LIMIT_MARGIN]])


class _Tree:
    def __init__(self, root: Array, capacity: int) -> None:
        self.nodes, self.parents = np.tile(root, (capacity, 1)), [-1]

    def grow(self, space: FreeSpace, target: Array, stride: float) -> tuple[bool, bool]:
        """Extend towards `target`. Returns whether it grew, and whether nothing was hit."""
        distances = lengths(self.nodes[: len(self.parents)] - target)
        nearest = int(distances.argmin())
        origin = self.nodes[nearest]
        end = origin + (target - origin) * stride / max(distances[nearest], stride)
        samples, whole = space.free_part(np.array([origin, end]))
        if not whole and len(samples) < 8:
            return False, False
        self.nodes[len(self.parents)] = samples[-1 if whole else -4]
        self.parents.append(nearest)
        return True, whole

    def branch(self) -> Array:
        """From the newest node back to the root."""
        indices = [len(self.parents) - 1]
        while self.parents[indices[-1]] >= 0:
            indices.append(self.parents[indices[-1]])
        return self.nodes[indices]


def _rrt_connect(
    space: FreeSpace, start: Array, goal: Array, rng: Generator, iterations: int = 1500
) -> Array | None:
    if space.admits(np.array([start, goal])):
        return np.array([start, goal])
    trees = _Tree(start, iterations + 1), _Tree(goal, iterations + 1)
    for iteration in range(iterations):
        active, other = trees[iteration % 2], trees[1 - iteration % 2]
        # Sampling widens from the straight line outwards, so that short detours are found first.
        spread = min(0.3 + iteration / 100, 3.0)
        target = rng.normal(start + rng.random() * (goal - start), spread).clip(
            *_range(space.model)
        )
        grew, _ = active.grow(space, target, _STRIDE)
        if grew and other.grow(space, active.branch()[0], stride=20.0)[1]:
            return np.vstack([trees[0].branch()[::-1], trees[1].branch()[1:]])
    return None


def _shortcut(space: FreeSpace, path: Array, rng: Generator, attempts: int = 16) -> Array:
    for _ in range(attempts if len(path) > 2 else 0):
        travelled = arclength(path)
        cut = np.sort(rng.uniform(0, travelled[-1], 2))
        chord = interpolate(cut, travelled, path)
        if space.admits(chord):
            path = np.vstack([path[travelled < cut[0]], chord, path[travelled > cut[1]]])
    return path
