"""Clearances of the arm's spheres, for 64 configurations at a time.

Each loop over lanes is vectorised. A bounding sphere is opened only if, in some lane, it is
nearer than the least gap found so far. Most are dismissed from lane 0 alone, by being farther
than the sphere's spread across the block.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry.fastmath import HUGE, ONE, ZERO, Lane, sin_cos
from foresight_isaac.geometry.jit import (
    LANES,
    culling_kernel,
    inner_kernel,
    kernel,
    lane_function,
    vector_kernel,
)
from foresight_isaac.geometry.panda import DH, HAND_ANGLE, joint_range
from foresight_isaac.geometry.spheres import SELF, Body

_DH = DH.astype(f32)
FRAME = 12 * LANES
"""Length of one link's flat [3, 4, 64] poses."""
Packed = tuple[Lane, ...]


def pack_solids(solids: Sequence[Solid]) -> Array:
    """Rows [M, 17]: the world-to-solid transform [3, 4], half sizes, rounding, is-cylinder."""
    rows = np.zeros((len(solids), 17), f32)
    for row, solid in zip(rows, solids, strict=True):
        inverse, half = solid.rotation.T, np.array(solid.size) / 2
        row[:12] = np.column_stack([inverse, -inverse @ solid.position]).ravel()
        row[12:16] = [0, 0, 0, half[0]] if solid.shape == "sphere" else [*half, 0]
        row[16] = solid.shape == "cylinder"
    return rows


@kernel
def pack_capsules(capsules: Array) -> Array:
    """Rows [H, M, 17] as from `pack_solids`, for two ends and a radius [H, M, 7].

    A capsule is a rounded box of no width.
    """
    rows, mirror = np.zeros((*capsules.shape[:2], 17), f32), np.empty(3)
    for step, index in np.ndindex(capsules.shape[:2]):
        ends, row = capsules[step, index], rows[step, index]
        x, y, z = ends[3] - ends[0] + 1e-9, ends[4] - ends[1] + 1e-9, ends[5] - ends[2] + 1e-9
        length = math.sqrt(x * x + y * y + z * z)
        # A reflection that takes the capsule's axis to ±z.
        mirror[0], mirror[1], mirror[2] = x / length, y / length, z / length + math.copysign(1, z)
        for i, j in np.ndindex(3, 3):
            row[4 * i + j] = (i == j) - mirror[i] * mirror[j] / abs(mirror[2])
            row[4 * i + 3] -= row[4 * i + j] * (ends[j] + ends[3 + j]) / 2
        row[14], row[15] = length / 2, ends[6]
    return rows


class CollisionModel(NamedTuple):
    """The arm's spheres, the scene from `pack_solids`, and the joint range [2, 7]."""

    body: Body
    solids: Array
    limits: Array = joint_range()

    def clearances(self, joints: Array, cutoff: float) -> Array:
        """Gaps [N, 3] (`SCENE`, `SELF`, `PAYLOAD`) for joints [N, 7], at most `cutoff` metres."""
        return _clearances(np.ascontiguousarray(joints, f32), self.body, self.solids, f32(cutoff))


class Workspace(NamedTuple):
    """One block's input `joints` [7, 64], its output `gaps` [3, 64], and scratch space."""

    joints: Array
    gaps: Array
    frames: Array
    centres: Array
    spreads: Array
    scratch: Array


@vector_kernel
def make_workspace(body: Body) -> Workspace:
    """Buffers for `measure_block`."""
    frames = np.zeros(9 * FRAME, f32)
    for lane in range(LANES):
        frames[lane] = frames[5 * LANES + lane] = frames[10 * LANES + lane] = 1
    return Workspace(
        np.zeros((7, LANES), f32),
        np.zeros((3, LANES), f32),
        frames,
        np.empty((len(body.spheres), 3 * LANES), f32),
        np.zeros(len(body.spheres), f32),
        np.zeros(2 * LANES, f32),
    )


@vector_kernel
def _clearances(joints: Array, body: Body, solids: Array, cutoff: Lane) -> Array:
    gaps, work = np.empty((len(joints), 3)), make_workspace(body)
    for first in range(0, len(joints), LANES):
        for lane in range(LANES):
            for joint in range(7):
                work.joints[joint, lane] = joints[min(first + lane, len(joints) - 1), joint]
        measure_block(work, body, solids, cutoff)
        for lane in range(min(LANES, len(joints) - first)):
            for channel in range(3):
                gaps[first + lane, channel] = work.gaps[channel, lane]
    return gaps


