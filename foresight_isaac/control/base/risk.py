"""The chance that each rollout meets someone during one step (paper, Eq. 53).

Most modes are far from most rollouts. So the rollouts are sorted into compact blocks, and each
block meets only the modes that come near it.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.fastmath import (
    HALF,
    HUGE,
    ONE,
    TINY,
    ZERO,
    Lane,
    length,
    nearest_on_step,
    normal_cdf,
)
from foresight_isaac.geometry.jit import LANES, culling_kernel, inner_kernel, vector_kernel

_FAINT = f32(1e-3)
"""A mode ends where its weighted density falls to this share of a certain one's peak. What lies
beyond is a chance of about a ten-thousandth, and counts as none."""
_AX, _AY, _BX, _BY, _XX, _XY, _YY, _EXTENT, _CUT, _WEIGHT, _GAP = range(11)


def _hilbert_curve(order: int) -> Array:
    """Each cell's place [2^order, 2^order] along a curve that keeps neighbours together."""
    curve = np.zeros((1, 1), np.int32)
    for _ in range(order):
        size, turned = curve.size, curve.T
        last = 4 * size - 1 - turned[:, ::-1]
        curve = np.block([[turned, last], [curve + size, curve + 2 * size]])
    return curve


_CURVE = _hilbert_curve(4)
_LAST = len(_CURVE) - 1


class Crowd(NamedTuple):
    """M modes at one step, and scratch space for N rollouts.

    Attributes:
        modes: [11, M] a row for each of the names above.
        cells: [N] of the grid, that each rollout is in.
        starts: [256] of each cell's rollouts in `order`.
        order: [N] the rollouts, block by block.
        block: [7·64] one block's starts, ends, risks, and nearest offsets from a mode.
    """

    modes: Array
    cells: Array
    starts: Array
    order: Array
    block: Array


@vector_kernel
def make_crowd(weights: Array, rollouts: int) -> Crowd:
    """For modes with these probabilities [M]."""
    modes = np.empty((_GAP + 1, len(weights)), f32)
    for m in range(len(weights)):
        modes[_WEIGHT, m] = weights[m]
        modes[_CUT, m] = np.sqrt(f32(2) * np.log(max(weights[m] / _FAINT, ONE)))
    cells, order = np.empty(rollouts, np.uint32), np.empty(rollouts, np.uint32)
    return Crowd(modes, cells, np.empty(_CURVE.size, np.uint32), order, np.empty(7 * LANES, f32))


@inner_kernel
def set_step(crowd: Crowd, starts: Array, ends: Array, covariances: Array) -> None:
    """The modes' means [M, 2] at both ends of the step, and their covariances [M, 2, 2]."""
    modes = crowd.modes
    for m in range(len(starts)):
        xx, xy, yy = covariances[m, 0, 0], f32(2) * covariances[m, 0, 1], covariances[m, 1, 1]
        modes[_AX, m], modes[_AY, m] = starts[m, 0], starts[m, 1]
        modes[_BX, m], modes[_BY, m] = ends[m, 0], ends[m, 1]
        modes[_XX, m], modes[_XY, m], modes[_YY, m] = xx, xy, yy
        modes[_EXTENT, m] = modes[_CUT, m] * np.sqrt(HALF * (xx + yy + length(xx - yy, xy)))


@inner_kernel
def union_risk(crowd: Crowd, last: Array, here: Array, reach: Lane, risk: Array) -> None:
    """Fill `risk` [N], at the closest approach between the positions `last` and `here` [2, N]."""
    _sort(crowd, last, here)
    modes, block = crowd.modes, crowd.block
    for first in range(0, len(risk), LANES):
        rows = crowd.order[first:]
        for lane in range(LANES):
            n = rows[lane]
            block[lane], block[LANES + lane] = last[0, n], last[1, n]
            block[2 * LANES + lane], block[3 * LANES + lane] = here[0, n], here[1, n]
            block[4 * LANES + lane] = ZERO
        _gaps(modes, block)
        for m in range(modes.shape[1]):
            if modes[_GAP, m] < reach + f32(1e-3):
                _add_mode(modes[:, m], reach, block)
        for lane in range(LANES):
            risk[rows[lane]] = block[4 * LANES + lane]


