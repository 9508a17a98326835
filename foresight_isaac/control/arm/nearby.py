"""Which spheres can matter to any of many rollouts at one step.

Rollouts stay close to the first. So the sphere trees are searched once, in that rollout's pose and
with every sphere widened by how far it strays in the others, and only the few spheres that are
left are measured in all of them. Gaps below the cutoff are still exact.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.collision import (
    FRAME,
    Packed,
    Workspace,
    lower_to_solid,
    lower_to_sphere,
    place_sphere,
    solid_distance,
    unpack,
)
from foresight_isaac.geometry.fastmath import HALF, ZERO, Lane
from foresight_isaac.geometry.jit import LANES, inner_kernel, lane_function, vector_kernel
from foresight_isaac.geometry.spheres import SELF, Body

_CAPACITY = 256


class Nearby(NamedTuple):
    """Scratch space for one step.

    Attributes:
        strays: [G, 2·64] for each part and lane, the largest squared shift, then turn.
        spreads: [G, 2] the same over all lanes, in metres and radians.
        swings: [7] each joint's largest difference from the first rollout.
        entries: [C, 4] a sphere's tree and row, then a solid and -1, or another row and its tree.
        lowest: [C] a lower bound on each entry's gap.
        highest: [3] an upper bound on each clearance, in every rollout.
    """

    strays: Array
    spreads: Array
    swings: Array
    entries: Array
    lowest: Array
    highest: Array


@vector_kernel
def make_nearby(body: Body) -> Nearby:
    """Buffers for the functions below."""
    parts = len(body.trees)
    return Nearby(
        np.zeros((parts, 2 * LANES), f32),
        np.zeros((parts, 2), f32),
        np.zeros(7, f32),
        np.zeros((_CAPACITY, 4), np.int64),
        np.zeros(_CAPACITY, f32),
        np.zeros(3, f32),
    )


@inner_kernel
def note_strays(near: Nearby, body: Body, first: Array, frames: Array, sums: Array) -> None:
    """Take in one block's `frames`, against lane 0 of `first`. `sums` [128] is scratch space."""
    for tree in range(1, len(body.trees)):
        link, middle = body.trees[tree, 0], body.spheres[body.trees[tree, 1]]
        x, y, z = middle[0], middle[1], middle[2]
        for lane in range(2 * LANES):
            sums[lane] = ZERO
        for row in range(3):
            at = link * FRAME + row * 4 * LANES
            cells, centre = frames[at:], first[at:]
            a, b, c, d = centre[0], centre[LANES], centre[2 * LANES], centre[3 * LANES]
            for lane in range(LANES):
                da, db, dc = cells[lane] - a, cells[LANES + lane] - b, cells[2 * LANES + lane] - c
                shift = cells[3 * LANES + lane] - d + da * x + db * y + dc * z
                sums[lane] += shift * shift
                sums[LANES + lane] += da * da + db * db + dc * dc
        strays = near.strays[tree]
        for lane in range(2 * LANES):
            strays[lane] += max(sums[lane] - strays[lane], ZERO)


@inner_kernel
def find_nearby(near: Nearby, body: Body, first: Array, solids: Array, cutoff: Lane) -> int:
    """Fill `near.entries` and return how many there are, or -1 if there are too many."""
    for tree in range(len(body.trees)):
        shift = turn = ZERO
        for lane in range(LANES):
            shift = max(shift, near.strays[tree, lane])
            turn = max(turn, near.strays[tree, LANES + lane])
            near.strays[tree, lane] = near.strays[tree, LANES + lane] = ZERO
        # Two rotations differ, in the spectral norm, by their Frobenius distance over √2.
        near.spreads[tree, 0], near.spreads[tree, 1] = np.sqrt(shift), np.sqrt(HALF * turn)
    for channel in range(3):
        near.highest[channel] = cutoff
    count = _against_solids(near, body, first, solids)
    for pair in range(len(body.pairs)):
        count = _against_itself(near, body, first, body.pairs[pair, 0], body.pairs[pair, 1], count)
    return count if count < _CAPACITY else -1


@inner_kernel
def _against_solids(near: Nearby, body: Body, first: Array, solids: Array) -> int:
    spheres, ends, trees, count = body.spheres, body.ends, body.trees, 0
    for tree in range(1, len(trees)):  # The base is bolted to the table.
        frame, root, channel = pose(first, trees[tree, 0]), trees[tree, 1], trees[tree, 2]
        for index in range(len(solids)):
            node, solid = root, unpack(solids[index])
            while node < ends[root]:
                centre = moved(frame, spheres[node])
                gap = solid_distance(centre, solid, solid[16] > ZERO) - spheres[node, 3]
                spread = spread_of(near, body, tree, spheres[node])
                close = gap - spread < near.highest[channel]
                if close and ends[node] == node + 1:
                    count = _add(near, count, (tree, node, index, -1), channel, gap, spread)
                node = node + 1 if close else ends[node]
    return count


