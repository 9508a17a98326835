"""The arm as a few large spheres, and their distances to hands."""

import functools
from collections.abc import Sequence

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import Hand
from foresight_isaac.core.robots import MountCfg
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.panda import OPEN_WIDTH, TCP_Z, link_frames
from foresight_isaac.geometry.spheres import panda_body

LARGEST_OBJECT = (0.0, 0.0, TCP_Z, OPEN_WIDTH / 2)
_GRAIN, _FIRST_LINK = 0.105, 3
"""The largest radius, and the first link that can move out of a hand's way."""


@functools.cache
def outline(mounts: tuple[MountCfg, ...]) -> Array:
    """Rows [S, 5] of a centre in a link's frame, a radius and that link, in float32."""
    body, rows = panda_body(mounts, OPEN_WIDTH, LARGEST_OBJECT), []
    for link, root, _ in body.trees[_FIRST_LINK:]:
        node = root
        while node < body.ends[root]:
            small = body.spheres[node, 3] <= _GRAIN or body.ends[node] == node + 1
            rows += [[*body.spheres[node], link]] if small else []
            node = body.ends[node] if small else node + 1
    return np.array(rows, np.float32)


def forearms(hands: Sequence[Hand]) -> Array:
    """Capsules [N, 7]: palm, elbow and radius."""
    return np.array([[*hand.palm, *hand.elbow, hand.radius] for hand in hands]).reshape(-1, 7)


@kernel
def placed(spheres: Array, poses: Array) -> Array:
    """Centres and radii [L, S, 4] in the base frame, for rows like `outline`'s at joints [L, 7]."""
    result = np.empty((len(poses), len(spheres), 4))
    for pose in range(len(poses)):
        frames = link_frames(poses[pose])
        for row in range(len(spheres)):
            x, y, z = spheres[row, 0], spheres[row, 1], spheres[row, 2]
            frame, result[pose, row, 3] = frames[int(spheres[row, 4])], spheres[row, 3]
            for k in range(3):
                result[pose, row, k] = frame[k, 0] * x + frame[k, 1] * y + frame[k, 2] * z
                result[pose, row, k] += frame[k, 3]
    return result


@kernel
def capsule_gaps(spheres: Array, capsules: Array) -> Array:
    """The least gap [L, M] of each pose's `placed` spheres to capsules [T, M, 7]. T repeats."""
    gaps = np.empty((len(spheres), capsules.shape[1]))
    for pose in range(len(spheres)):
        for index in range(capsules.shape[1]):
            c = capsules[pose % len(capsules), index]
            ax, ay, az = c[3] - c[0], c[4] - c[1], c[5] - c[2]
            scale, least = 1 / max(ax * ax + ay * ay + az * az, 1e-12), np.inf
            for row in range(spheres.shape[1]):
                s = spheres[pose, row]
                x, y, z = s[0] - c[0], s[1] - c[1], s[2] - c[2]
                along = min(max((x * ax + y * ay + z * az) * scale, 0.0), 1.0)
                x, y, z = x - along * ax, y - along * ay, z - along * az
                least = min(least, np.sqrt(x * x + y * y + z * z) - s[3])
            gaps[pose, index] = least - c[6]
    return gaps
