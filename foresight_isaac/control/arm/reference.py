"""A path with a speed profile and a tube, and the arm's progress along it (paper, C.3)."""

from typing import NamedTuple

import numpy as np

from foresight_isaac.control.arm.transits import Transit, without_tube
from foresight_isaac.control.drives import ArmDrive
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.collision import CollisionModel
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.polyline import arclength, interpolate

_SPACING, _SEARCH_AHEAD, _SEARCH_BEHIND = 0.01, 20, 3
_SPEED_SHARE, _ACCEL_SHARE = 0.95, 0.4
_MAX_DEVIATION, _TAPER_S = 0.25, 0.4
_RADIANS_PER_METRE = 3.0
"""Deviation of a tube taken from clearance, per metre of it."""


class Window(NamedTuple):
    """The reference now and at H later times.

    Attributes:
        joints: [H + 1, 7].
        roots: [H, 7, 7] Cholesky factors of the tube.
        gaps: [H] clearance that the reference itself leaves room for.
    """

    joints: Array
    roots: Array
    gaps: Array


class Reference:
    """Follows a `Transit` within the drive's limits, slowing at corners and stopping at the end."""

    def __init__(self, transit: Transit, model: CollisionModel, drive: ArmDrive) -> None:
        if arclength(transit.path)[-1] < 1e-4:  # Already there: a hair's length will do.
            transit = without_tube(transit.path[-1] - np.outer([1e-4, 0], np.ones(7)))
        knots = arclength(transit.path)
        between = np.linspace(0, knots[-1], int(knots[-1] / _SPACING) + 2)
        # The corners are kept exactly, since the path between them is what was checked.
        apart = np.abs(between[:, None] - knots).min(1) > _SPACING / 4
        travelled = np.unique(np.concatenate([knots, between[apart]]).round(9))
        self.points = interpolate(travelled, knots, transit.path)
        self.times = _schedule(self.points, drive)
        self.source, self._index = transit.source, 0

        gaps = model.clearances(self.points, 0.06).min(1)
        deviation = (_RADIANS_PER_METRE * gaps).clip(min=1e-3)[:, None, None]
        learned = np.isfinite(transit.covariances)
        from_clearance = interpolate(knots, travelled, deviation) ** 2 * np.eye(7)
        covariances = np.where(learned, transit.covariances, from_clearance)
        widest = np.sqrt(np.linalg.eigvalsh(covariances)[:, -1:, None])
        covariances /= np.maximum(widest / _MAX_DEVIATION, 1) ** 2
        # The end is pinned, so the tube closes on it.
        left = self.times[-1] - self.times
        roots = np.linalg.cholesky(interpolate(travelled, knots, covariances))
        self._roots = (roots * (left / _TAPER_S).clip(0.05, 1)[:, None, None]).astype(np.float32)
        # Near the end the reference's own clearance is accepted, or the arm would stop short.
        self._gaps = gaps + 0.01 * left
        self.tubes = Tubes(
            times=knots[1:] / knots[-1],
            origins=transit.path[:1],
            weights=np.ones((1, 1)),
            means=transit.path[None, None, 1:],
            covariances=covariances[None, None, 1:],
        )

    def progress(self, joints: Array) -> float:
        """The reference time nearest to `joints`, searching close to the last (Eq. 72)."""
        first = max(self._index - _SEARCH_BEHIND, 0)
        nearest, along = _nearest(self.points[first : self._index + _SEARCH_AHEAD + 1], joints)
        self._index = first + nearest
        begin, end = self.times[self._index : self._index + 2].tolist()
        return begin + along * (end - begin)

    def rows(self, times: Array) -> Array:
        """The index into `points` at each of `times`."""
        return self.times[:-1].searchsorted(times)

    def window(self, times: Array) -> Window:
        """The reference at `times` [H + 1]."""
        rows = self.rows(times[1:])
        joints = interpolate(times, self.times, self.points)
        return Window(joints, self._roots[rows], self._gaps[rows])


@kernel
def _nearest(points: Array, joints: Array) -> tuple[int, float]:
    """The piece of a path [L, 7] that is nearest to `joints`, and how far along it."""
    nearest, share, least = 0, 0.0, np.inf
    for row in range(len(points) - 1):
        length = overlap = apart = 0.0
        for joint in range(7):
            step = points[row + 1, joint] - points[row, joint]
            offset = joints[joint] - points[row, joint]
            length, overlap, apart = length + step**2, overlap + step * offset, apart + offset**2
        along = min(max(overlap / length, 0.0), 1.0)
        apart += along * (along * length - 2 * overlap)
        if apart < least:
            nearest, share, least = row, along, apart
    return nearest, share


def _schedule(points: Array, drive: ArmDrive) -> Array:
    """Arrival time [L] at each of the points [L, 7]."""
    steps = np.diff(points, axis=0)
    distances = lengths(steps)
    directions = steps / distances[:, None]
    accel = _ACCEL_SHARE * drive.robot.max_joint_accel
    speeds = _SPEED_SHARE / drive.strain(points[:-1], directions)
    # A corner must be turned within about a tenth of a second.
    turns = np.abs(np.diff(directions, axis=0)).max(1)
    speeds[1:] = np.minimum(speeds[1:], 0.1 * accel / turns.clip(min=1e-9))
    speeds[-1] = min(speeds[-1], np.sqrt(accel * distances[-1] / 2))
    # Squared speed changes by at most 2·a per unit length, backwards and then forwards.
    budget = 2 * accel * (distances.cumsum() - distances / 2)
    squared = np.minimum.accumulate((speeds**2 + budget)[::-1])[::-1] - budget
    squared = np.minimum.accumulate(squared - budget) + budget
    return np.concatenate([[0], np.cumsum(distances / np.sqrt(squared))])
