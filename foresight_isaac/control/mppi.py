"""Model predictive path integral control. The sampler and the rollout cost plug in."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import LANES

_SHOWN_ROLLOUTS = 8


class Rollouts(NamedTuple):
    """N control sequences, rolled out.

    Attributes:
        positions: [H, d, N].
        terms: [terms, N] costs.
        unsafe: [N] number of steps that break a hard constraint.
    """

    positions: Array
    terms: Array
    unsafe: Array


RolloutCost = Callable[[Array], Rollouts]
"""Takes float32 controls [H, d, N], N a multiple of 64, and clips them in place to the limits."""


def as_float32(problem: Any, values: Mapping[str, Any]) -> Any:
    """A kernel's named tuple, filled by field name with float32 scalars and arrays."""
    arrays = (np.array(values[name], np.float32, order="C") for name in problem._fields)
    return problem._make(array if array.ndim else array[()] for array in arrays)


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

    def draw(self, rng: Generator, roots: Array, count: int) -> Array:
        """Noise [H, d, count] whose covariance at step t is `roots[t] @ roots[t].T`."""
        steps, dim, _ = roots.shape
        white = rng.standard_normal((self.basis.shape[1], dim * count), dtype=np.float32)
        if self.log_std:
            exponent = rng.standard_normal(white.shape, dtype=np.float32) - self.log_std
            white *= np.exp(self.log_std * exponent)
        return roots.astype(np.float32) @ (self.basis @ white).reshape(steps, dim, count)


class Update(NamedTuple):
    """The improved controls and positions [H, d], their cost terms, and the best rollouts."""

    controls: Array
    positions: Array
    terms: Array
    safe: bool
    best: Array


class Mppi:
    """Weights rollouts by exp(-cost / temperature), and gives unsafe ones no weight (D.7.3).

    Unless `plain`, it also tries a guide and, if it `stops`, a full stop. It then draws its noise
    in mirrored pairs, and takes the best rollout when the average is worse than those behind it.
    With several `threads`, each rolls out a share of the blocks, and the result is the same.
    """

    def __init__(
        self,
        sampler: Sampler,
        rollouts: int,
        temperature: float,
        seed: int,
        plain: bool = False,
        stops: bool = True,
        threads: int = 1,
    ) -> None:
        self._sampler, self.rollouts, self._temperature = sampler, rollouts, temperature
        self._rng, self._plain, self._stops = np.random.default_rng(seed), plain, stops
        self._threads = min(threads, -(-rollouts // LANES))

    def improve(
        self, nominal: Array, roots: Array, cost: RolloutCost, guide: Array | None = None
    ) -> Update:
        """One iteration from `nominal` [H, d], exploring with covariance roots [H, d, d].

        A `guide` [H, d] is tried too: in a narrow way, no random rollout may be safe.
        """
        count, controls = self.rollouts, self._sample(nominal, roots)
        if guide is not None and not self._plain:
            controls[..., count - 2] = guide
        rollouts = cost(controls) if self._threads == 1 else _shared(cost, controls, self._threads)
        totals, unsafe = rollouts.terms[:, :count].sum(0, dtype=np.float64), rollouts.unsafe[:count]
        # If every rollout is unsafe, those that are unsafe for the least time still count.
        ranked = np.where(unsafe == unsafe.min(), totals, np.inf)
        order = _lowest(ranked, _SHOWN_ROLLOUTS)
        weights = np.zeros(controls.shape[2], np.float32)
        weights[:count] = np.exp(np.maximum((ranked[order[0]] - ranked) / self._temperature, -60))
        weights /= weights.sum()

        # An average of good rollouts can be bad, as when they pass on both sides of a person.
        chosen = np.repeat((controls @ weights)[..., None], LANES, axis=2)
        result, column = cost(chosen), 0
        tolerated = weights[:count] @ totals + self._temperature
        worse = result.unsafe[0] > unsafe.min() or result.terms[:, 0].sum() > tolerated
        if worse and not self._plain:
            chosen, result, column = controls, rollouts, order[0]
        return Update(
            chosen[..., column].astype(np.float64),
            result.positions[..., column].astype(np.float64),
            result.terms[:, column].astype(np.float64),
            bool(result.unsafe[column] == 0),
            np.moveaxis(rollouts.positions[..., order], 2, 0),
        )

    def _sample(self, nominal: Array, roots: Array) -> Array:
        """The nominal, then mirrored pairs round it, whose errors cancel, and last a full stop."""
        centre = nominal[..., None].astype(np.float32)
        controls = np.empty((*nominal.shape, -(-self.rollouts // LANES) * LANES), np.float32)
        if self._plain:
            return centre + self._sampler.draw(self._rng, roots, controls.shape[2])
        pairs = (self.rollouts - 2) // 2
        noise = self._sampler.draw(self._rng, roots, pairs)
        controls[..., :1] = controls[..., 2 * pairs + 1 :] = centre
        np.add(centre, noise, out=controls[..., 1 : pairs + 1])
        np.subtract(centre, noise, out=controls[..., pairs + 1 : 2 * pairs + 1])
        if self._stops:
            controls[..., self.rollouts - 1] = 0
        return controls


def _lowest(values: Array, count: int) -> Array:
    """Indices of the lowest values, in order. Ties go to the first."""
    rank = min(count, len(values)) - 1
    few = np.flatnonzero(values <= np.partition(values, rank)[rank])
    return few[np.argsort(values[few], kind="stable")[:count]]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "rollouts")


def _shared(cost: RolloutCost, controls: Array, threads: int) -> Rollouts:
    """`cost`, on this thread and others. Kernels release the interpreter's lock."""
    blocks = controls.shape[2] // LANES
    edges = [LANES * (blocks * share // threads) for share in range(threads + 1)]

    positions = np.empty_like(controls)

    def roll(share: int) -> tuple[Array, Array]:
        columns = slice(edges[share], edges[share + 1])
        part = controls[..., columns].copy()
        positions[..., columns], terms, unsafe = cost(part)
        controls[..., columns] = part
        return terms, unsafe

    others = _pool(threads - 1).map(roll, range(1, threads))
    terms, unsafe = zip(roll(0), *others, strict=True)
    return Rollouts(positions, np.concatenate(terms, -1), np.concatenate(unsafe))
