"""Model predictive path integral control. The sampler and the rollout cost plug in."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from foresight_isaac.control.sampling import Noise, Sampler, fill
from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import LANES, inner_kernel, kernel

_SHOWN_ROLLOUTS = 8
_NEGLIGIBLE = 30.0
"""A rollout that costs this many temperatures over the best gets no weight."""
_LARGEST_SHARE = 1024
"""Rollouts in one call of the cost. More would no longer fit in a core's cache."""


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


def float32_fields(problem: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `values` that a kernel's named tuple has, as float32 scalars and arrays."""
    names = (name for name in problem._fields if name in values)
    return {name: np.array(values[name], np.float32, order="C")[()] for name in names}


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
    Several `threads` each sample and roll out their own shares, and the result is the same.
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
        self.rollouts, self._temperature = rollouts, temperature
        self._plain, self._stops, blocks = plain, stops, -(-rollouts // LANES)
        self._noise = Noise(sampler, blocks * LANES, np.random.default_rng(seed), not plain)
        self._share = min(-(-blocks // threads) * LANES, _LARGEST_SHARE)
        self._edges = [*range(0, blocks * LANES, self._share), blocks * LANES]
        self._threads = min(threads, len(self._edges) - 1)
        self._controls: list[Array] = []

    def improve(
        self, nominal: Array, roots: Array, cost: RolloutCost, guide: Array | None = None
    ) -> Update:
        """One iteration from `nominal` [H, d], exploring with covariance roots [H, d, d].

        A `guide` [H, d] is tried too: in a narrow way, no random rollout may be safe.
        """
        if not self._controls:  # Kept, since fresh memory of this size costs page faults.
            sizes = np.diff(self._edges)
            self._controls = [np.empty((*nominal.shape, size), np.float32) for size in sizes]
        shares = self._roll_out(nominal, roots, cost, guide)
        terms = np.concatenate([share.terms for share in shares], 1)
        unsafe = np.concatenate([share.unsafe for share in shares])
        weights, order, expected = _weigh(terms, unsafe, self.rollouts, self._temperature)
        chosen = np.zeros((*nominal.shape, LANES), np.float32)
        for controls, first in zip(self._controls, self._edges, strict=False):
            _accumulate(controls, weights[first:], chosen)
        _total(chosen)

        # An average of good rollouts can be bad, as when they pass on both sides of a person.
        result, column = cost(chosen), 0
        best = [divmod(rollout, self._share) for rollout in order.tolist()]
        dearer = sum(result.terms[:, 0].tolist()) > expected + self._temperature
        if (dearer or result.unsafe[0] > unsafe[order[0]]) and not self._plain:
            share, column = best[0]
            chosen, result = self._controls[share], shares[share]
        return Update(
            chosen[..., column].astype(np.float64),
            result.positions[..., column].astype(np.float64),
            result.terms[:, column].astype(np.float64),
            bool(result.unsafe[column] == 0),
            np.array([shares[share].positions[..., lane] for share, lane in best]),
        )

    def _roll_out(
        self, nominal: Array, roots: Array, cost: RolloutCost, guide: Array | None
    ) -> list[Rollouts]:
        """Kernels release the interpreter's lock."""
        draw, count, threads = self._noise.draw(nominal, roots), len(self._controls), self._threads
        fixed = [nominal, *[guide] * (guide is not None), *[0] * self._stops]

        def roll(thread: int) -> list[Rollouts]:
            rolled = []
            for share in range(count * thread // threads, count * (thread + 1) // threads):
                fill(controls := self._controls[share], draw, self._edges[share])
                for column, sequence in enumerate([] if share or self._plain else fixed):
                    controls[..., column] = sequence
                rolled.append(cost(controls))
            return rolled

        others = [_pool(threads - 1).submit(roll, thread) for thread in range(1, threads)]
        return roll(0) + [share for other in others for share in other.result()]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "rollouts")


if hasattr(os, "register_at_fork"):  # A forked child has the pool, but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


@kernel
def _weigh(
    terms: Array, unsafe: Array, count: int, temperature: float
) -> tuple[Array, Array, float]:
    """Weights [N] of the first `count` rollouts, the best few in order, and the weighted cost."""
    totals, weights = np.zeros(count), np.zeros(len(unsafe), np.float32)
    for term in terms:
        for n in range(count):
            totals[n] += term[n]
    # If every rollout is unsafe, those that are unsafe for the least time still count.
    safest, order = unsafe[0], np.zeros(_SHOWN_ROLLOUTS + 1, np.int64)
    for n in range(count):
        safest = min(safest, unsafe[n])
    for n in range(count):
        if unsafe[n] > safest:
            totals[n] = np.inf
        slot = min(n, _SHOWN_ROLLOUTS)
        while slot and totals[order[slot - 1]] > totals[n]:
            order[slot] = order[slot - 1]
            slot -= 1
        order[slot] = n
    mass = expected = 0.0
    for n in range(count):
        excess = (totals[n] - totals[order[0]]) / temperature
        if excess < _NEGLIGIBLE:
            weights[n] = np.exp(-excess)
            mass, expected = mass + weights[n], expected + weights[n] * totals[n]
    for n in range(count):
        weights[n] /= mass
    return weights, order[: min(count, _SHOWN_ROLLOUTS)], expected / mass


@inner_kernel
def _accumulate(controls: Array, weights: Array, sums: Array) -> None:
    """Add the weighted controls [H, d, N] to `sums` [H, d, 64], in one order for any shares."""
    for t, axis in np.ndindex(controls.shape[:2]):
        total = sums[t, axis]
        for first in range(0, controls.shape[2], LANES):
            block, weight = controls[t, axis, first:], weights[first:]
            for lane in range(LANES):
                total[lane] += weight[lane] * block[lane]


@inner_kernel
def _total(sums: Array) -> None:
    """Put the sum over the lanes in each of them."""
    for t, axis in np.ndindex(sums.shape[:2]):
        lanes, total = sums[t, axis], np.float32(0)
        for lane in range(0, LANES, 4):
            total += (lanes[lane] + lanes[lane + 1]) + (lanes[lane + 2] + lanes[lane + 3])
        for lane in range(LANES):
            lanes[lane] = total