@inner_kernel
def measure_block(work: Workspace, body: Body, solids: Array, cutoff: Lane) -> None:
    """Fill `work.gaps` from `work.joints`. Gaps below `cutoff` are exact."""
    joints, gaps, frames, centres, spreads, scratch = work
    spheres, ends, trees, pairs = body
    place_links(joints, frames, scratch)
    for node in range(len(spreads)):
        spreads[node] = -ONE
    for channel in range(3):
        for lane in range(LANES):
            gaps[channel, lane] = cutoff

    for tree in range(1, len(trees)):  # The base is bolted to the table.
        _measure_part(work, body, tree, solids, cutoff, gaps[trees[tree, 2]])

    least = gaps[SELF]
    for pair in range(len(pairs)):
        link_a, root_a = trees[pairs[pair, 0], 0], trees[pairs[pair, 0], 1]
        link_b, root_b = trees[pairs[pair, 1], 0], trees[pairs[pair, 1], 1]
        a = root_a
        while a < ends[root_a]:
            # A bounding sphere of the first tree meets only the root of the second.
            b, leaf_a, near = root_b, ends[a] == a + 1, False
            while b < (ends[root_b] if leaf_a else root_b + 1):
                reach = (
                    cutoff + _placed(work, spheres, link_a, a) + _placed(work, spheres, link_b, b)
                )
                radii = spheres[a, 3] + spheres[b, 3]
                near = _squared(centres[a], 0, centres[b], 0) < (reach + radii) * (reach + radii)
                if near and leaf_a and ends[b] == b + 1:
                    lower_to_sphere(least, centres[a], centres[b], radii)
                elif near:
                    near = _any_near_sphere(least, centres[a], centres[b], radii)
                b = b + 1 if near else ends[b]
            a = a + 1 if near else ends[a]


@inner_kernel
def _measure_part(
    work: Workspace, body: Body, tree: int, solids: Array, cutoff: Lane, least: Array
) -> None:
    """Lower `least` [64] to one part's gap to the solids."""
    spheres, ends, link, root = body.spheres, body.ends, body.trees[tree, 0], body.trees[tree, 1]
    for m in range(len(solids)):
        node, solid = root, unpack(solids[m])
        while node < ends[root]:
            reach = cutoff + _placed(work, spheres, link, node)
            centre, radius = work.centres[node], spheres[node, 3]
            near = solid_distance(_point(centre, 0), solid, solid[16] > ZERO) - radius < reach
            if near and ends[node] == node + 1:
                lower_to_solid(least, centre, radius, solid)
            elif near:
                near = _any_near_solid(least, centre, radius, solid)
            node = node + 1 if near else ends[node]


@lane_function
def _placed(work: Workspace, spheres: Array, link: int, node: int) -> Lane:
    """A sphere's spread across the block. It is placed the first time that it is needed."""
    if work.spreads[node] < ZERO:
        place_sphere(work.frames[link * FRAME :], spheres[node], work.centres[node])
        work.spreads[node] = _spread(work.centres[node])
    return work.spreads[node]


@inner_kernel
def place_links(joints: Array, frames: Array, trig: Array) -> None:
    """`panda.link_frames` for every lane. Frames are flat, so the offsets are constants."""
    for link in range(8):
        if link < 7:
            for lane in range(LANES):
                trig[lane], trig[LANES + lane] = sin_cos(joints[link, lane])
        else:
            for lane in range(LANES):
                trig[lane], trig[LANES + lane] = math.sin(HAND_ANGLE), math.cos(HAND_ANGLE)
        twist_cos, twist_sin, along, up = _DH[link, 0], _DH[link, 1], _DH[link, 2], _DH[link, 3]
        for row in range(3):
            # The parent's row, and one frame further on the child's.
            cells = frames[link * FRAME + row * 4 * LANES :]
            for lane in range(LANES):
                sin, cos = trig[lane], trig[LANES + lane]
                x, y, z = cells[lane], cells[LANES + lane], cells[2 * LANES + lane]
                y, z = twist_cos * y + twist_sin * z, twist_cos * z - twist_sin * y
                cells[FRAME + lane] = cos * x + sin * y
                cells[FRAME + LANES + lane] = cos * y - sin * x
                cells[FRAME + 2 * LANES + lane] = z
                cells[FRAME + 3 * LANES + lane] = cells[3 * LANES + lane] + along * x + up * z


