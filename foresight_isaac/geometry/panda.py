"""The Franka Panda: limits and kinematics, in its base frame. Metres, seconds and radians."""

import math
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel


class Limits(NamedTuple):
    """The maker's limits [7] on each joint's angle, and on its first three derivatives."""

    lower: Array
    upper: Array
    speed: Array
    accel: Array
    jerk: Array


LIMITS = {
    "panda": Limits(
        np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973]),
        np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973]),
        np.array([2.175, 2.175, 2.175, 2.175, 2.61, 2.61, 2.61]),
        np.array([15, 7.5, 10, 12.5, 15, 20, 20]),
        np.array([7500.0, 3750, 5000, 6250, 7500, 10000, 10000]),
    ),
    "fr3": Limits(
        np.array([-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159]),
        np.array([2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159]),
        np.array([2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26]),
        np.full(7, 10.0),
        np.full(7, 5000.0),
    ),
}
LOWER, UPPER = LIMITS["panda"][:2]
HOME = (0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785)

JOINTS = (*(f"panda_joint{n}" for n in range(1, 8)), "panda_finger_joint1", "panda_finger_joint2")
LINKS = (*(f"panda_link{n}" for n in range(8)), "panda_hand")
FINGERS = ("panda_leftfinger", "panda_rightfinger")
HAND = 8
"""Index of the hand in `LINKS`. Its z axis points between the fingers, which slide along y."""
TCP_Z, FINGER_Z, OPEN_WIDTH = 0.1034, 0.0584, 0.08

# Craig's convention: each frame is Rx(alpha)·Tx(a)·Rz(q)·Tz(d) from the one before.
# Columns: cos(alpha), sin(alpha), a, d. The last row is the hand, fixed at HAND_ANGLE.
DH = np.array(
    [
        [1, 0, 0, 0.333],
        [0, -1, 0, 0],
        [0, 1, 0, 0.316],
        [0, 1, 0.0825, 0],
        [0, -1, -0.0825, 0.384],
        [0, 1, 0, 0],
        [0, 1, 0.088, 0],
        [1, 0, 0, 0.107],
    ]
)
HAND_ANGLE = -math.pi / 4


def joint_range(model: str = "panda") -> Array:
    """Lower and upper angles [2, 7] to plan within. The collision model spans the Panda's only."""
    return np.array(
        [np.maximum(LIMITS[model].lower, LOWER), np.minimum(LIMITS[model].upper, UPPER)]
    )


@kernel
def link_frames(joints: Array) -> Array:
    """Poses [9, 3, 4] of `LINKS`, each a rotation and then a translation, for joints [7]."""
    frames = np.zeros((9, 3, 4))
    frames[0, 0, 0] = frames[0, 1, 1] = frames[0, 2, 2] = 1
    for link in range(8):
        angle = joints[link] if link < 7 else HAND_ANGLE
        cos, sin = math.cos(angle), math.sin(angle)
        for row in range(3):
            x, y, z, origin = frames[link, row]
            y, z = DH[link, 0] * y + DH[link, 1] * z, DH[link, 0] * z - DH[link, 1] * y
            child = frames[link + 1, row]
            child[0], child[1], child[2] = cos * x + sin * y, cos * y - sin * x, z
            child[3] = origin + DH[link, 2] * x + DH[link, 3] * z
    return frames


def tool_point(joints: Array) -> Array:
    """Positions [..., 3] of the point between the fingertips, for joints [..., 7]."""
    rows = np.array(joints[..., :7], np.float64, order="C").reshape(-1, 7)
    return _tool_points(rows).reshape(*joints.shape[:-1], 3)


@kernel
def _tool_points(rows: Array) -> Array:
    points = np.empty((len(rows), 3))
    for n in range(len(rows)):
        hand = link_frames(rows[n])[HAND]
        for axis in range(3):
            points[n, axis] = hand[axis, 3] + TCP_Z * hand[axis, 2]
    return points


@kernel
def cross(a: Array, b: Array) -> tuple[float, float, float]:
    """The cross product, without allocating."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def twists(frames: Array) -> Array:
    """Each joint's motion [7, 2, 3] per radian: of the point at the origin, and angular."""
    motion = np.empty((7, 2, 3))
    for joint in range(7):
        axis, pivot = frames[joint + 1, :, 2], frames[joint + 1, :, 3]
        motion[joint, 0, 0], motion[joint, 0, 1], motion[joint, 0, 2] = cross(pivot, axis)
        for k in range(3):
            motion[joint, 1, k] = axis[k]
    return motion
