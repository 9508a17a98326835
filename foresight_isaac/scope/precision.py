"""The banded-plus-low-rank precision head (paper, section 3.3)."""

from typing import NamedTuple

import numpy as np

from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.layers import Layers, Tensor

RIDGE = 1e-3


class Factors(NamedTuple):
    """Λ = L·Lᵀ + R·Rᵀ + RIDGE·I, where L is a unit lower band with its columns scaled.

    Attributes:
        diagonal: [B, T·d] scales of the columns.
        band: [B, E] entries below the diagonal, at the head's flat indices `band`.
        low_rank: [B, T·d, rank].
    """

    diagonal: Tensor
    band: Tensor
    low_rank: Tensor


class PrecisionHead:
    """The block-banded plus low-rank precision around an anchor (Eq. 6)."""

    def __init__(self, cfg: ScopeCfg, layers: Layers) -> None:
        self._cfg, self._layers, size = cfg, (layers := layers.within("head")), cfg.size
        row, column = np.tril_indices(size, -1)
        inside = row // cfg.dim - column // cfg.dim <= cfg.bandwidth
        self.band = layers.constant((row * size + column)[inside])
        self._identity = layers.constant(np.eye(size, dtype=np.float32))
        self._inlet = layers.linear("inlet", size, cfg.width)
        self._film = layers.linear("film", cfg.width, 2 * cfg.width)
        self._hidden = layers.linear("hidden", cfg.width, cfg.width, "silu")
        self._outlet = layers.linear("outlet", cfg.width, size * (1 + cfg.rank) + len(self.band))

    def factors(self, anchor: Tensor, condition: Tensor) -> Factors:
        """The network's outputs, for anchors [B, T·d]."""
        xp, size, end = self._layers.xp, self._cfg.size, self._cfg.size + len(self.band)
        hidden = self._layers.film(self._inlet(xp.arcsinh(anchor)), self._film(condition))
        outputs = self._outlet(self._hidden(hidden))
        # A bounded diagonal keeps Λ invertible on inputs unlike any seen in training.
        diagonal, small = xp.exp(3 * xp.tanh(outputs[:, :size] / 3)), 0.3 * outputs
        low_rank = small[:, end:].reshape(len(anchor), size, self._cfg.rank)
        return Factors(diagonal, small[:, size:end], low_rank)

    def dense(self, factors: Factors) -> Tensor:
        """Λ [B, T·d, T·d], in the precision of the factors' diagonal."""
        xp, (batch, size) = self._layers.xp, factors.diagonal.shape
        unit = xp.tile(self._identity.reshape(-1), (batch, 1))
        unit[:, self.band] = factors.band
        lower = unit.reshape(batch, size, size) * factors.diagonal[:, None]
        columns = xp.concatenate([lower, factors.low_rank], 2)
        return columns @ columns.swapaxes(1, 2) + RIDGE * self._identity
