"""Ways to hold a ball at a point, each with its straight moves in and out."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foresight_isaac.control.arm.cell import GRIP_OFFSET
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel
from foresight_isaac.geometry.ik import solve_ik
from foresight_isaac.geometry.spheres import PAYLOAD

_YAWS, _PITCHES = (0, 12, -12, 25, -25, 40, -40, 60, -60), (0, 12, 22, 30, 38, 46, 55, 70, 90)
GRID = np.radians(list(itertools.product(_YAWS, _PITCHES, (0, 20, -20, 75, -75))))
"""Yaw from the object's bearing, pitch below the horizontal, and roll of the hand."""
_FACING = np.radians([[0, pitch, 0] for pitch in (35, 60, 10, 90)])
_STEPS, _UP = np.linspace(0, 1, 8)[:, None], np.array([0.0, 0.0, 1.0])
_STANDOFF, _ROOMY, _ENOUGH_SPARE = 0.05, 0.02, 0.002
_PARENTS, _CHILDREN = 12, 16


class Grasp(NamedTuple):
    """Joint paths [8, 7] that both start with the ball between the fingertips.

    Attributes:
        withdraw: Straight back, with the hand open.
        lift: Straight up, with the ball in the hand.
        yaw: Of the hand's axis from the object's bearing: near zero for a front approach.
    """

    withdraw: Array
    lift: Array
    yaw: float


@dataclass(frozen=True)
class GraspSearch:
    """Grasps of a ball at `centre` [3] that keep `margin`, with the hand `empty` and `loaded`."""

    centre: Array
    empty: CollisionModel
    loaded: CollisionModel
    margin: float

    def facing(self) -> Array | None:
        """Joints [7] that would take the ball from the front if nothing were in the way."""
        poses = self._solve(_FACING, self._seeds(_FACING))[0]
        return next((pose for pose in poses if np.isfinite(pose).all()), None)

    def everywhere(self, near: Array, grid: Array = GRID) -> list[Grasp]:
        """From a grid of orientations: roomy ones close to the joints `near` first."""
        return self._search(grid, self._seeds(grid), near, rounds=8)

    def like(self, joints: Array, adjust: bool) -> list[Grasp]:
        """With the hand turned as it is at `joints` [7], or if it may `adjust`, nearly so."""
        _, across, forward, _ = panda.link_frames(joints)[panda.HAND].T
        yaw = np.arctan2(forward[1], forward[0])
        level = _level(yaw)
        roll = np.arctan2(across @ np.cross(forward, level), across @ level)
        angles = np.array([[yaw - self._bearing, -np.arcsin(forward[2].clip(-1, 1)), roll]])
        return self._search(angles, joints[None].copy(), joints, rounds=4 if adjust else 1)

    @property
    def _bearing(self) -> float:
        return float(np.arctan2(self.centre[1], self.centre[0]))

    @property
    def _roomy(self) -> float:
        """More clearance than this is not measured."""
        return self.margin + _ROOMY

    def _seeds(self, angles: Array) -> Array:
        seeds = np.tile([self._bearing, 0.1, 0, -2.2, 0, 2.3, 0.785], (len(angles), 1))
        seeds[:, 4] += angles[:, 0]
        seeds[:, 5] += 0.7 * (np.pi / 2 - angles[:, 1])
        return seeds

    def _search(self, angles: Array, seeds: Array, near: Array, rounds: int) -> list[Grasp]:
        """While nothing fits with room to spare, go on round those that came closest."""
        rng = np.random.default_rng(0)
        moves, tightest = self._try(angles, seeds)
        for _ in range(rounds - 1):
            best = np.argsort(-tightest)[:_PARENTS]
            best = best[np.isfinite(tightest[best])]
            if not len(best) or tightest[best[0]] >= self.margin + _ENOUGH_SPARE:
                break
            parents = np.repeat(best, _CHILDREN)
            change = rng.normal(0, 1, (len(parents), 10))
            change[::_CHILDREN] = 0
            angles = angles[parents] + 0.1 * change[:, :3]
            moves, tightest = self._try(angles, moves[parents, 0, 0] + 0.2 * change[:, 3:])
        fits = tightest >= self.margin
        moves, yaws = moves[fits], angles[fits, 0]
        held, (lower, upper) = moves[:, 0, 0], self.empty.limits
        room = tightest[fits] + self.loaded.clearances(held, self._roomy)[:, :PAYLOAD].min(1)
        slack = np.minimum(held - lower, upper - held).min(1).clip(max=0.3)
        scores = 60 * room + 2 * slack - lengths(held - near)
        return [Grasp(moves[n, 0], moves[n, 1], yaws[n]) for n in np.argsort(-scores)]

    def _solve(self, angles: Array, seeds: Array) -> tuple[Array, Array, Array]:
        """Joints [N, 7] at the ball or NaN, with the tool's point [N, 1, 3] and rotation."""
        rotations = _rotations(angles[:, 0] + self._bearing, angles[:, 1], angles[:, 2])
        tool = self.centre - GRIP_OFFSET * rotations[:, None, :, 2]
        return solve_ik(seeds, tool, rotations, self.empty.limits)[:, 0], tool, rotations

    def _try(self, angles: Array, seeds: Array) -> tuple[Array, Array]:
        """The two moves [N, 2, 8, 7] for each orientation, and their least clearance [N]."""
        held, tool, rotations = self._solve(angles, seeds)
        moves, tightest = np.empty((len(held), 2, len(_STEPS), 7)), np.full(len(held), -np.inf)
        moves[:] = held[:, None, None]
        rows, roomy = np.flatnonzero(~np.isnan(held[:, 0])), self._roomy
        tightest[rows] = self.empty.clearances(held[rows], roomy).min(1)

        # Where the wrist has no room to back out along its axis, it may slide out level.
        rows, lift = np.flatnonzero(tightest >= self.margin), (self.margin + 0.01) * _STEPS * _UP
        tightest[rows] = -np.inf
        for axes in (rotations[:, :, 2], np.cross(_UP, _level(angles[:, 0] + self._bearing))):
            back = tool[rows] - _STANDOFF * _STEPS * axes[rows, None]
            moves[rows, 0], gaps = _straight(self.empty, held[rows], back, rotations[rows], roomy)
            tightest[rows] = gaps.min((1, 2))
            rows = rows[tightest[rows] < self.margin]
        rows = np.flatnonzero(tightest >= self.margin)
        moves[rows, 1], gaps = _straight(
            self.loaded, held[rows], tool[rows] + lift, rotations[rows], roomy
        )
        gaps[..., PAYLOAD] += lift[::-1, 2]  # The ball starts on its support, and is rising.
        tightest[rows] = np.minimum(tightest[rows], gaps.min((1, 2)))
        return moves, tightest


