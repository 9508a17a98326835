"""The shape of a SCOPE model, and what it is conditioned on."""

from typing import Annotated, NamedTuple

from foresight_isaac.core.settings import Positive, SettingError, Settings, Within
from foresight_isaac.scope.layers import Tensor

Size = Annotated[int, Within(1, 4096)]
Count = Annotated[int, Within(0, 4096)]


class ScopeCfg(Settings):
    """Sizes, stored with the weights."""

    steps: Size
    dim: Size
    dt: Positive
    """Seconds between steps, or for a path the fraction of its length."""
    features: Size
    item_features: Size
    modes: Size = 6
    kept_modes: Size = 3
    """How many of the likeliest modes are decoded."""
    width: Size = 160
    depth: Size = 3
    encoder_depth: Count = 0
    """Residual blocks after the encoder's three layers."""
    central_mode: bool = False
    """Make the first mode the best single guess, and place the others relative to it."""
    bandwidth: Count = 2
    rank: Count = 4
    memory: Annotated[int, Within(0, 8)] = 2
    """Whitening regresses each step on this many before it. At 0, each has its own spread."""
    guidance: Annotated[float, Within(0, 10)] = 1.0
    """Weight of classifier-free guidance on the items. 1 is none."""

    def check(self) -> None:
        if self.kept_modes > self.modes:
            raise SettingError("kept_modes", f"there are only {self.modes} modes")

    @property
    def size(self) -> int:
        """Length of a flattened trajectory."""
        return self.steps * self.dim


class Context(NamedTuple):
    """What is known when B trajectories are predicted.

    Attributes:
        features: [B, F].
        items: [B, M, I] unordered neighbours or obstacles. Column 0 is 1, or 0 for padding.
    """

    features: Tensor
    items: Tensor

    def take(self, rows: Tensor | slice) -> "Context":
        """The context of some of the trajectories."""
        return Context(self.features[rows], self.items[rows])

    def without_items(self) -> "Context":
        """What classifier-free guidance steers away from."""
        return Context(self.features, 0 * self.items)
