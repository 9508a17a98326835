"""The context encoder: a body's own features, and attention over what surrounds it."""

from foresight_isaac.scope.config import Context, ScopeCfg
from foresight_isaac.scope.layers import Layers, Tensor

_ITEM_WIDTH, _HEADS = 64, 4


class ContextEncoder:
    """Features and a set of items, as one vector.

    Each item is embedded in the light of the features. A maximum over them picks out the one that
    matters most, and attention averages those that matter together, such as a walking group.
    """

    def __init__(self, cfg: ScopeCfg, layers: Layers) -> None:
        self._layers, width = layers, cfg.width
        self._mean, self._std = (layers.tensor(name, cfg.features) for name in ("mean", "std"))
        self._item = layers.linear("item", cfg.item_features, _ITEM_WIDTH)
        self._query = layers.linear("query", cfg.features, _ITEM_WIDTH)
        self._mix = layers.linear("mix", _ITEM_WIDTH, _ITEM_WIDTH)
        self._attention = layers.linear("attention", _ITEM_WIDTH, _HEADS)
        self._attended = layers.linear("attended", _ITEM_WIDTH, _ITEM_WIDTH)
        self._trunk = layers.mlp("trunk", cfg.features + _ITEM_WIDTH, width, width, width)
        self._blocks = [layers.mlp(f"blocks.{n}", *[width] * 3) for n in range(cfg.encoder_depth)]

    def __call__(self, context: Context) -> Tensor:
        """[B, width]."""
        layers, xp = self._layers, self._layers.xp
        features, present = (context.features - self._mean) / self._std, context.items[..., :1]
        embedded = layers.silu(self._item(context.items) + self._query(features)[:, None])
        items = self._mix(embedded) * present
        shares = layers.softmax(self._attention(embedded) + 30 * present)
        heads = items.reshape(*shares.shape, _ITEM_WIDTH // _HEADS)
        average = (shares[..., None] * heads).sum(1).reshape(-1, _ITEM_WIDTH)
        strongest = xp.amax(items, 1)
        pooled = strongest * (strongest > 0) + self._attended(average)
        encoded = self._trunk(xp.concatenate([features, pooled], 1))
        for block in self._blocks:
            encoded = encoded + block(encoded)
        return encoded
