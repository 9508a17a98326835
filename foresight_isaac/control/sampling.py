"""The random control sequences that MPPI tries."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel

_SPARE_DRAWS = 32_768


@dataclass(frozen=True)
class Sampler:
    """Noise with unit variance at every step, correlated in time by `basis` [H, K].

    It is Gaussian, or with `log_std` log-MPPI's product of a normal and a log-normal.
    """

    basis: Array
    log_std: float = 0.0

    @classmethod
    def autoregressive(cls, steps: int, correlation: float, log_std: float = 0.0) -> "Sampler":
        """AR(1) noise (paper, Table 6)."""
        lags = np.abs(np.subtract.outer(np.arange(steps), np.arange(steps)))
        return cls(np.linalg.cholesky(correlation**lags).astype(np.float32), log_std)

    @classmethod
    def smooth(cls, steps: int, waves: int) -> "Sampler":
        """A few cosines: fewer random numbers, and no jitter for the joints."""
        basis = np.cos(np.pi * np.outer((np.arange(steps) + 0.5) / steps, np.arange(waves)))
        return cls((basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32))


class Noise:
    """An episode's supply, for `count` rollouts a tick. If `mirrored`, they come in opposite pairs.

    Fresh draws would take a fifth of a tick. So one long row is drawn at the start, and at each
    tick every independent number of a rollout reads its own stretch of it, from a random place.
    """

    def __init__(self, sampler: Sampler, count: int, rng: Generator, mirrored: bool) -> None:
        self._basis, self._rng = sampler.basis, rng
        row = rng.standard_normal(2 * count + _SPARE_DRAWS, np.float32)
        if log_std := sampler.log_std:
            row *= np.exp(log_std * (rng.standard_normal(len(row), np.float32) - log_std))
        if mirrored:
            row[1::2] = -row[::2]
        self._stretches = sliding_window_view(row, count)[::2]

    def draw(self, nominal: Array, roots: Array) -> "Draw":
        """Sequences round `nominal` [H, d], whose covariance at step t is rootsₜ·rootsₜᵀ."""
        places = self._rng.random(self._basis.shape[1] * nominal.shape[1] + 1)
        mixing = _mixing(nominal, np.ascontiguousarray(roots, np.float32), self._basis)
        return Draw(mixing, self._stretches, (places * len(self._stretches)).astype(np.int64))


@dataclass(frozen=True)
class Draw:
    """One tick's sequences, which any thread can write out its share of."""

    mixing: Array
    stretches: Array
    places: Array

    def fill(self, controls: Array, first: int) -> None:
        """Write `controls` [H, d, N], from sequence `first` on."""
        count = controls.shape[2]
        white = self.stretches[self.places, first : first + count]
        white[-1] = 1
        np.matmul(self.mixing, white, out=controls.reshape(-1, count))


@kernel
def _mixing(nominal: Array, roots: Array, basis: Array) -> Array:
    """[H·d, K·d + 1] from independent numbers, and last a one, to a sequence."""
    (steps, dim), waves = nominal.shape, basis.shape[1]
    mixing = np.empty((steps * dim, waves * dim + 1), np.float32)
    for t, axis in np.ndindex(steps, dim):
        row = mixing[t * dim + axis]
        for wave in range(waves):
            for other in range(dim):
                row[wave * dim + other] = basis[t, wave] * roots[t, axis, other]
        row[-1] = nominal[t, axis]
    return mixing
