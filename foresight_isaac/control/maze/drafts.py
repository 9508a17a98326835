"""What the maze prior sees: the free space on either side of a draft of the path.

Everything is measured along and across the draft, in units of its length, so the model cannot tell
where the maze is, how it is turned or how large it is.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.geometry.fastmath import HUGE, ONE, TINY, ZERO
from foresight_isaac.geometry.jit import vector_kernel
from foresight_isaac.geometry.polyline import resample

WAYPOINTS = 24
"""Of a path, with its start and its goal."""
_SIDEWAYS = np.array([0.02, 0.045, 0.08, 0.125, 0.18, 0.25, 0.33, 0.42, 0.52])
_ACROSS = np.concatenate([-_SIDEWAYS[::-1], [0], _SIDEWAYS])
_BEYOND = np.array([0.06, 0.16])
"""The floor is also sampled this far behind the start, and past the goal."""
_SATURATION = 0.06
_ITEM_STRIDE = 4


class Drafts(NamedTuple):
    """B paths that the model is asked to improve.

    Attributes:
        points: [B, WAYPOINTS, 2] evenly spaced.
        axes: [B, WAYPOINTS, 2, 2] whose rows point ahead and to the left, as long as the draft.
    """

    points: Array
    axes: Array

    @classmethod
    def along(cls, paths: Array) -> "Drafts":
        """From polylines [B, L, 2] of some length."""
        points = np.array([resample(path, WAYPOINTS) for path in paths])
        heading = np.gradient(points, axis=1) @ [1, 1j]
        ahead = np.exp(1j * np.angle(heading)) * lengths(np.diff(points, axis=1)).sum(1)[:, None]
        return cls(points, np.stack([ahead, 1j * ahead], -1)[..., None].view(np.float64))

    def describe(self, walls: Array, free: Array, radius: float) -> tuple[Array, Array]:
        """Features [B, F] and items [B, M, I], given any point `free` [2] of the floor.

        Features are the draft's bends, and the robot's clearance on a grid that follows it. Items
        are a few cross-sections of that grid.
        """
        ahead, left, count = self.axes[:, :, 0], self.axes[:, :, 1], len(self.points)
        behind = self.points[:, :1] - _BEYOND[::-1, None] * ahead[:, :1]
        past = self.points[:, -1:] + _BEYOND[:, None] * ahead[:, -1:]
        stations = np.concatenate([behind, self.points, past], axis=1) - free
        left = left[:, np.arange(-len(_BEYOND), WAYPOINTS + len(_BEYOND)).clip(0, WAYPOINTS - 1)]
        grid = stations[:, :, None] + _ACROSS[:, None] * left[:, :, None]
        room = clearances(grid, walls - np.tile(free, 2)) - radius
        room = np.tanh(room / (_SATURATION * lengths(ahead[:, :1, None])))
        heading = ahead @ [1, 1j]
        bends = np.angle(heading[:, 1:] * heading[:, :-1].conj())
        sections = room[:, _ITEM_STRIDE:-_ITEM_STRIDE:_ITEM_STRIDE]
        labels = np.vander(np.linspace(-1, 1, sections.shape[1]), 3, increasing=True)
        items = np.concatenate([np.tile(labels, (count, 1, 1)), sections], axis=2)
        return np.hstack([bends, room.reshape(count, -1)]), items

    def offsets_to(self, paths: Array) -> Array:
        """What the model predicts [B, WAYPOINTS - 2, 2] for paths [B, WAYPOINTS, 2]."""
        axes, shifts = self.axes[:, 1:-1], (paths - self.points)[:, 1:-1]
        return np.einsum("btij,btj->bti", axes, shifts) / lengths(axes) ** 2

    def moved_by(self, offsets: Array) -> Array:
        """Paths [B, K, WAYPOINTS, 2] from K sets of offsets [B, K, WAYPOINTS - 2, 2]."""
        paths = np.repeat(self.points[:, None], offsets.shape[1], axis=1)
        paths[:, :, 1:-1] += (offsets[..., None, :] @ self.axes[:, None, 1:-1])[..., 0, :]
        return paths

    def to_world(self, covariances: Array) -> Array:
        """The offsets' covariances [B, K, WAYPOINTS - 2, 2, 2], in square metres."""
        axes = self.axes[:, None, 1:-1]
        return axes.swapaxes(-1, -2) @ covariances @ axes


def clearances(points: Array, walls: Array) -> Array:
    """Distance [...] from points [..., 2] to closed outlines; negative off the origin's side."""
    x, y = np.ascontiguousarray(points.reshape(-1, 2).T, f32)
    return _clearances(x, y, walls.astype(f32)).reshape(points.shape[:-1])


@vector_kernel
def _clearances(x: Array, y: Array, walls: Array) -> Array:
    squared, sign = np.full(len(x), HUGE), np.full(len(x), ONE)
    for w in range(len(walls)):
        ax, ay, bx, by = walls[w, 0], walls[w, 1], walls[w, 2], walls[w, 3]
        dx, dy = bx - ax, by - ay
        inverse, origin_left = ONE / max(dx * dx + dy * dy, TINY), dy * ax > dx * ay
        for n in range(len(x)):
            px, py = x[n] - ax, y[n] - ay
            along = min(max((px * dx + py * dy) * inverse, ZERO), ONE)
            # Adding TINY avoids a masked store, which is slow on AMD.
            squared[n] = min(squared[n], (px - along * dx) ** 2 + (py - along * dy) ** 2) + TINY
            between = (x[n] * ay > y[n] * ax) != (x[n] * by > y[n] * bx)
            sign[n] *= -ONE if between & ((dx * py > dy * px) != origin_left) else ONE
    return sign * np.sqrt(squared)
