"""The mode-conditioned diffusion model (paper, section 3.2).

A trajectory at noise level σ is x = y + σ·ε. This is the paper's process divided by √ᾱ, in which
a DDIM step is a straight line towards the denoised estimate.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from foresight_isaac.core.networks import mlp
from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.encoder import ContextEncoder

DDIM_LEVELS = (20.0, 4.0, 1.5, 0.6, 0.2, 0.0)
"""Five steps, from almost pure noise to none."""
_SHRINKAGE = math.prod(
    math.cos(math.atan(level) - math.atan(following)) for level, following in pairwise(DDIM_LEVELS)
)
"""So few steps narrow a unit Gaussian to this."""
_LOG_SCALE_BOUND = 4.0


class Backbone(nn.Module):
    """Each mode's probability, centre and scale, and a denoiser for what is left [B, T·d]."""

    def __init__(self, cfg: ScopeCfg) -> None:
        super().__init__()
        self.size, self._central_mode = cfg.size, cfg.central_mode
        self.encoder = ContextEncoder(cfg)
        self.mode_logits = mlp(cfg.width, 64, cfg.modes)
        self.placement = mlp(cfg.width, cfg.width, cfg.modes * 2 * cfg.size)
        for parameter in self.placement[-1].parameters():
            nn.init.zeros_(parameter)
        self.mode_embedding = nn.Embedding(cfg.modes, cfg.width)
        self.film = nn.Linear(cfg.width, 2 * cfg.depth * cfg.width)
        self.inlet = nn.Linear(cfg.size + 3, cfg.width)
        self.blocks = nn.ModuleList(nn.Linear(cfg.width, cfg.width) for _ in range(cfg.depth))
        self.outlet = nn.Linear(cfg.width, cfg.size)
        self.gate = nn.Linear(cfg.width, 1)

    def place(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        """Offsets and scales [B, K, T·d] of every mode, in whitened coordinates."""
        offsets, raw = self.placement(encoded).unflatten(1, (-1, 2, self.size)).unbind(2)
        if self._central_mode:
            offsets = torch.cat([offsets[:, :1], offsets[:, :1] + offsets[:, 1:]], 1)
        return offsets, (_LOG_SCALE_BOUND * torch.tanh(raw / _LOG_SCALE_BOUND)).exp()

    def condition(self, encoded: Tensor, modes: Tensor) -> Tensor:
        """One vector [B, width] for a context and a mode."""
        return silu(encoded + self.mode_embedding(modes))

    def modulation(self, condition: Tensor) -> list[tuple[Tensor, Tensor]]:
        """FiLM's gain and shift [B, width] for each block."""
        parts = self.film(condition).chunk(2 * len(self.blocks), -1)
        return [(1 + gain, shift) for gain, shift in zip(parts[::2], parts[1::2], strict=True)]

    def denoise(self, noisy: Tensor, level: Tensor, film: list[tuple[Tensor, Tensor]]) -> Tensor:
        """The expected clean trajectory, at noise levels [B, 1]."""
        return self._denoise(noisy, _describe(level), film)

    def score(self, noisy: Tensor, level: float, condition: Tensor) -> Tensor:
        """Gradient of the log-density at a noise level (Tweedie's formula)."""
        levels = noisy.new_full((len(noisy), 1), level)
        return (self.denoise(noisy, levels, self.modulation(condition)) - noisy) / level**2

    def decode(
        self,
        condition: Tensor,
        noise: Tensor | None = None,
        guide: tuple[Tensor, float] | None = None,
    ) -> Tensor:
        """Draws [B, T·d] from unit `noise`, or without it each mode's anchor, near its peak.

        `guide` is the condition without items, and the weight of classifier-free guidance.
        """
        film = self.modulation(condition)
        unguided = self.modulation(guide[0]) if guide else []
        noisy = condition.new_zeros(len(condition), self.size)
        if noise is not None:
            noisy = noise * math.hypot(1, DDIM_LEVELS[0]) / _SHRINKAGE
        described = _SCHEDULE.to(noisy)[:, None].expand(-1, len(noisy), -1)
        for terms, (level, following) in zip(described, pairwise(DDIM_LEVELS), strict=True):
            clean = self._denoise(noisy, terms, film)
            if guide:
                clean = torch.lerp(self._denoise(noisy, terms, unguided), clean, guide[1])
            noisy = torch.lerp(clean, noisy, following / level)
        return noisy

    def _denoise(self, noisy: Tensor, terms: Tensor, film: list[tuple[Tensor, Tensor]]) -> Tensor:
        signal, noise = terms[:, :1], terms[:, 1:2]
        scaled = noisy * signal
        hidden = self.inlet(torch.cat([scaled, terms], -1))
        for block, (gain, shift) in zip(self.blocks, film, strict=True):
            hidden = hidden + block(silu(torch.addcmul(shift, hidden, gain)))
        # With a zero correction this is exact for unit Gaussian data. The gate rescales that
        # Gaussian without the trajectory having to pass through the hidden layers.
        correction = torch.addcmul(self.outlet(hidden), self.gate(hidden), scaled)
        return torch.addcmul(signal * scaled, noise, correction)


def _describe(level: Tensor) -> Tensor:
    """Noise levels [B, 1] as the shares of signal and noise, and a logarithm: [B, 3]."""
    signal = (1 + level * level).rsqrt()
    return torch.cat([signal, level * signal, level.log() / 2], -1)


_SCHEDULE = _describe(torch.tensor(DDIM_LEVELS[:-1])[:, None])
