"""Questions about where a mixture's mass lies, answered with fixed, evenly spread points."""

import math
from functools import cache

import numpy as np
from scipy.special import gammaincinv, ndtri

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import vector_kernel

_POINTS = 100


@cache
def unit_points(dim: int) -> Array:
    """Points [100, dim] that stand for a unit Gaussian, one at each percentile of its radius."""
    steps = np.arange(_POINTS) + 0.5
    radii = np.sqrt(2 * gammaincinv(dim / 2, steps / _POINTS))
    if dim == 2:
        angles = steps * math.pi * (3 - math.sqrt(5))
        directions = np.stack([np.cos(angles), np.sin(angles)], 1)
    else:
        directions = ndtri(np.random.default_rng(0).random((_POINTS, dim)))
    return directions * (radii / np.linalg.norm(directions, axis=1))[:, None]


def density_levels(weights: Array, means: Array, covariances: Array, truth: Array) -> Array:
    """For each true step [B, T], the mass of the smallest highest-density region that holds it.

    The mixture has weights [B, K], means [B, K, T, d] and covariances [B, K, T, d, d]. If it is
    calibrated, the levels are uniform.
    """
    roots = np.linalg.cholesky(covariances)
    heights = np.log(weights + 1e-300)[..., None] - np.log(np.einsum("...ii->...i", roots)).sum(-1)
    points = np.ascontiguousarray(unit_points(means.shape[-1]).T)
    return _levels(weights, means - truth[:, None], roots, heights, points)


@vector_kernel
def _levels(weights: Array, means: Array, roots: Array, heights: Array, unit: Array) -> Array:
    """The truth is at the origin. It goes in the last column, after each mode's points."""
    batch, modes, steps, dim = means.shape
    each = unit.shape[1]
    count = modes * each + 1
    levels, points, white = np.zeros((batch, steps)), np.empty((dim, count)), np.empty((dim, count))
    density, exponent = np.empty(count), np.empty(count)
    for b, t in np.ndindex(batch, steps):
        points[:], density[:] = 0, 0
        for k, i in np.ndindex(modes, dim):
            block = points[i, k * each : (k + 1) * each]
            block += means[b, k, t, i]
            for j in range(i + 1):
                for p in range(each):
                    block[p] += roots[b, k, t, i, j] * unit[j, p]
        for k in range(modes):
            exponent[:] = heights[b, k, t]
            for i in range(dim):
                for p in range(count):
                    white[i, p] = points[i, p] - means[b, k, t, i]
                for j in range(i):
                    for p in range(count):
                        white[i, p] -= roots[b, k, t, i, j] * white[j, p]
                scale = 1 / roots[b, k, t, i, i]
                for p in range(count):
                    white[i, p] *= scale
                    exponent[p] -= white[i, p] * white[i, p] / 2
            for p in range(count):
                density[p] += math.exp(exponent[p]) if exponent[p] > -30 else 0.0
        for p in range(count - 1):
            levels[b, t] += weights[b, p // each] / each * (density[p] > density[-1])
    return levels


def representatives(weights: Array, means: Array, reach: Array, count: int) -> Array:
    """Trajectories [B, count, T, d] such that, on average, one ends nearest to the truth.

    They are the k-medians of the mixture's end points, each with the mean way of getting there.
    `reach` [B, K, T, d, d] moves a mode's steps for a unit Gaussian deviation of its end.
    """
    batch, modes, steps, dim = means.shape
    unit = unit_points(dim)
    ends = means[:, :, -1, None] + unit @ reach[:, :, -1].swapaxes(-1, -2)
    ends = np.ascontiguousarray(ends.reshape(batch, -1, dim).swapaxes(1, 2), np.float32)
    shares = _medians(ends, np.repeat(weights, len(unit), 1), count)
    # A trajectory is linear in its point, so a cluster needs only its moments in each mode.
    moments = shares.reshape(batch, count, modes, -1) @ np.column_stack([np.ones(len(unit)), unit])
    parts = np.concatenate([means[:, :, None], np.moveaxis(reach, -1, 2)], 2)
    flat = moments.reshape(batch, count, -1) @ parts.reshape(batch, modes * (1 + dim), -1)
    return flat.reshape(batch, count, steps, dim)


@vector_kernel
def _medians(points: Array, masses: Array, count: int) -> Array:
    """Each cluster's weights [B, count, P] over points [B, d, P], by Weiszfeld's iteration."""
    batch, dim, total = points.shape
    shares = np.zeros((batch, count, total))
    nearest, owner = np.empty(total, np.float32), np.zeros(total, np.int32)
    squared, pulls = np.empty(total, np.float32), np.empty(total)
    for b in range(batch):
        centres, sums = np.empty((count, dim), np.float32), np.empty(count)
        nearest[:] = 1e12
        for c in range(count):  # Begin where the most is to be gained.
            centres[c] = points[b, :, np.argmax(masses[b] * np.sqrt(nearest))]
            _claim(points[b], centres[c], c, squared, nearest, owner)
        for _ in range(25):
            sums[:], centres[:] = 0, 0
            floor = 0.3 * (masses[b] * np.sqrt(nearest)).sum() + 1e-9
            for p in range(total):
                pulls[p] = masses[b, p] / (math.sqrt(nearest[p]) + floor)
                sums[owner[p]] += pulls[p]
            for p in range(total):
                pulls[p] /= max(sums[owner[p]], 1e-300)
                for i in range(dim):
                    centres[owner[p], i] += pulls[p] * points[b, i, p]
            members, nearest[:] = owner.copy(), 1e12
            for c in range(count):
                if sums[c] > 0:
                    _claim(points[b], centres[c], c, squared, nearest, owner)
        for p in range(total):
            shares[b, members[p], p] = pulls[p]
        for c in range(count):
            if sums[c] == 0:
                shares[b, c, 0] = 1
    return shares


@vector_kernel
def _claim(
    points: Array, centre: Array, index: int, squared: Array, nearest: Array, owner: Array
) -> None:
    """Give this centre the points [d, P] that are nearer to it than to their owner."""
    squared[:] = 0
    for i in range(len(centre)):
        for p in range(len(squared)):
            squared[p] += (points[i, p] - centre[i]) * (points[i, p] - centre[i])
    for p in range(len(squared)):
        owner[p] += (index - owner[p]) * (squared[p] < nearest[p])
        nearest[p] = min(nearest[p], squared[p])
