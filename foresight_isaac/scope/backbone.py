"""The mode-conditioned diffusion model (paper, section 3.2).

A trajectory at noise level σ is x = y + σ·ε. The paper's process is that scaled to unit variance,
by cos(atan σ). There a DDIM step turns the trajectory towards the network's correction, through the
change in that angle.
"""

import math
from itertools import pairwise

import numpy as np

from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.encoder import ContextEncoder
from foresight_isaac.scope.layers import Layers, Tensor

DDIM_LEVELS = (20.0, 4.0, 1.5, 0.6, 0.2, 0.0)
"""Five steps, from almost pure noise to none."""
_ANGLES = [math.atan(level) - math.atan(following) for level, following in pairwise(DDIM_LEVELS)]
_TURNS = [(math.cos(angle), math.sin(angle)) for angle in _ANGLES]
_SHRINKAGE = math.prod(cos for cos, _ in _TURNS)
"""So few steps narrow a unit Gaussian to this."""
_LOG_SCALE_BOUND = 4.0


class Backbone:
    """Each mode's probability, centre and scale, and a denoiser for what is left [B, T·d]."""

    def __init__(self, cfg: ScopeCfg, layers: Layers) -> None:
        self._cfg, self._layers, width = cfg, (layers := layers.within("backbone")), cfg.width
        self.encoder = ContextEncoder(cfg, layers.within("encoder"))
        self.mode_logits = layers.mlp("mode_logits", width, 64, cfg.modes)
        self._placement = layers.mlp("placement", width, width, cfg.modes * 2 * cfg.size)
        self._embedding = layers.tensor("mode_embedding.weight", cfg.modes, width, learned=True)
        self.modulation = layers.linear("film", width, 2 * cfg.depth * width)
        self._inlet = layers.linear("inlet", cfg.size + 3, width)
        self._blocks = [layers.linear(f"blocks.{n}", width, width) for n in range(cfg.depth)]
        self._outlet = layers.linear("outlet", width, cfg.size)
        self._gate = layers.linear("gate", width, 1)
        levels = layers.constant(np.array(DDIM_LEVELS[:-1], np.float32)[:, None])
        self._schedule = self._describe(levels)

    def place(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        """Offsets and scales [B, K, T·d] of every mode, in whitened coordinates."""
        cfg, xp = self._cfg, self._layers.xp
        placed = self._placement(encoded).reshape(-1, cfg.modes, 2, cfg.size)
        offsets, raw = placed[:, :, 0], placed[:, :, 1]
        if cfg.central_mode:
            offsets = xp.concatenate([offsets[:, :1], offsets[:, :1] + offsets[:, 1:]], 1)
        return offsets, xp.exp(_LOG_SCALE_BOUND * xp.tanh(raw / _LOG_SCALE_BOUND))

    def condition(self, encoded: Tensor, modes: Tensor) -> Tensor:
        """One vector [..., width] for a context and a mode."""
        return self._layers.silu(encoded + self._embedding[modes])

    def denoise(self, noisy: Tensor, level: Tensor, film: Tensor) -> Tensor:
        """The expected clean trajectory, at noise levels [B, 1]."""
        terms = self._describe(level)
        signal, noise = terms[:, :1], terms[:, 1:2]
        scaled = noisy * signal
        return signal * scaled + noise * self._correction(scaled, terms, film)

    def score(self, noisy: Tensor, level: float, condition: Tensor) -> Tensor:
        """Gradient of the log-density at a noise level (Tweedie's formula)."""
        levels = self._layers.xp.full_like(noisy[:, :1], level)
        return (self.denoise(noisy, levels, self.modulation(condition)) - noisy) / level**2

    def decode(
        self,
        condition: Tensor,
        noise: Tensor | None = None,
        guide: tuple[Tensor, float] | None = None,
    ) -> Tensor:
        """Each mode's anchor [B, T·d], near its peak, or draws from unit `noise` [B·S, T·d].

        `guide` is the condition without items, and the weight of classifier-free guidance.
        """
        xp, film = self._layers.xp, self.modulation(condition)
        unguided = self.modulation(guide[0]) if guide else None
        if noise is None:
            scaled = self._layers.constant(np.zeros((len(condition), self._cfg.size), np.float32))
        else:
            scaled = noise / _SHRINKAGE
        described = self._schedule[:, None] * xp.ones_like(scaled[:, :1])
        for terms, (cos, sin) in zip(described, _TURNS, strict=True):
            correction = self._correction(scaled, terms, film)
            if guide:
                plain = self._correction(scaled, terms, unguided)
                correction = plain + guide[1] * (correction - plain)
            scaled = cos * scaled + sin * correction
        return scaled

    def _correction(self, scaled: Tensor, terms: Tensor, film: Tensor) -> Tensor:
        """Zero is exact for unit Gaussian data. The gate rescales that Gaussian without the
        trajectory having to pass through the hidden layers."""
        hidden = self._inlet(self._layers.xp.concatenate([scaled, terms], 1))
        for index, block in enumerate(self._blocks):
            hidden = hidden + block(self._layers.film(hidden, film, index))
        return self._outlet(hidden) + self._gate(hidden) * scaled

    def _describe(self, level: Tensor) -> Tensor:
        """Noise levels [B, 1] as the shares of signal and noise, and a logarithm: [B, 3]."""
        xp = self._layers.xp
        signal = 1 / xp.sqrt(1 + level * level)
        return xp.concatenate([signal, level * signal, xp.log(level) / 2], 1)
