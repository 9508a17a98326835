"""A path to follow with its tube, and how far along it the robot is (paper, C.3)."""

import math

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.polyline import arclength, interpolate

_WINDOW = 20
"""Waypoints that the robot may pass in one tick (Eq. 72)."""


class Reference:
    """A path [·, 2] and its one tube, with a waypoint about every `spacing` metres.

    Attributes:
        index: Of the waypoint that the robot has reached. It never goes back.
        covariances: [L, 2, 2] of the tube at each waypoint.
    """

    def __init__(self, tubes: Tubes, path: Array, spacing: float) -> None:
        travelled = arclength(path)
        shares = np.linspace(0, 1, math.ceil(travelled[-1] / spacing) + 1)
        self.tubes, self.index = tubes, 0
        self._points = interpolate(shares * travelled[-1], travelled, path)
        self.covariances = interpolate(shares, tubes.times, tubes.covariances[0, 0])

    def advance(self, position: Array) -> int:
        """Move on to the nearest of the coming waypoints, and say by how many."""
        passed = int(lengths(self._points[self.index :][: _WINDOW + 1] - position).argmin())
        self.index += passed
        return passed

    def ahead(self, steps: Array) -> Array:
        """The waypoints [H, 2] that lie `steps` [H] ahead, or the goal."""
        return self._points.take(self.index + steps, axis=0, mode="clip")
