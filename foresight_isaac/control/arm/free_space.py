"""Where the arm may go, and the kernels that check moves and grow search trees in it."""

from typing import NamedTuple

import numpy as np

from foresight_isaac.control.arm.cell import JOINT_MARGIN
from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.collision import (
    CollisionModel,
    Workspace,
    make_workspace,
    measure_block,
)
from foresight_isaac.geometry.jit import LANES, kernel
from foresight_isaac.geometry.spheres import SELF

TRANSIT_GAP, _END_GAP, _END_RADIUS = 0.006, 0.001, 0.3
"""Metres kept on top of the guard's margin: on the way, and within so many radians of an end."""
_CHECK_EVERY = 0.008
"""Radians between checks: at most about 8 mm at the fingertips."""
_STRIDE, _BACK_OFF = 0.5, 0.025


class FreeSpace(NamedTuple):
    """Where a path between `ends` [E, 7] may go.

    Attributes:
        floor: [3] least clearances.
        end_floors: [E, 3] the same within `radius` of each end, where there may be less room.
    """

    model: CollisionModel
    floor: Array
    ends: Array
    end_floors: Array
    radius: float

    @classmethod
    def between(cls, model: CollisionModel, ends: Array, margin: float) -> "FreeSpace":
        """With room for tracking error, beyond the guard's `margin`."""
        floor = np.full(3, margin + TRANSIT_GAP)
        gaps = model.clearances(ends, 2 * floor[0]) - 1e-5
        floor[SELF] = min(floor[SELF], gaps[:, SELF].min())
        return cls(model, floor, ends.copy(), gaps.clip(max=margin + _END_GAP), _END_RADIUS)

    def relaxed(self) -> "FreeSpace":
        """Asking no more room anywhere than at the ends."""
        return self._replace(radius=np.inf)

    def admits(self, path: Array) -> bool:
        """Whether the whole path [L, 7] is free, and inside the joint limits."""
        low, high = self.model.limits
        inside = (path[1:-1] >= low + JOINT_MARGIN) & (path[1:-1] <= high - JOINT_MARGIN)
        return bool(inside.all()) and _is_free(self, np.ascontiguousarray(path))


@kernel
def _is_free(space: FreeSpace, path: Array) -> bool:
    work, row = make_workspace(space.model.body), 1
    while row < len(path) and _free_share(space, work, path[row - 1], path[row]) == 1:
        row += 1
    return row >= len(path)


@kernel
def _free_share(space: FreeSpace, work: Workspace, origin: Array, end: Array) -> float:
    """How much of the straight move comes before its first collision: 1 if it has none."""
    count = LANES * (int(_distance(origin, end) / (_CHECK_EVERY * LANES)) + 1)
    cutoff = np.float32(max(space.floor[0], space.floor[1], space.floor[2]) + 1e-3)
    pose = np.empty(7)
    for first in range(0, count, LANES):
        for lane in range(LANES):
            _blend(origin, end, (first + lane + 1) / count, work.joints[:, lane])
        measure_block(work, space.model.body, space.model.solids, cutoff)
        for lane in range(LANES):
            for channel in range(3):
                floor = space.floor[channel]
                if work.gaps[channel, lane] >= floor:
                    continue
                _blend(origin, end, (first + lane + 1) / count, pose)
                for index in range(len(space.ends)):
                    if _distance(pose, space.ends[index]) < space.radius:
                        floor = min(floor, space.end_floors[index, channel])
                if work.gaps[channel, lane] < floor:
                    return (first + lane) / count
    return 1.0


@kernel
def connect_trees(space: FreeSpace, ends: Array, targets: Array) -> Array:
    """A path [L, 7] between `ends`, or an empty one. The smaller tree grows to each target."""
    nodes, parents = np.empty((2, len(targets) + 1, 7)), np.full((2, len(targets) + 1), -1)
    sizes, work = np.ones(2, np.int64), make_workspace(space.model.body)
    _copy(ends[0], nodes[0, 0])
    _copy(ends[1], nodes[1, 0])
    for target in targets:
        one = 0 if sizes[0] <= sizes[1] else 1
        before, other = sizes[one], 1 - one
        _grow(space, work, nodes, parents, sizes, one, target, _STRIDE)
        newest = nodes[one, sizes[one] - 1]
        if sizes[one] > before and _grow(space, work, nodes, parents, sizes, other, newest, 20.0):
            return _joined(nodes, parents, sizes)
    return np.empty((0, 7))


@kernel
def _grow(
    space: FreeSpace,
    work: Workspace,
    nodes: Array,
    parents: Array,
    sizes: Array,
    tree: int,
    target: Array,
    stride: float,
) -> bool:
    """Extend a tree towards `target`, as far as is free. Returns whether nothing was hit."""
    nearest, least = 0, np.inf
    for node in range(sizes[tree]):
        apart = _distance(nodes[tree, node], target)
        if apart < least:
            nearest, least = node, apart
    origin, end, length = nodes[tree, nearest], nodes[tree, sizes[tree]], min(least, stride)
    _blend(origin, target, length / max(least, 1e-9), end)
    share = _free_share(space, work, origin, end)
    if share < 1:
        _blend(origin, end, share - _BACK_OFF / max(length, 1e-9), end)
    if share == 1 or share * length > 2 * _BACK_OFF:
        parents[tree, sizes[tree]] = nearest
        sizes[tree] += 1
    return share == 1


@kernel
def _joined(nodes: Array, parents: Array, sizes: Array) -> Array:
    """From the first root to the second, through the newest node of each."""
    path, middle = np.empty((sizes[0] + sizes[1], 7)), sizes[0] - 1
    reach = np.zeros(2, np.int64)
    for tree in range(2):
        node = sizes[tree] - 1
        while node >= 0:
            _copy(nodes[tree, node], path[middle + (2 * tree - 1) * reach[tree]])
            node, reach[tree] = parents[tree, node], reach[tree] + 1
    return path[middle - reach[0] + 1 : middle + reach[1]]


@kernel
def _copy(pose: Array, out: Array) -> None:
    """Assigning to a slice would take seconds to compile."""
    _blend(pose, pose, 0.0, out)


@kernel
def _blend(a: Array, b: Array, share: float, out: Array) -> None:
    for joint in range(7):
        out[joint] = a[joint] + share * (b[joint] - a[joint])


@kernel
def _distance(a: Array, b: Array) -> float:
    squared = 0.0
    for joint in range(7):
        squared += (a[joint] - b[joint]) ** 2
    return np.sqrt(squared)