def _straight(
    model: CollisionModel, starts: Array, points: Array, rotations: Array, roomy: float
) -> tuple[Array, Array]:
    """Joints [N, 8, 7] along the tool's `points`, and clearances [N, 8, 3]: -inf if they jump."""
    moves = solve_ik(starts, points, rotations, model.limits)
    gaps = np.full((len(moves), len(_STEPS), 3), -np.inf)
    smooth = np.abs(np.diff(moves, axis=1)).max((1, 2), initial=0) < 0.15
    gaps[smooth] = model.clearances(moves[smooth].reshape(-1, 7), roomy).reshape(-1, len(_STEPS), 3)
    return np.where(smooth[:, None, None], moves, starts[:, None]), gaps


def _level(yaw: Array) -> Array:
    """The horizontal direction [..., 3] to the right of each yaw."""
    return np.stack([np.sin(yaw), -np.cos(yaw), 0 * yaw], axis=-1)


def _rotations(yaw: Array, pitch: Array, roll: Array) -> Array:
    """Hand orientations [N, 3, 3]. Without roll, the fingers are level and the camera on top."""
    forward = np.column_stack(
        [np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), -np.sin(pitch)]
    )
    level = _level(yaw)
    across = np.cos(roll)[:, None] * level + np.sin(roll)[:, None] * np.cross(forward, level)
    return np.stack([np.cross(across, forward), across, forward], axis=-1)
