"""The context encoder: a body's own features, and attention over what surrounds it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from foresight_isaac.core.networks import mlp
from foresight_isaac.scope.config import Context, ScopeCfg

_ITEM_WIDTH, _HEADS = 64, 4


class ContextEncoder(nn.Module):
    """Features and a set of items, as one vector.

    Each item is embedded in the light of the features. A maximum over them picks out the one that
    matters most, and attention averages those that matter together, such as a walking group.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, cfg: ScopeCfg) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(cfg.features))
        self.register_buffer("std", torch.ones(cfg.features))
        self.item = nn.Linear(cfg.item_features, _ITEM_WIDTH)
        self.query = nn.Linear(cfg.features, _ITEM_WIDTH)
        self.mix = nn.Linear(_ITEM_WIDTH, _ITEM_WIDTH)
        self.attention = nn.Linear(_ITEM_WIDTH, _HEADS)
        self.attended = nn.Linear(_ITEM_WIDTH, _ITEM_WIDTH)
        self.trunk = mlp(cfg.features + _ITEM_WIDTH, cfg.width, cfg.width, cfg.width)
        self.blocks = nn.ModuleList(mlp(*[cfg.width] * 3) for _ in range(cfg.encoder_depth))

    def forward(self, context: Context) -> Tensor:
        """[B, width]."""
        features, present = (context.features - self.mean) / self.std, context.items[..., :1]
        embedded = silu(self.item(context.items) + self.query(features)[:, None])
        items = self.mix(embedded) * present
        shares = (self.attention(embedded) + 30 * present).softmax(1)
        average = (shares[..., None] * items.unflatten(2, (_HEADS, -1))).sum(1).flatten(1)
        pooled = items.amax(1).relu() + self.attended(average)
        encoded = self.trunk(torch.cat([features, pooled], -1))
        for block in self.blocks:
            encoded = encoded + block(encoded)
        return encoded
