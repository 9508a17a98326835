"""A tube's marginals, at a cost that is linear in the horizon (paper, B.4).

A band is stored by diagonals: `band[i, j, row]` is the matrix's entry (i, i - j). Rows of the batch
lie along the last axis, so that every inner loop vectorises.
"""

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel, vector_kernel


def lower_band(matrix: Array, width: int) -> Array:
    """The first `width` diagonals [n, width] of a lower-triangular matrix."""
    return np.stack([np.pad(np.diagonal(matrix, -j), (j, 0)) for j in range(width)], 1)


@kernel
def banded_marginals(
    diagonal: Array,
    entries: Array,
    low_rank: Array,
    scales: Array,
    places: Array,
    whitening: Array,
    ridge: float,
    dim: int,
) -> Array:
    """Blocks [B, T, d, d] on the diagonal of the inverse of Mᵀ·Λ·M, with M = whitening / scales.

    Args:
        diagonal, entries, low_rank: Λ's `Factors`, with the batch last.
        scales: [n, B].
        places: [E] flat indices of the entries.
        whitening: [n, width] band.
        ridge: Added to Λ's diagonal.
        dim: d.
    """
    size, batch = scales.shape
    rank, reach = low_rank.shape[1], whitening.shape[1]
    factor_width = 1
    for place in places:
        factor_width = max(factor_width, place // size - place % size + 1)
    factor = np.zeros((size, factor_width, batch))
    factor[:, 0] = diagonal
    for entry, place in enumerate(places):
        row, column = place // size, place % size
        _add_product(factor[row, row - column], entries[entry], diagonal[column], 1.0)
    columns = np.zeros((size, rank, batch))
    for i in range(size):
        inverse_scale = 1 / scales[i]
        factor[i] *= inverse_scale
        for j in range(min(reach, i + 1)):
            for r in range(rank):
                _add_product(columns[i - j, r], low_rank[i, r], inverse_scale, whitening[i, j])
    root = _precision(factor, ridge / (scales * scales), whitening)
    _factorise(root)
    blocks = _selected_inverse(root)
    _woodbury(root, columns, blocks, dim)
    marginals = np.empty((batch, size // dim, dim, dim))
    for i in range(size):
        step, a = divmod(i, dim)
        for j in range(a + 1):
            for row in range(batch):
                marginals[row, step, a, a - j] = marginals[row, step, a - j, a] = blocks[i, j, row]
    return marginals


@vector_kernel
def _add_product(total: Array, first: Array, second: Array, weight: float) -> None:
    for row in range(len(total)):
        total[row] += weight * first[row] * second[row]


@vector_kernel
def _precision(factor: Array, extra: Array, whitening: Array) -> Array:
    """The band of Wᵀ·(L·Lᵀ + diag(extra))·W."""
    size, factor_width, batch = factor.shape
    reach = whitening.shape[1]
    width = min(factor_width + reach - 1, size)
    band, column = np.zeros((size, width, batch)), np.empty((width + reach, batch))
    for c in range(size):
        # Column c of Wᵀ·L runs from row `first` to row `last`.
        first, last = max(c - reach + 1, 0), min(c + factor_width, size)
        column[:] = 0
        for i in range(c, last):
            for j in range(min(reach, i - first + 1)):
                for row in range(batch):
                    column[i - j - first, row] += whitening[i, j] * factor[i, i - c, row]
        for i in range(first, last):
            for k in range(first, i + 1):
                ridge = whitening[c, c - i] * whitening[c, c - k] if i <= c else 0.0
                for row in range(batch):
                    outer = column[i - first, row] * column[k - first, row]
                    band[i, i - k, row] += outer + ridge * extra[c, row]
    return band


@vector_kernel
def _factorise(band: Array) -> None:
    """Cholesky in place. The diagonal is left inverted."""
    size, width, batch = band.shape
    for i in range(size):
        first = max(i - width + 1, 0)
        for k in range(first, i + 1):
            for m in range(first, k):
                for row in range(batch):
                    band[i, i - k, row] -= band[i, i - m, row] * band[k, k - m, row]
            if k < i:
                for row in range(batch):
                    band[i, i - k, row] *= band[k, 0, row]
        for row in range(batch):
            band[i, 0, row] = 1 / np.sqrt(max(band[i, 0, row], 1e-12))


@vector_kernel
def _selected_inverse(root: Array) -> Array:
    """The inverse's entries inside the band, by Takahashi's recurrence."""
    size, width, batch = root.shape
    inverse, total = np.empty_like(root), np.empty(batch)
    for c in range(size - 1, -1, -1):
        last = min(c + width, size)
        for i in range(last - 1, c - 1, -1):
            for row in range(batch):
                total[row] = root[c, 0, row] * (i == c)
            for k in range(c + 1, last):
                high, apart = max(i, k), abs(i - k)
                for row in range(batch):
                    total[row] -= root[k, k - c, row] * inverse[high, apart, row]
            for row in range(batch):
                inverse[i, i - c, row] = total[row] * root[c, 0, row]
    return inverse


@vector_kernel
def _woodbury(root: Array, columns: Array, blocks: Array, dim: int) -> None:
    """Correct the blocks for the low-rank `columns` [n, r, B], one column at a time (Eq. 21)."""
    size, rank, batch = columns.shape
    solved = np.empty((rank, size, batch))
    for r in range(rank):
        vector = solved[r]
        vector[:] = columns[:, r]
        _solve(root, vector)
        for earlier in range(r + 1):
            overlap = np.zeros(batch)
            for i in range(size):
                _add_product(overlap, solved[earlier, i], columns[i, r], 1.0)
            if earlier == r:
                vector /= np.sqrt(1 + overlap)
            else:
                for i in range(size):
                    _add_product(vector[i], solved[earlier, i], overlap, -1.0)
        for i in range(size):
            for j in range(i % dim + 1):
                _add_product(blocks[i, j], vector[i], vector[i - j], -1.0)


@vector_kernel
def _solve(root: Array, vector: Array) -> None:
    """Multiply `vector` [n, B] in place by the inverse of the factorised matrix."""
    size, width, batch = root.shape
    for i in range(size):
        for j in range(1, min(width, i + 1)):
            for row in range(batch):
                vector[i, row] -= root[i, j, row] * vector[i - j, row]
        for row in range(batch):
            vector[i, row] *= root[i, 0, row]
    for i in range(size - 1, -1, -1):
        for j in range(1, min(width, size - i)):
            for row in range(batch):
                vector[i, row] -= root[i + j, j, row] * vector[i + j, row]
        for row in range(batch):
            vector[i, row] *= root[i, 0, row]
