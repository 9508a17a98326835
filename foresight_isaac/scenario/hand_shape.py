"""A hand and forearm at their true size, in a frame at the palm whose x axis leaves the elbow."""

import math

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.solids import Solid

FOREARM_M, FOREARM_RADIUS_M = 0.33, 0.04


def _limb(name: str, radius: float, back: float, front: float, y: float = 0.0) -> Solid:
    size, centre = (2 * radius, 2 * radius, front - back), ((back + front) / 2, y, 0)
    return Solid(name=name, shape="cylinder", size=size, position=centre, rpy=(0, math.pi / 2, 0))


PARTS = (
    Solid(name="palm", size=(0.09, 0.085, 0.032), position=(-0.02, 0, 0)),
    _limb("thumb", 0.011, -0.04, 0.03, 0.053),
    _limb("index", 0.010, 0.02, 0.090, 0.032),
    _limb("middle", 0.010, 0.02, 0.098, 0.011),
    _limb("ring", 0.010, 0.02, 0.092, -0.011),
    _limb("little", 0.010, 0.02, 0.075, -0.032),
    _limb("wrist", 0.030, -0.14, -0.06),
    _limb("forearm", FOREARM_RADIUS_M, -FOREARM_M, -0.14),
    Solid(name="elbow", shape="sphere", size=(0.09,) * 3, position=(-FOREARM_M, 0, 0)),
)


def hand_pose(palm: Array, elbow: Array) -> list[float]:
    """That frame's position, roll, pitch and yaw, with the back of the hand up."""
    x, y, z = (palm - elbow).tolist()
    return [*palm.tolist(), 0.0, -math.atan2(z, math.hypot(x, y)), math.atan2(y, x)]
