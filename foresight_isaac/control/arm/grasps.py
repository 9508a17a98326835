"""Ways to hold a ball at a point, each with its straight moves in and out."""

import itertools
from typing import NamedTuple

import numpy as np

from foresight_isaac.control.arm.cell import GRIP_OFFSET
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel
from foresight_isaac.geometry.ik import solve_ik

_YAWS = np.radians([0, 12, -12, 25, -25, 40, -40, 60, -60])
_PITCHES = np.radians([0, 12, 22, 30, 38, 46, 55, 70, 90])
_ROLLS = np.radians([0, 20, -20, 75, -75])
_STANDOFF, _LIFT, _SAMPLES = 0.07, 0.03, 8
_ROOMY = 0.025


class Grasp(NamedTuple):
    """Joint paths [8, 7] that both start with the ball between the fingertips.

    Attributes:
        withdraw: Straight back along the hand's axis, with the hand open.
        lift: Straight up, with the ball in the hand.
    """

    withdraw: Array
    lift: Array


def find_grasps(
    centre: Array, empty: CollisionModel, loaded: CollisionModel, near: Array, margin: float
) -> list[Grasp]:
    """Grasps at `centre` [3] that keep `margin`: roomy ones close to the joints `near` first."""
    bearing = np.arctan2(centre[1], centre[0])
    yaw, pitch, roll = np.array(list(itertools.product(bearing + _YAWS, _PITCHES, _ROLLS))).T
    forward = np.column_stack(
        [np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), -np.sin(pitch)]
    )
    level = np.column_stack([np.sin(yaw), -np.cos(yaw), 0 * yaw])
    across = np.cos(roll)[:, None] * level + np.sin(roll)[:, None] * np.cross(forward, level)
    rotations = np.stack([np.cross(across, forward), across, forward], axis=-1)

    seeds = np.tile([bearing, 0.1, 0, -2.2, 0, 2.3, 0.785], (len(yaw), 1))
    seeds[:, 5] += 0.7 * (np.pi / 2 - pitch)
    seeds[:, 4] += yaw - bearing
    steps = np.linspace(0, 1, _SAMPLES)[:, None]
    tool = (centre - GRIP_OFFSET * forward)[:, None]
    held = solve_ik(seeds, tool, rotations)[:, 0]
    fits = np.flatnonzero(~np.isnan(held[:, 0]))
    fits = fits[empty.clearances(held[fits], 2 * margin).min(1) >= margin]
    back, up = -_STANDOFF * steps * forward[fits, None], _LIFT * steps * [0, 0, 1]
    withdraw, lift = (solve_ik(held[fits], tool[fits] + way, rotations[fits]) for way in (back, up))

    moves = np.stack([withdraw, lift], axis=1)
    moves = moves[np.abs(np.diff(moves, axis=2)).max((1, 2, 3), initial=0) < 0.15]
    gaps = [
        model.clearances(moves[:, side].reshape(-1, 7), _ROOMY).reshape(-1, _SAMPLES, 3)
        for side, model in enumerate((empty, loaded))
    ]
    # The ball itself starts on its support, and only has to end up clear.
    tightest = np.minimum(gaps[0].min((1, 2)), gaps[1][:, :, :2].min((1, 2)))
    tightest = np.minimum(tightest, gaps[1][:, -1, 2])
    held = moves[:, 0, 0]
    slack = np.minimum(held - panda.LOWER, panda.UPPER - held).min(1).clip(max=0.3)
    scores = 60 * (tightest + gaps[1][:, 0, :2].min(1)) + 2 * slack - lengths(held - near)
    return [Grasp(*moves[index]) for index in np.argsort(-scores) if tightest[index] >= margin]
