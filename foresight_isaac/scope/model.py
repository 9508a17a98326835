"""SCOPE at run time: one decode and one head evaluation give a mixture of tubes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.blas import one_thread
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.weights import read_weights
from foresight_isaac.scope.backbone import Backbone
from foresight_isaac.scope.banded import banded_marginals, lower_band
from foresight_isaac.scope.config import Context, ScopeCfg
from foresight_isaac.scope.layers import Stored
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.precision import RIDGE, PrecisionHead

_SINCE_FORMAT_1 = ("backbone.encoder.attended", "backbone.encoder.attention", "backbone.placement")
"""Layers that its files lack. At zero they do nothing."""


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

    weights: Array
    indices: Array
    offsets: Array
    scales: Array
    condition: Array
    unguided: Array | None


class Scope:
    """Predicts [T, d] trajectories, in whatever frame and unit it was trained on.

    The denoiser and the head see each step's surprise: what is left of it given its mode and the
    two steps before, in units of that mode's scale. The map is banded, so the precision keeps its
    structure when it is undone.

    Attributes:
        tensors: All that a weights file holds.
        colouring: [T·d, T·d] undoes that map.
        log_scales: [T] the calibration. It is one of the tensors, and may be changed in place.
    """

    def __init__(self, cfg: ScopeCfg, layers: Stored) -> None:
        self.cfg, self.tensors = cfg, layers.tensors
        self._backbone, self._head = Backbone(cfg, layers), PrecisionHead(cfg, layers)
        self._centres = layers.tensor("centres", cfg.modes, cfg.size)
        self.colouring = layers.tensor("colouring", cfg.size, cfg.size)
        self.log_scales = layers.tensor("log_scales", cfg.steps)
        width = min((cfg.memory + 1) * cfg.dim, cfg.size)
        self._whitening = lower_band(np.linalg.inv(self.colouring), width)

    @classmethod
    def load(cls, model: str, path: Path | str | None = None) -> "Scope":
        """Read the weights of `model` from `path`, or the shipped ones."""
        header, tensors = read_weights(model, path)
        layers = Stored(tensors, _SINCE_FORMAT_1 if header["format_version"] == 1 else ())
        try:
            scope = cls(ScopeCfg.from_table(header["config"]), layers)
            if layers.unread:
                raise InputError(f"it has no place for {min(layers.unread)}")
        except InputError as error:
            raise InputError(f"{path}: the tensors do not fit their config: {error}") from None
        return scope

    def __call__(self, context: Context) -> Mixture:
        """Calibrated tubes of the likeliest modes, with their joint covariance."""
        with one_thread():
            modes = self.modes(context)
            anchors = self.decode(modes)
            factors = self._head.factors(anchors, modes.condition)
            precise = factors._replace(diagonal=factors.diagonal.astype(np.float64))
            root = np.linalg.cholesky(self._head.dense(precise))
            spread = np.linalg.solve(root, modes.scales[..., None] * self.colouring.T)
            covariance = spread.swapaxes(1, 2) @ spread
            return self.mixture(modes, anchors, covariance).inflated(self.log_scales)

    def marginals(self, context: Context) -> tuple[Array, Array, Array]:
        """The same tubes, faster: weights [B, K], means [B, K, T, d] and [B, K, T, d, d]."""
        with one_thread():
            modes = self.modes(context)
            anchors = self.decode(modes)
            diagonal, entries, low_rank = self._head.factors(anchors, modes.condition)
            means = self._trajectories(modes, anchors)
        parts = diagonal.T, entries.T, low_rank.transpose(1, 2, 0), modes.scales.T
        diagonal, entries, low_rank, scales = (part.astype(np.float64, "C") for part in parts)
        places, dim = self._head.band, self.cfg.dim
        blocks = banded_marginals(
            diagonal, entries, low_rank, scales, places, self._whitening, RIDGE, dim
        )
        blocks *= np.exp(self.log_scales)[:, None, None]
        return modes.weights, means, blocks.reshape(*means.shape, dim)

    def modes(self, context: Context) -> Modes:
        """Choose the modes, and place them."""
        backbone, cfg = self._backbone, self.cfg
        context = Context(*(part.astype(np.float32, copy=False) for part in context))
        encoded = backbone.encoder(context)
        logits = backbone.mode_logits(encoded)
        indices = (-logits).argsort(1, kind="stable")[:, : cfg.kept_modes].ravel()
        rows = np.arange(len(logits)).repeat(cfg.kept_modes)
        kept = logits[rows, indices].reshape(-1, cfg.kept_modes).astype(np.float64)
        odds, (offsets, scales) = np.exp(kept - kept[:, :1]), backbone.place(encoded)
        unguided = None
        if cfg.guidance != 1:
            blank = backbone.encoder(context.without_items())
            plain = backbone.place(blank)[0]
            offsets = plain + cfg.guidance * (offsets - plain)
            unguided = backbone.condition(blank[rows], indices)
        return Modes(
            odds / odds.sum(1, keepdims=True),
            indices,
            offsets[rows, indices],
            scales[rows, indices],
            backbone.condition(encoded[rows], indices),
            unguided,
        )

    def decode(self, modes: Modes, noise: Array | None = None) -> Array:
        """Surprises [B·K, T·d] of the anchors, or S draws for each from `noise` [B·K·S, T·d]."""
        guide = None if modes.unguided is None else (modes.unguided, self.cfg.guidance)
        return self._backbone.decode(modes.condition, noise, guide)

    def mixture(self, modes: Modes, surprises: Array, covariance: Array) -> Mixture:
        """The modes, moved by surprises [B·K, T·d], with covariances [B·K, T·d, T·d]."""
        joint = covariance.reshape(*modes.weights.shape, self.cfg.size, self.cfg.size)
        return Mixture(modes.weights, self._trajectories(modes, surprises), joint)

    def _trajectories(self, modes: Modes, surprises: Array) -> Array:
        whitened = (modes.offsets + modes.scales * surprises).astype(np.float64)
        flat = self._centres[modes.indices] + whitened.dot(self.colouring.T)
        return flat.reshape(*modes.weights.shape, self.cfg.steps, self.cfg.dim)
