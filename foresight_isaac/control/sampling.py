"""The random control sequences that MPPI tries."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.fastmath import ZERO, Lane
from foresight_isaac.geometry.jit import inner_kernel, vector_kernel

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


class Draw(NamedTuple):
    """One tick's sequences round `nominal` [H, d], whose covariance at step t is rootsₜ·rootsₜᵀ.

    Their independent numbers [K, d] are read from `supply`, each from its place on.
    """

    nominal: Array
    roots: Array
    basis: Array
    supply: Array
    places: Array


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
        self._supply, self._pairs = row, (len(row) - count) // 2 + 1

    def draw(self, nominal: Array, roots: Array) -> Draw:
        """For this tick."""
        pairs = self._rng.random((self._basis.shape[1], nominal.shape[1])) * self._pairs
        nominal, roots = (np.ascontiguousarray(each, np.float32) for each in (nominal, roots))
        return Draw(nominal, roots, self._basis, self._supply, 2 * pairs.astype(np.int64))


@vector_kernel
def fill(controls: Array, draw: Draw, first: int) -> None:
    """Write `controls` [H, d, N], from sequence `first` on.

    A matrix product would round differently for each N, and so for each number of threads.
    """
    smooth = np.empty(controls.shape[1:], np.float32)
    for t in range(len(controls)):
        _fill_step(controls[t], smooth, draw, t, first)


@inner_kernel
def _fill_step(controls: Array, smooth: Array, draw: Draw, t: int, first: int) -> None:
    dim, count = controls.shape
    for axis in range(dim):
        row, control, centre = smooth[axis], controls[axis], draw.nominal[t, axis]
        for n in range(count):
            row[n], control[n] = ZERO, centre
        for wave in range(len(draw.places)):
            _add_scaled(row, draw.basis[t, wave], draw.supply[draw.places[wave, axis] + first :])
    for axis, other in np.ndindex(dim, dim):
        _add_scaled(controls[axis], draw.roots[t, axis, other], smooth[other])


@inner_kernel
def _add_scaled(total: Array, scale: Lane, values: Array) -> None:
    if scale:
        for n in range(len(total)):
            total[n] += scale * values[n]
