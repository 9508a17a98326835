"""Spheres that cover the Panda, whatever is mounted on it and whatever it carries."""

import functools
import itertools
import json
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.files import SCENES
from foresight_isaac.core.robots import MountCfg
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.panda import (
    FINGER_Z,
    FINGERS,
    HAND,
    LINKS,
    OPEN_WIDTH,
    cross,
    link_frames,
    twists,
)

SCENE, SELF, PAYLOAD = range(3)
"""The three clearances: arm to scene, arm to itself, and carried object to scene."""

# For each link, the earlier links that the joint limits let it reach.
_CAN_HIT = {5: range(3), 6: range(3), 7: range(3), HAND: range(6)}


class Body(NamedTuple):
    """A tree of bounding spheres for each rigid part, as the kernels take them.

    Attributes:
        spheres: [S, 4] float32 centre in the link's frame, and radius. Parents come first.
        ends: [S] the row after each sphere's descendants, so the very next row for a leaf.
        trees: [G, 3] link, root row, and the clearance that the part counts towards.
        pairs: [P, 2] trees that can hit each other.
    """

    spheres: Array
    ends: Array
    trees: Array
    pairs: Array

    def leaves(self, tree: int) -> Array:
        """The spheres [L, 4] that cover one part."""
        rows = np.arange(self.trees[tree, 1], self.ends[self.trees[tree, 1]])
        return self.spheres[rows[self.ends[rows] == rows + 1]]


@functools.cache
def fitted_spheres() -> dict[str, Array]:
    """[S, 4] for each link and finger, in its own frame."""
    table = json.loads((SCENES / "panda" / "spheres.json").read_text(encoding="utf-8"))
    return {name: np.array(spheres) for name, spheres in table.items()}


@functools.lru_cache(maxsize=64)
def panda_body(
    mounts: tuple[MountCfg, ...],
    width: float = OPEN_WIDTH,
    payload: tuple[float, ...] | None = None,
) -> Body:
    """The arm with its fingers `width` apart. `payload` is x, y, z, radius in the hand frame."""
    on_hand = [_link_tree(LINKS[HAND]), *map(_mount_tree, mounts)]
    for name, side in zip(FINGERS, (1, -1), strict=True):
        on_hand.append(_link_tree(name) + np.array([0, side * width / 2, FINGER_Z, 0, 0]))
    parts = [(link, _link_tree(name), SCENE) for link, name in enumerate(LINKS[:HAND])]
    parts.append((HAND, _join(on_hand), SCENE))
    if payload is not None:
        parts.append((HAND, _tree(np.array([payload])), PAYLOAD))
    links, trees, channels = zip(*parts, strict=True)
    nodes, roots = np.vstack(trees), np.cumsum([0, *map(len, trees[:-1])])
    pairs = [(other, tree) for tree, link in enumerate(links) for other in _CAN_HIT.get(link, ())]
    return Body(
        nodes[:, :4].astype(np.float32),
        np.arange(len(nodes)) + nodes[:, 4].astype(np.int64),
        np.column_stack([links, roots, channels]),
        np.array(pairs),
    )


def _tree(spheres: Array) -> Array:
    """Rows [K, 5] of a sphere and the size of its subtree, split along the longest axis."""
    if len(spheres) == 1:
        return np.array([[*spheres[0], 1]])
    order = np.argsort(spheres[:, np.ptp(spheres[:, :3], axis=0).argmax()])
    branches = np.array_split(spheres[order], len(spheres) if len(spheres) <= 4 else 2)
    return _join([_tree(branch) for branch in branches])


def _join(trees: list[Array]) -> Array:
    nodes = np.vstack(trees)
    centres, radii = np.hsplit(nodes[nodes[:, 4] == 1, :4], [3])
    middle = ((centres - radii).min(0) + (centres + radii).max(0)) / 2
    radius = (lengths(centres - middle) + radii[:, 0]).max()
    return np.vstack([[*middle, radius, len(nodes) + 1], nodes])


@functools.cache
def _link_tree(name: str) -> Array:
    return _tree(fitted_spheres()[name])


@functools.cache
def _mount_tree(mount: MountCfg) -> Array:
    """A sphere round each cell of a grid of near-cubes."""
    size = np.array(mount.size)
    cells = np.ceil(size / max(size.min(), size.max() / 6) - 0.25).clip(min=1).astype(int)
    grid = np.array(list(itertools.product(*map(range, cells))))
    centres = mount.position + ((grid + 0.5) / cells - 0.5) * size
    return _tree(np.column_stack([centres, np.full(len(grid), np.linalg.norm(size / cells) / 2)]))


@kernel
def top_speeds(joints: Array, velocities: Array, body: Body) -> Array:
    """A bound [N] on the speed of every point of the arm, for joints and their speeds [N, 7]."""
    speeds, centre = np.zeros(len(joints)), np.empty(3)
    for n in range(len(joints)):
        frames = link_frames(joints[n])
        motion, total = twists(frames), np.zeros((9, 2, 3))
        for link in range(1, 9):
            for k in range(6):
                added = motion[link - 1, k // 3, k % 3] * velocities[n, link - 1] if link < 8 else 0
                total[link, k // 3, k % 3] = total[link - 1, k // 3, k % 3] + added
        for link, root, _ in body.trees:
            linear, angular = total[link, 0], total[link, 1]
            spin = np.sqrt(angular[0] ** 2 + angular[1] ** 2 + angular[2] ** 2)
            for node in range(root, body.ends[root]):
                if body.ends[node] > node + 1:
                    continue
                x, y, z, radius = body.spheres[node]
                for k in range(3):
                    row = frames[link, k]
                    centre[k] = row[0] * x + row[1] * y + row[2] * z + row[3]
                vx, vy, vz = cross(angular, centre)
                squared = (vx + linear[0]) ** 2 + (vy + linear[1]) ** 2 + (vz + linear[2]) ** 2
                speeds[n] = max(speeds[n], np.sqrt(squared) + spin * radius)
    return speeds
