"""Ways to hold a ball at a point, each with its straight moves in and out."""

import itertools
from typing import NamedTuple

import numpy as np

from foresight_isaac.control.arm.cell import GRIP_OFFSET
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.geometry.collision import CollisionModel
from foresight_isaac.geometry.ik import solve_ik

_YAWS, _PITCHES = (0, 12, -12, 25, -25, 40, -40, 60, -60), (0, 12, 22, 30, 38, 46, 55, 70, 90)
_GRID = np.radians(list(itertools.product(_YAWS, _PITCHES, (0, 20, -20, 75, -75))))
"""Yaw from the object's bearing, pitch below the horizontal, and roll of the hand."""
_STEPS = np.linspace(0, 1, 8)[:, None]
_STANDOFF, _ROOMY = 0.05, 0.025
_ROUNDS, _PARENTS, _CHILDREN = 6, 12, 16


class Grasp(NamedTuple):
    """Joint paths [8, 7] that both start with the ball between the fingertips.

    Attributes:
        withdraw: Straight back along the hand's axis, with the hand open.
        lift: Straight up, with the ball in the hand.
    """

    withdraw: Array
    lift: Array


def rising(margin: float) -> Array:
    """Offsets [8, 3] that lift the ball a centimetre more than `margin` off its support."""
    return (margin + 0.01) * _STEPS * [0, 0, 1]


def find_grasps(
    centre: Array, empty: CollisionModel, loaded: CollisionModel, near: Array, margin: float
) -> list[Grasp]:
    """Grasps at `centre` [3] that keep `margin`: roomy ones close to the joints `near` first.

    If no orientation of a grid fits, the search goes on round those that came closest.
    """
    bearing, rng = np.arctan2(centre[1], centre[0]), np.random.default_rng(0)
    angles = _GRID + np.array([bearing, 0, 0])
    seeds = np.tile([bearing, 0.1, 0, -2.2, 0, 2.3, 0.785], (len(angles), 1))
    seeds[:, 4] += _GRID[:, 0]
    seeds[:, 5] += 0.7 * (np.pi / 2 - _GRID[:, 1])
    for _ in range(_ROUNDS):
        moves, tightest = _try(centre, angles, seeds, empty, loaded, rising(margin))
        best = np.argsort(-tightest)[:_PARENTS]
        best = best[np.isfinite(tightest[best])]
        if not len(best) or tightest[best[0]] >= margin:
            break
        parents = np.repeat(best, _CHILDREN)
        change = (
            rng.normal(0, 1, (len(parents), 10))
            * (np.arange(len(parents)) % _CHILDREN > 0)[:, None]
        )
        angles, seeds = (
            angles[parents] + 0.1 * change[:, :3],
            moves[parents, 0, 0] + 0.2 * change[:, 3:],
        )
    moves, tightest = moves[tightest >= margin], tightest[tightest >= margin]
    held, (lower, upper) = moves[:, 0, 0], empty.limits
    room = tightest + loaded.clearances(held, _ROOMY)[:, :2].min(1)
    slack = np.minimum(held - lower, upper - held).min(1).clip(max=0.3)
    scores = 60 * room + 2 * slack - lengths(held - near)
    return [Grasp(*moves[index]) for index in np.argsort(-scores)]


def _try(
    centre: Array,
    angles: Array,
    seeds: Array,
    empty: CollisionModel,
    loaded: CollisionModel,
    lift: Array,
) -> tuple[Array, Array]:
    """The two moves [N, 2, 8, 7] for each orientation, and their least clearance [N]."""
    rotations = _rotations(*angles.T)
    forward = rotations[:, None, :, 2]
    tool = centre - GRIP_OFFSET * forward
    moves, tightest = np.empty((len(angles), 2, len(_STEPS), 7)), np.full(len(angles), -np.inf)
    moves[:] = solve_ik(seeds, tool, rotations, empty.limits)[:, None]
    rows = np.flatnonzero(~np.isnan(moves[:, 0, 0, 0]))
    tightest[rows] = empty.clearances(moves[rows, 0, 0], _ROOMY).min(1)

    rows = np.flatnonzero(tightest >= 0)
    for side, way in enumerate((-_STANDOFF * _STEPS * forward[rows], lift)):
        moves[rows, side] = solve_ik(
            moves[rows, 0, 0], tool[rows] + way, rotations[rows], empty.limits
        )
    tightest[rows] = -np.inf
    rows = rows[np.abs(np.diff(moves[rows], axis=2)).max((1, 2, 3), initial=0) < 0.15]
    backing, lifting = (
        model.clearances(moves[rows, side].reshape(-1, 7), _ROOMY).reshape(-1, len(_STEPS), 3)
        for side, model in enumerate((empty, loaded))
    )
    lifting[..., 2] += lift[::-1, 2]  # The ball starts on its support, and may still be rising.
    tightest[rows] = np.minimum(backing, lifting).min((1, 2))
    return moves, tightest


def _rotations(yaw: Array, pitch: Array, roll: Array) -> Array:
    """Hand orientations [N, 3, 3]. Without roll, the fingers are level and the camera on top."""
    forward = np.column_stack(
        [np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), -np.sin(pitch)]
    )
    level = np.column_stack([np.sin(yaw), -np.cos(yaw), 0 * yaw])
    across = np.cos(roll)[:, None] * level + np.sin(roll)[:, None] * np.cross(forward, level)
    return np.stack([np.cross(across, forward), across, forward], axis=-1)
