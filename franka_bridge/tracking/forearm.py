"""Which way a forearm lies. The hand model ends at the wrist, and wrists bend."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foresight_isaac.core.arrays import Array
from franka_bridge.tracking.stereo import Measurement

_MOST_BEND_RAD, _LEAST_EVIDENCE, _STRAIGHTNESS = np.radians(70), 0.75, 0.1
_STATIONS_M = np.linspace(0.1, 0.3, 5)


def _spiral(count: int) -> Array:
    """Unit vectors [count, 3], evenly spread."""
    z, bearings = np.linspace(-1, 1, count), np.pi * (3 - np.sqrt(5)) * np.arange(count)
    across = np.sqrt(1 - z**2)
    return np.column_stack([across * np.cos(bearings), across * np.sin(bearings), z])


_DIRECTIONS = _spiral(600)


def aim_forearm(hand: Measurement, in_silhouettes: Callable[[Array], Array]) -> Measurement:
    """Turn `backward` to the line that lies in both silhouettes; with none, leave it straight."""
    options = np.vstack([hand.backward, _DIRECTIONS])
    options = options[options @ hand.backward > np.cos(_MOST_BEND_RAD)]
    points = hand.palm + options[:, None] * _STATIONS_M[:, None]
    evidence = in_silhouettes(points.reshape(-1, 3)).reshape(len(options), -1).mean(1)
    best = np.argmax(evidence + _STRAIGHTNESS * options @ hand.backward)
    return replace(hand, backward=options[best]) if evidence[best] >= _LEAST_EVIDENCE else hand