@inner_kernel
def _against_itself(
    near: Nearby, body: Body, first: Array, tree_a: int, tree_b: int, count: int
) -> int:
    spheres, ends = body.spheres, body.ends
    link_a, root_a = body.trees[tree_a, 0], body.trees[tree_a, 1]
    link_b, root_b = body.trees[tree_b, 0], body.trees[tree_b, 1]
    frame_a, frame_b, a = pose(first, link_a), pose(first, link_b), root_a
    while a < ends[root_a]:
        # A bounding sphere of the first tree meets only the root of the second.
        b, leaf_a, close = root_b, ends[a] == a + 1, False
        (x, y, z), spread_a = moved(frame_a, spheres[a]), spread_of(near, body, tree_a, spheres[a])
        while b < (ends[root_b] if leaf_a else root_b + 1):
            centre = moved(frame_b, spheres[b])
            gap = _length(centre[0] - x, centre[1] - y, centre[2] - z)
            gap -= spheres[a, 3] + spheres[b, 3]
            spread = spread_a + spread_of(near, body, tree_b, spheres[b])
            if gap - spread < near.highest[SELF]:
                spread = min(spread, _swept(near, first, link_a, link_b, centre))
            close = gap - spread < near.highest[SELF]
            if close and leaf_a and ends[b] == b + 1:
                count = _add(near, count, (tree_a, a, b, tree_b), SELF, gap, spread)
            b = b + 1 if close else ends[b]
        a = a + 1 if close and not leaf_a else ends[a]
    return count


@lane_function
def _swept(near: Nearby, first: Array, link_a: int, link_b: int, point: Packed) -> Lane:
    """How far the joints between two links can move a point of the second, seen from the first."""
    total = ZERO
    for joint in range(link_a, min(link_b, 7)):
        p = pose(first, joint + 1)
        x, y, z = point[0] - p[3], point[1] - p[7], point[2] - p[11]
        along = x * p[2] + y * p[6] + z * p[10]
        total += near.swings[joint] * np.sqrt(max(x * x + y * y + z * z - along * along, ZERO))
    return total


@lane_function
def _add(
    near: Nearby, count: int, entry: tuple[int, ...], channel: int, gap: Lane, spread: Lane
) -> int:
    near.highest[channel] = min(near.highest[channel], gap + spread + f32(1e-5))
    if count >= _CAPACITY:
        return count
    for column in range(4):
        near.entries[count, column] = entry[column]
    near.lowest[count] = gap - spread
    return count + 1


@inner_kernel
def measure_nearby(
    near: Nearby, count: int, body: Body, frames: Array, solids: Array, work: Workspace
) -> None:
    """Lower `work.gaps` for the block whose links are at `frames`."""
    spheres, trees, a, b = body.spheres, body.trees, work.centres[0], work.centres[1]
    placed = -1
    for row in range(count):
        tree, node = near.entries[row, 0], near.entries[row, 1]
        other, other_tree = near.entries[row, 2], near.entries[row, 3]
        channel = trees[tree, 2] if other_tree < 0 else SELF
        if near.lowest[row] >= near.highest[channel]:
            continue
        if node != placed:
            place_sphere(frames[trees[tree, 0] * FRAME :], spheres[node], a)
            placed = node
        if other_tree < 0:
            lower_to_solid(work.gaps[channel], a, spheres[node, 3], unpack(solids[other]))
        else:
            place_sphere(frames[trees[other_tree, 0] * FRAME :], spheres[other], b)
            lower_to_sphere(work.gaps[SELF], a, b, spheres[node, 3] + spheres[other, 3])


@lane_function
def pose(frames: Array, link: int) -> Packed:
    """Lane 0's [3, 4] pose of a link, as values."""
    f = frames[link * FRAME :: LANES]
    return f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[8], f[9], f[10], f[11]


@lane_function
def moved(p: Packed, sphere: Array) -> Packed:
    """A sphere's centre, when its link has the pose `p`."""
    x, y, z = sphere[0], sphere[1], sphere[2]
    return (
        p[3] + p[0] * x + p[1] * y + p[2] * z,
        p[7] + p[4] * x + p[5] * y + p[6] * z,
        p[11] + p[8] * x + p[9] * y + p[10] * z,
    )


@lane_function
def spread_of(near: Nearby, body: Body, tree: int, sphere: Array) -> Lane:
    """A bound on how far a sphere of this part is from where it is in the first rollout."""
    middle = body.spheres[body.trees[tree, 1]]
    lever = _length(sphere[0] - middle[0], sphere[1] - middle[1], sphere[2] - middle[2])
    return near.spreads[tree, 0] + near.spreads[tree, 1] * lever


@lane_function
def _length(x: Lane, y: Lane, z: Lane) -> Lane:
    return np.sqrt(x * x + y * y + z * z)
