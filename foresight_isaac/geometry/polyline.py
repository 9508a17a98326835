"""Paths of straight pieces, in any dimension."""

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel


@kernel
def arclength(points: Array) -> Array:
    """Distance [L] travelled at each of the points [L, d]."""
    travelled = np.zeros(len(points))
    for row in range(1, len(points)):
        squared = 0.0
        for axis in range(points.shape[1]):
            squared += (points[row, axis] - points[row - 1, axis]) ** 2
        travelled[row] = travelled[row - 1] + np.sqrt(squared)
    return travelled


def interpolate(at: Array, knots: Array, values: Array) -> Array:
    """`values` [L, ...] at rising `knots` [L], evaluated `at` [M] and held beyond the ends."""
    flat = np.ascontiguousarray(values.reshape(len(knots), -1), np.float64)
    return _interpolate(at, knots, flat).reshape(len(at), *values.shape[1:])


@kernel
def _interpolate(at: Array, knots: Array, values: Array) -> Array:
    result = np.empty((len(at), values.shape[1]))
    for row in range(len(at)):
        before = max(np.searchsorted(knots, at[row], side="right") - 1, 0)
        after = before + 1 if knots[before] < at[row] < knots[-1] else before
        fraction = (
            (at[row] - knots[before]) / (knots[after] - knots[before]) if after > before else 0
        )
        for column in range(values.shape[1]):
            start = values[before, column]
            result[row, column] = start + fraction * (values[after, column] - start)
    return result


def resample(points: Array, count: int) -> Array:
    """`count` points evenly spaced along the path, ends included."""
    travelled = arclength(points)
    return interpolate(np.linspace(0, travelled[-1], count), travelled, points)
