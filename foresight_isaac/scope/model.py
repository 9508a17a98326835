"""SCOPE at run time: one decode and one head evaluation give a mixture of tubes."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.networks import Network
from foresight_isaac.scope.backbone import Backbone
from foresight_isaac.scope.banded import banded_marginals, lower_band
from foresight_isaac.scope.config import Context, ScopeCfg
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.precision import RIDGE, PrecisionHead


class Modes(NamedTuple):
    """The likeliest K modes of B contexts. All but the weights are flattened to B·K rows.

    Attributes:
        weights: [B, K], likeliest first.
        indices: Which mode each row is.
        offsets: [·, T·d] whitened centres.
        scales: [·, T·d].
        condition: [·, width] for the denoiser and the head.
        unguided: The same without the items, if guidance is on.
    """

    weights: Tensor
    indices: Tensor
    offsets: Tensor
    scales: Tensor
    condition: Tensor
    unguided: Tensor | None


class Scope(Network):
    """Predicts [T, d] trajectories, in whatever frame and unit it was trained on.

    The denoiser and the head see each step's surprise: what is left of it given its mode and the
    two steps before, in units of that mode's scale. The map is banded, so the precision keeps its
    structure when it is undone.
    """

    config_type = ScopeCfg
    cfg: ScopeCfg
    centres: Tensor
    colouring: Tensor
    log_scales: Tensor

    def __init__(self, cfg: ScopeCfg) -> None:
        super().__init__()
        self.cfg = cfg
        self.backbone = Backbone(cfg)
        self.head = PrecisionHead(cfg)
        self.register_buffer("centres", torch.zeros(cfg.modes, cfg.size, dtype=torch.float64))
        self.register_buffer("colouring", torch.eye(cfg.size, dtype=torch.float64))
        self.register_buffer("log_scales", torch.zeros(cfg.steps, dtype=torch.float64))

    def forward(self, context: Context) -> Mixture:
        """Calibrated tubes of the likeliest modes, with their joint covariance."""
        modes = self.modes(context)
        anchors = self.decode(modes)
        root = torch.linalg.cholesky(self.head(anchors, modes.condition, torch.float64))
        colouring = modes.scales[..., None] * self.colouring.T
        spread = torch.linalg.solve_triangular(root, colouring, upper=False)
        covariance = (spread.mT @ spread).unflatten(0, modes.weights.shape)
        mixture = Mixture(modes.weights, self.trajectories(modes, anchors), covariance)
        return mixture.inflated(self.log_scales)

    def marginals(self, context: Context) -> tuple[Array, Array, Array]:
        """The same tubes, faster: weights [B, K], means [B, K, T, d] and [B, K, T, d, d]."""
        modes = self.modes(context)
        anchors = self.decode(modes)
        parts = *self.head.factors(anchors, modes.condition), modes.scales
        diagonal, entries, low_rank, scales = (
            np.ascontiguousarray(np.moveaxis(part.numpy(), 0, -1), np.float64) for part in parts
        )
        places, dim = self.head.band.numpy(), self.cfg.dim
        blocks = banded_marginals(
            diagonal, entries, low_rank, scales, places, self._whitening, RIDGE, dim
        )
        blocks *= np.exp(self.log_scales.numpy())[:, None, None]
        means = self.trajectories(modes, anchors).numpy()
        return modes.weights.numpy(), means, blocks.reshape(*means.shape, dim)

    def modes(self, context: Context) -> Modes:
        """Choose the modes, and place them."""
        backbone = self.backbone
        encoded = backbone.encoder(context)
        logits, indices = backbone.mode_logits(encoded).topk(self.cfg.kept_modes)
        offsets, scales = backbone.place(encoded)
        unguided = None
        if self.cfg.guidance != 1:
            blank = backbone.encoder(context.without_items())
            offsets = torch.lerp(backbone.place(blank)[0], offsets, self.cfg.guidance)
            unguided = backbone.condition(blank[:, None], indices).flatten(0, 1)
        chosen = indices[..., None].expand(-1, -1, self.cfg.size)
        return Modes(
            logits.double().softmax(-1),
            indices.flatten(),
            offsets.gather(1, chosen).flatten(0, 1),
            scales.gather(1, chosen).flatten(0, 1),
            backbone.condition(encoded[:, None], indices).flatten(0, 1),
            unguided,
        )

    def decode(self, modes: Modes, noise: Tensor | None = None) -> Tensor:
        """Surprises [B·K, T·d] of the anchors, or of draws from unit `noise`."""
        guide = None if modes.unguided is None else (modes.unguided, self.cfg.guidance)
        return self.backbone.decode(modes.condition, noise, guide)

    def trajectories(self, modes: Modes, surprises: Tensor) -> Tensor:
        """Surprises [B·K, T·d] as trajectories [B, K, T, d]."""
        whitened = torch.addcmul(modes.offsets, modes.scales, surprises).double()
        flat = torch.addmm(self.centres[modes.indices], whitened, self.colouring.T)
        return flat.view(*modes.weights.shape, self.cfg.steps, self.cfg.dim)

    @cached_property
    def _whitening(self) -> Array:
        width = min((self.cfg.memory + 1) * self.cfg.dim, self.cfg.size)
        return lower_band(np.linalg.inv(self.colouring.numpy()), width)
