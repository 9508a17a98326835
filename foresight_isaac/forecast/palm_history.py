"""A palm's past as SCOPE sees it, in a frame of its own, so that no direction is special."""

import math
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.panda import cross
from foresight_isaac.geometry.polyline import interpolate

_RECENT_S = np.array([0.033, 0.067, 0.1, 0.133, 0.2, 0.267, 0.333, 0.4, 0.5, 0.65, 0.8, 1.0, 1.3])
_EARLIER_S = np.array([1.7, 2.2, 2.8, 3.5, 4.3, 5.2, 6.5, 8.0, 9.5, 11.0, 12.5, 14.0, 16.0])
"""Hands go back to where they have been, so the places at these lags are the model's items."""
_LAGS = np.concatenate([[0.0], _RECENT_S, _EARLIER_S])
MEMORY_S = float(_LAGS[-1])
_HEADING_LAG = 5
_SMALL_M = 0.01


class PalmViews(NamedTuple):
    """N moments of one track.

    Attributes:
        features: [N, F] recent displacements, and how much of the past is known.
        items: [N, M, 8] earlier places.
        origins: [N, 3] the palm.
        axes: [N, 3, 3] columns: its heading, the side on which it has been, and their normal.
    """

    features: Array
    items: Array
    origins: Array
    axes: Array

    @classmethod
    def of(cls, times: Array, palms: Array, rows: Array, found: Array) -> "PalmViews":
        """At `rows` [N] of the track `times` [S], `palms` [S, 3], as if first seen at `found` [N].

        No view depends on a later row than its own.
        """
        now = times[rows]
        lagged = np.maximum(now[:, None] - _LAGS, found[:, None])
        past = interpolate(lagged.ravel(), times, palms).reshape(len(rows), -1, 3)
        gaps = np.minimum(now - times[np.maximum(rows - 1, 0)], now - found)
        features, items, axes = _describe(past, now - found, gaps)
        return cls(features, items, palms[rows], axes)


@kernel
def _describe(past: Array, ages: Array, gaps: Array) -> tuple[Array, Array, Array]:
    recent = len(_RECENT_S)
    features = np.empty((len(past), 6 * recent + 2), np.float32)
    items = np.zeros((len(past), len(_EARLIER_S), 8), np.float32)
    axes, offsets = np.empty((len(past), 3, 3)), np.empty((len(_LAGS), 3))
    for n in range(len(past)):
        _orient(past[n], axes[n])
        offsets[:] = 0
        for lag, axis, k in np.ndindex(len(_LAGS), 3, 3):
            offsets[lag, axis] += (past[n, lag, k] - past[n, 0, k]) * axes[n, k, axis]
        for lag, axis in np.ndindex(recent, 3):
            # Compressed too, so that a start can be told from noise.
            features[n, 6 * lag + axis] = offsets[lag + 1, axis]
            features[n, 6 * lag + 3 + axis] = math.asinh(offsets[lag + 1, axis] / _SMALL_M)
        features[n, -2], features[n, -1] = math.log(min(ages[n], 2) + 0.05), min(gaps[n], 0.5)
        for slot, item in enumerate(items[n]):
            lag = recent + 1 + slot
            if _LAGS[lag - 1] < ages[n]:
                x, y, z = offsets[lag]
                u, v, w = offsets[lag - 1]
                distance = math.sqrt(x * x + y * y + z * z)
                stride = math.sqrt((x - u) ** 2 + (y - v) ** 2 + (z - w) ** 2)
                item[0], item[1], item[2], item[3] = 1, 4 * x, 4 * y, 4 * z
                item[4], item[5] = 4 * distance, x / (distance + _SMALL_M)
                item[6], item[7] = math.log(_LAGS[lag] / 6), math.asinh(stride / _SMALL_M) / 2
    return features, items, axes


@kernel
def _orient(past: Array, axes: Array) -> None:
    """The tiny offsets give a palm that has not moved at all a frame too."""
    ahead, side = axes[:, 0], axes[:, 1]
    for k in range(3):
        ahead[k] = past[0, k] - past[_HEADING_LAG, k] + (1e-7, 2e-7, 3e-7)[k]
        side[k] = past[:, k].sum() / len(past) - past[0, k] + (5e-7, -1e-7, 0.0)[k]
    _normalise(ahead)
    along = side[0] * ahead[0] + side[1] * ahead[1] + side[2] * ahead[2]
    for k in range(3):
        side[k] -= along * ahead[k]
    _normalise(side)
    axes[0, 2], axes[1, 2], axes[2, 2] = cross(ahead, side)


@kernel
def _normalise(vector: Array) -> None:
    length = max(math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2), 1e-300)
    for k in range(3):
        vector[k] /= length
