"""From depth images to points with normals, in the base frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.solids import Solid
from franka_bridge.calibration.optics import unproject
from franka_bridge.calibration.poses import transform
from franka_bridge.calibration.rays import ranges_to
from franka_bridge.calibration.records import Lens

NEAREST_M, FURTHEST_M = 0.1, 1.2
_BLOCK, _FEWEST_AGREEING = 4, 6


@dataclass(frozen=True)
class Cloud:
    """Measured points.

    Attributes:
        points: [N, 3].
        normals: [N, 3] unit vectors that face the camera, or zero at an edge.
        eyes: [N, 3] where the camera was.
        views: [N] the view's number.
    """

    points: Array
    normals: Array
    eyes: Array
    views: Array

    def __len__(self) -> int:
        return len(self.points)

    def select(self, rows: Array) -> "Cloud":
        """Some of the points."""
        return Cloud(*(column[rows] for column in vars(self).values()))

    def ranges_to(self, solids: Sequence[Solid]) -> Array:
        """Distance [solids, N] at which each point's line of sight meets each solid."""
        offsets = self.points - self.eyes
        return ranges_to(solids, self.eyes, offsets / lengths(offsets)[:, None])

    @classmethod
    def join(cls, clouds: "list[Cloud]") -> "Cloud":
        """All the points of each."""
        return cls(*map(np.concatenate, zip(*(vars(c).values() for c in clouds), strict=True)))


def cloud_from_depth(depth: Array, lens: Lens, base_from_depth: Array, view: int) -> Cloud:
    """One point for each block of pixels of a depth image [H, W] in metres.

    A block gives its nearest surface, so thin things survive, while the lone pixels that a depth
    camera scatters behind every edge do not.
    """
    rows, columns = (side // _BLOCK for side in depth.shape)
    pixels = np.indices((rows * _BLOCK, columns * _BLOCK))[::-1].transpose(1, 2, 0)
    blocks = np.dstack([pixels, depth[: rows * _BLOCK, : columns * _BLOCK]])
    blocks = blocks.reshape(rows, _BLOCK, columns, _BLOCK, 3).swapaxes(1, 2)
    blocks = blocks.reshape(rows, columns, -1, 3)
    depths = blocks[..., 2]
    valid = (depths > NEAREST_M) & (depths < FURTHEST_M)
    near = np.sort(np.where(valid, depths, 2 * FURTHEST_M))[..., _FEWEST_AGREEING // 2, None]
    agreeing = valid & (np.abs(depths - near) < 0.025 * near)
    counts = agreeing.sum(-1, keepdims=True)
    means = np.einsum("rcb,rcbk->rck", agreeing, blocks) / np.maximum(counts, 1)
    points = unproject(lens, means[..., :2]).reshape(rows, columns, 3) * means[..., 2:]
    points[counts[..., 0] < _FEWEST_AGREEING] = np.nan
    normals, kept = _normals(points), np.isfinite(points[..., 2])
    return Cloud(
        transform(base_from_depth, points[kept]),
        normals[kept] @ base_from_depth[:3, :3].T,
        np.tile(base_from_depth[:3, 3], (kept.sum(), 1)),
        np.full(kept.sum(), view),
    )


def _normals(points: Array) -> Array:
    padded = np.pad(points, ((1, 1), (1, 1), (0, 0)), constant_values=np.nan)
    above, below, left, right = (
        padded[:-2, 1:-1],
        padded[2:, 1:-1],
        padded[1:-1, :-2],
        padded[1:-1, 2:],
    )
    normals = np.cross(below - above, right - left)
    normals /= lengths(normals)[..., None]
    facing = -(normals * points).sum(-1) / lengths(points)
    # A normal across the line of sight comes from a step in depth, not from a surface.
    return np.where(facing[..., None] > 0.2, normals, 0)