@inner_kernel
def _sort(crowd: Crowd, last: Array, here: Array) -> None:
    """Fill `crowd.order`, by where on the curve the middle of each step lies."""
    cells, starts, order = crowd.cells, crowd.starts, crowd.order
    x0, y0, x1, y1 = last[0], last[1], here[0], here[1]
    (left, right), (bottom, top) = _range_of_sums(x0, x1), _range_of_sums(y0, y1)
    scale = f32(_LAST + 0.99) / max(right - left, top - bottom, TINY)
    for n in range(len(cells)):
        column = np.int32((x0[n] + x1[n] - left) * scale) & _LAST
        cells[n] = _CURVE[np.int32((y0[n] + y1[n] - bottom) * scale) & _LAST, column]
    for cell in range(len(starts)):
        starts[cell] = 0
    for n in range(len(cells)):
        starts[cells[n]] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for n in range(len(cells)):
        starts[cells[n]] -= 1
        order[starts[cells[n]]] = n


@culling_kernel
def _range_of_sums(first: Array, second: Array) -> tuple[Lane, Lane]:
    lowest, highest = HUGE, -HUGE
    for n in range(len(first)):
        lowest, highest = min(lowest, first[n] + second[n]), max(highest, first[n] + second[n])
    return lowest, highest


@culling_kernel
def _gaps(modes: Array, block: Array) -> None:
    """Fill in how far each mode stays from every rollout of the block, at least."""
    x0 = y0 = x1 = y1 = squared = ZERO
    for lane in range(LANES):
        x0, y0 = x0 + block[lane] / f32(LANES), y0 + block[LANES + lane] / f32(LANES)
        x1 += block[2 * LANES + lane] / f32(LANES)
        y1 += block[3 * LANES + lane] / f32(LANES)
    for lane in range(LANES):
        ax, ay = block[lane] - x0, block[LANES + lane] - y0
        bx, by = block[2 * LANES + lane] - x1, block[3 * LANES + lane] - y1
        squared = max(squared, ax * ax + ay * ay, bx * bx + by * by)
    radius, gaps, extents = np.sqrt(squared), modes[_GAP], modes[_EXTENT]
    start_x, start_y, end_x, end_y = modes[_AX], modes[_AY], modes[_BX], modes[_BY]
    for m in range(len(gaps)):
        x, y = start_x[m] - x0, start_y[m] - y0
        x, y = nearest_on_step(x, y, end_x[m] - x1 - x, end_y[m] - y1 - y)
        gaps[m] = length(x, y) - radius - extents[m]


@inner_kernel
def _add_mode(mode: Array, reach: Lane, block: Array) -> None:
    """In three loops, since the processor overlaps short chains of divisions better."""
    ax, ay, bx, by = mode[_AX], mode[_AY], mode[_BX], mode[_BY]
    xx, xy, yy, cut, weight = mode[_XX], mode[_XY], mode[_YY], mode[_CUT], mode[_WEIGHT]
    for lane in range(LANES):
        x, y = ax - block[lane], ay - block[LANES + lane]
        dx, dy = bx - block[2 * LANES + lane] - x, by - block[3 * LANES + lane] - y
        block[5 * LANES + lane], block[6 * LANES + lane] = nearest_on_step(x, y, dx, dy)
    for lane in range(LANES):
        x = block[5 * LANES + lane] + f32(1e-6)  # Dead centre has no direction.
        y = block[6 * LANES + lane]
        # The variance along the offset is `form / squared`.
        squared, form = x * x + y * y, xx * x * x + xy * x * y + yy * y * y + f32(1e-20)
        block[5 * LANES + lane] = (reach * np.sqrt(squared) - squared) / np.sqrt(form)
    for lane in range(LANES):
        # The far tail counts as zero here too, so that skipping it changes no result.
        depth = block[5 * LANES + lane]
        block[4 * LANES + lane] += normal_cdf(depth) * (weight if depth > -cut else ZERO)
