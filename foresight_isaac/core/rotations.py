"""Roll, pitch and yaw about the fixed x, y and z axes, to and from matrices."""

import math
from collections.abc import Sequence

import numpy as np

from foresight_isaac.core.arrays import Array


def rotation_matrix(rpy: Sequence[float]) -> Array:
    """[3, 3] whose columns are the rotated axes."""
    (cr, cp, cy), (sr, sp, sy) = map(math.cos, rpy), map(math.sin, rpy)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def roll_pitch_yaw(rotation: Array) -> tuple[float, float, float]:
    """The inverse of `rotation_matrix`."""
    level = math.hypot(rotation[0, 0], rotation[1, 0])
    pitch = math.atan2(-rotation[2, 0], level)
    if level < 1e-6:  # Roll and yaw then turn about the same axis.
        return math.atan2(-rotation[1, 2], rotation[1, 1]), pitch, 0.0
    return math.atan2(*rotation[2, 1:]), pitch, math.atan2(rotation[1, 0], rotation[0, 0])
