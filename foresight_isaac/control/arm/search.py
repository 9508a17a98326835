"""Free joint paths from geometry alone: RRT-Connect, shortcuts, then smoothing."""

import numpy as np
from numpy.random import Generator

from foresight_isaac.control.arm.free_space import FreeSpace, connect_trees
from foresight_isaac.control.arm.paths import WAYPOINTS, inner_range, path_length, smooth
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.geometry.collision import CollisionModel, pack_solids
from foresight_isaac.geometry.panda import HOME
from foresight_isaac.geometry.polyline import arclength, interpolate, resample
from foresight_isaac.geometry.spheres import panda_body

_ITERATIONS, _QUICK, _RIVALS, _SMOOTHINGS = 6000, 150, 3, 2


def plan_path(space: FreeSpace, start: Array, goal: Array, rng: Generator) -> Array | None:
    """A smooth free path [L, 7], or None if the search finds none."""
    ends = np.array([start, goal])
    path: Array | None = ends if space.admits(ends) else _rrt_connect(space, ends, rng, _ITERATIONS)
    if path is None:
        return None
    # Smoothing cannot mend a way round the wrong side, so a few quick searches compete with it.
    rivals = [
        _rrt_connect(space, ends, rng, _QUICK) for _ in range(_RIVALS if len(path) > 2 else 0)
    ]
    path = _shortcut(
        space, min((w for w in (path, *rivals) if w is not None), key=path_length), rng
    )
    for _ in range(_SMOOTHINGS):
        smoothed = smooth(space.model, resample(path, WAYPOINTS))
        if space.admits(smoothed):
            return smoothed
        path = _shortcut(space, path, rng, attempts=80)
    return path


def _rrt_connect(space: FreeSpace, ends: Array, rng: Generator, iterations: int) -> Array | None:
    # Sampling widens from the straight line outwards, so that short detours are found first.
    spreads = np.minimum(0.3 + np.arange(iterations) / 150, 2.0)[:, None]
    targets = ends[0] + rng.random((iterations, 1)) * (ends[1] - ends[0])
    targets += spreads * rng.standard_normal((iterations, 7))
    path = connect_trees(space, ends, targets.clip(*inner_range(space.model)))
    return path if len(path) else None


def _shortcut(space: FreeSpace, path: Array, rng: Generator, attempts: int = 14) -> Array:
    for _ in range(attempts if len(path) > 2 else 0):
        travelled = arclength(path)
        cut = np.sort(rng.uniform(0, travelled[-1], 2))
        chord = interpolate(cut, travelled, path)
        if space.admits(chord):
            path = np.vstack([path[travelled < cut[0]], chord, path[travelled > cut[1]]])
    return path


def rehearse_search(robot: ArmCfg) -> None:
    """Compile the search, which a scene may first need when the arm is already under way."""
    ends = np.array([HOME, HOME])
    space = FreeSpace.between(CollisionModel(panda_body(robot.mounts), pack_solids([])), ends, 0.0)
    connect_trees(space, ends, ends)
