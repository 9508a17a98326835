"""The Franka Panda: limits and kinematics, in its base frame. Metres, seconds and radians."""

import math

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel

LOWER = np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973])
UPPER = np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973])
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
    """Position [3] of the point between the fingertips."""
    hand = link_frames(joints)[HAND]
    return hand[:, 3] + TCP_Z * hand[:, 2]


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