@inner_kernel
def place_sphere(frame: Array, sphere: Array, centre: Array) -> None:
    """Fill the flat `centre` [3, 64], for a sphere on the link whose poses begin `frame`."""
    x, y, z = sphere[0], sphere[1], sphere[2]
    for axis in range(3):
        row, out = frame[4 * axis * LANES :], centre[axis * LANES :]
        for lane in range(LANES):
            moved = row[3 * LANES + lane] + row[lane] * x
            out[lane] = moved + row[LANES + lane] * y + row[2 * LANES + lane] * z


@culling_kernel
def _spread(centre: Array) -> Lane:
    """Bounds the lanes' distances from lane 0 by their 8-norm: a maximum would not vectorise."""
    total = ZERO
    for lane in range(LANES):
        squared = _squared(centre, lane, centre, 0) + f32(1e-6)
        total += squared * squared * squared * squared
    return np.sqrt(np.sqrt(np.sqrt(total)))


@lane_function
def _squared(a: Array, lane_a: int, b: Array, lane_b: int) -> Lane:
    x, y = a[lane_a] - b[lane_b], a[LANES + lane_a] - b[LANES + lane_b]
    z = a[2 * LANES + lane_a] - b[2 * LANES + lane_b]
    return x * x + y * y + z * z


@lane_function
def unpack(s: Array) -> Packed:
    """A packed solid as values, which stay in registers through a loop over lanes."""
    transform = s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8], s[9], s[10], s[11]
    return (*transform, s[12], s[13], s[14], s[15], s[16])


@lane_function
def _point(centre: Array, lane: int) -> Packed:
    return centre[lane], centre[LANES + lane], centre[2 * LANES + lane]


@lane_function
def _excess(point: Packed, s: Packed, cylinder: bool) -> tuple[Lane, Lane]:
    """The squared distance outside a solid's core, and the signed distance inside it."""
    px, py, pz = point
    x = abs(s[3] + s[0] * px + s[1] * py + s[2] * pz)
    y = abs(s[7] + s[4] * px + s[5] * py + s[6] * pz)
    z = abs(s[11] + s[8] * px + s[9] * py + s[10] * pz) - s[14]
    if cylinder:
        x, y = np.sqrt(x * x + y * y), ZERO
    x, y = x - s[12], y - s[13]
    inside = min(max(x, max(y, z)), ZERO)
    x, y, z = max(x, ZERO), max(y, ZERO), max(z, ZERO)
    return x * x + y * y + z * z, inside


@lane_function
def solid_distance(point: Packed, solid: Packed, cylinder: bool) -> Lane:
    """Signed, from x, y, z to a solid from `unpack`."""
    outside, inside = _excess(point, solid, cylinder)
    return np.sqrt(outside) + inside - solid[15]


@lane_function
def _within(squared: Lane, reach: Lane) -> Lane:
    """Positive if a distance is below `reach`, or both are zero or less."""
    return max(reach * reach + f32(1e-7) - squared, ZERO)


@lane_function
def _lower(least: Array, lane: int, gap: Lane) -> None:
    # Without the outer `min` this would become a masked store, which is slow on AMD processors.
    least[lane] = min(min(least[lane], gap), HUGE)


# These have one loop for cylinders and one for the rest, because a branch inside a loop is slow.
@culling_kernel
def _any_near_solid(least: Array, centre: Array, radius: Lane, solid: Packed) -> bool:
    total, radius = ZERO, radius + solid[15]
    if solid[16] > ZERO:
        for lane in range(LANES):
            total += _within(_excess(_point(centre, lane), solid, True)[0], least[lane] + radius)
    else:
        for lane in range(LANES):
            total += _within(_excess(_point(centre, lane), solid, False)[0], least[lane] + radius)
    return bool(total > ZERO)


@inner_kernel
def lower_to_solid(least: Array, centre: Array, radius: Lane, solid: Packed) -> None:
    """Lower `least` [64] to a placed sphere's gap to a solid."""
    if solid[16] > ZERO:
        for lane in range(LANES):
            _lower(least, lane, solid_distance(_point(centre, lane), solid, True) - radius)
    else:
        for lane in range(LANES):
            _lower(least, lane, solid_distance(_point(centre, lane), solid, False) - radius)


@culling_kernel
def _any_near_sphere(least: Array, a: Array, b: Array, radii: Lane) -> bool:
    total = ZERO
    for lane in range(LANES):
        total += _within(_squared(a, lane, b, lane), least[lane] + radii)
    return bool(total > ZERO)


@inner_kernel
def lower_to_sphere(least: Array, a: Array, b: Array, radii: Lane) -> None:
    """Lower `least` [64] to the gap between two placed spheres."""
    for lane in range(LANES):
        _lower(least, lane, np.sqrt(_squared(a, lane, b, lane)) - radii)
