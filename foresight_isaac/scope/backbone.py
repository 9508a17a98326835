"""The mode-conditioned diffusion model (paper, section 3.2).

A trajectory at noise level σ is x = y + σ·ε. This is the paper's process divided by √ᾱ, in which
a DDIM step is a straight line towards the denoised estimate.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from foresight_isaac.core.networks import mlp
from foresight_isaac.scope.config import Context, ScopeCfg

DDIM_LEVELS = (20.0, 4.0, 1.5, 0.6, 0.2, 0.0)
"""Five steps, from almost pure noise to none."""


class ContextEncoder(nn.Module):
    """Features and a set of items, as one vector."""

    mean: Tensor
    std: Tensor

    def __init__(self, cfg: ScopeCfg) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(cfg.features))
        self.register_buffer("std", torch.ones(cfg.features))
        self.item = nn.Linear(cfg.item_features, 64)
        self.query = nn.Linear(cfg.features, 64)
        self.mix = nn.Linear(64, 64)
        self.trunk = mlp(cfg.features + 64, cfg.width, cfg.width, cfg.width)

    def forward(self, context: Context) -> Tensor:
        """[B, width]."""
        features = (context.features - self.mean) / self.std
        items = self.mix(silu(self.item(context.items) + self.query(features)[:, None]))
        pooled = (items.relu() * context.items[..., :1]).amax(1)
        return self.trunk(torch.cat([features, pooled], -1))


class Backbone(nn.Module):
    """Mode probabilities, and a denoiser for whitened trajectories [B, T·d] within each mode."""

    def __init__(self, cfg: ScopeCfg) -> None:
        super().__init__()
        self.size = cfg.size
        self.encoder = ContextEncoder(cfg)
        self.mode_logits = mlp(cfg.width, 64, cfg.modes)
        self.mode_embedding = nn.Embedding(cfg.modes, cfg.width)
        self.film = nn.Linear(cfg.width, 2 * cfg.depth * cfg.width)
        self.inlet = nn.Linear(cfg.size + 3, cfg.width)
        self.blocks = nn.ModuleList(nn.Linear(cfg.width, cfg.width) for _ in range(cfg.depth))
        self.outlet = nn.Linear(cfg.width, cfg.size)
        self.gate = nn.Linear(cfg.width, 1)

    def condition(self, encoded: Tensor, modes: Tensor) -> Tensor:
        """One vector [B, width] for a context and a mode."""
        return silu(encoded + self.mode_embedding(modes))

    def denoise(self, noisy: Tensor, level: Tensor, film: Tensor) -> Tensor:
        """The expected clean trajectory, at noise levels [B, 1] and with `film(condition)`."""
        signal = (1 + level * level).rsqrt()
        noise, scaled = level * signal, noisy * signal
        hidden = self.inlet(torch.cat([scaled, signal, noise, level.log() / 2], -1))
        modulation = film.chunk(2 * len(self.blocks), -1)
        for block, gain, shift in zip(self.blocks, modulation[::2], modulation[1::2], strict=True):
            hidden = hidden + block(silu(torch.addcmul(hidden + shift, hidden, gain)))
        # With a zero correction this is exact for unit Gaussian data. The gate rescales that
        # Gaussian without the trajectory having to pass through the hidden layers.
        correction = self.outlet(hidden) + self.gate(hidden) * scaled
        return signal * scaled + noise * correction

    def score(self, noisy: Tensor, level: float, film: Tensor) -> Tensor:
        """Gradient of the log-density at a noise level (Tweedie's formula)."""
        return (
            self.denoise(noisy, noisy.new_full((len(noisy), 1), level), film) - noisy
        ) / level**2

    def decode(self, condition: Tensor) -> Tensor:
        """Each mode's anchor. Starting from zero noise lands nearer its peak than a draw does."""
        film = self.film(condition)
        noisy = condition.new_zeros(len(condition), self.size)
        for level, following in pairwise(DDIM_LEVELS):
            clean = self.denoise(noisy, noisy.new_full((len(noisy), 1), level), film)
            noisy = torch.lerp(clean, noisy, following / level)
        return noisy
