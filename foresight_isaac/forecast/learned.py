"""What LinRes and the residual model share: a physics prior plus a learned correction."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.blas import one_thread
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.settings import Settings, Weight
from foresight_isaac.forecast import context
from foresight_isaac.forecast.social_force import (
    DT,
    STEPS,
    nearest_neighbours,
    roll_out,
    velocities_of,
)
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.scope.layers import Layer, Layers, Stored

LOG_SPREADS = (-5.0, 2.0)
"""Bounds on the logarithm of a person's deviation, relative to the model's `error_std`."""


class ResponseCfg(Settings):
    """The settings that the weights were trained with, and are only valid with."""

    sfm_k_robot: Weight = 0.0
    """Strength of the robot's force in the prior, in m/s²."""
    context: Literal["card", "wide"] = "card"
    """The card's features and prior, or the wider view with the steady prior and own spreads."""
    heading_aligned: bool = True
    """Turn the card's features to each person's heading. The wide view always is."""

    @property
    def wide(self) -> bool:
        """Whether the context is the wide one."""
        return self.context == "wide"

    @property
    def features(self) -> int:
        """Inputs of each network."""
        return context.WIDE_FEATURES if self.wide else context.CARD_FEATURES

    def widths(self) -> dict[str, tuple[int, ...]]:
        """The layers of each network, by its name in the weights file."""
        widths: dict[str, tuple[int, ...]] = {"residual": (self.features, 128, 128, 2 * STEPS)}
        if self.wide:
            widths["spread"] = self.features, 64, 2 * STEPS
        return widths

    def networks(self, layers: Layers) -> dict[str, Layer]:
        """Those networks."""
        widths = self.widths().items()
        return {name: layers.mlp(name, *each, activation="relu") for name, each in widths}


class Inputs(NamedTuple):
    """For N people.

    Attributes:
        features: [N, F] in each person's frame.
        headings: [N] each frame's x axis, as a unit complex number.
        prior: [N, 8, 2] offsets in world axes.
        response: [N, 16, 16] the prior's derivative with respect to the plan, if asked for.
    """

    features: Array
    headings: Array
    prior: Array
    response: Array


def model_inputs(
    tracks: Tracks, robot: Array, walls: Array, plan: Array, cfg: ResponseCfg, *, derive: bool
) -> Inputs:
    """With `derive`, the features omit the plan [8, 2], which then acts by the prior alone."""
    positions, velocities = tracks.positions, velocities_of(tracks.history, cfg.wide)
    neighbours = nearest_neighbours(positions)
    if cfg.wide:
        shown = np.zeros_like(plan) if derive else plan
        seen = context.wide_context(tracks, velocities, neighbours, robot, shown, walls)
    else:
        seen = context.card_context(tracks.history, neighbours, robot, cfg.heading_aligned)
    crowd = positions, velocities, neighbours
    return Inputs(*seen, *roll_out(*crowd, robot + plan, cfg.sfm_k_robot, cfg.wide, derive))


class Corrected:
    """A forecaster that adds a network's output to the prior."""

    dt, responds = DT, True

    def __init__(
        self, cfg: ResponseCfg, tensors: Mapping[str, Array], source: Path | str | None
    ) -> None:
        self.cfg = cfg
        self.history_steps = context.WIDE_HISTORY if cfg.wide else context.CARD_HISTORY
        try:
            self._nets = cfg.networks(layers := Stored(tensors))
            self._std = layers.tensor("error_std", STEPS).astype(np.float64)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def _inputs(
        self, tracks: Tracks, robot: Array, walls: Array, plan: Array, *, derive: bool
    ) -> Inputs:
        if tracks.history.shape[1] < self.history_steps:
            raise InputError(f"these weights need histories of {self.history_steps} samples")
        return model_inputs(tracks, robot, walls, plan, self.cfg, derive=derive)

    def _run(self, inputs: Inputs) -> dict[str, Array]:
        features = inputs.features.astype(np.float32)
        with one_thread():
            return {name: net(features) for name, net in self._nets.items()}

    def _moments(self, inputs: Inputs, outputs: dict[str, Array]) -> tuple[Array, Array]:
        """Offsets [N, 8, 2] and covariances [N, 8, 2, 2] in world axes."""
        residual = outputs["residual"]
        spread = outputs["spread"] if self.cfg.wide else np.zeros_like(residual)
        return _to_world(inputs.prior, residual, spread, self._std, inputs.headings)


@kernel
def _to_world(
    prior: Array, residual: Array, spread: Array, std: Array, headings: Array
) -> tuple[Array, Array]:
    offsets, covariances = prior.copy(), np.empty((len(prior), STEPS, 2, 2))
    low, high = LOG_SPREADS
    for n, heading in enumerate(headings):
        c, s = heading.real, heading.imag
        for step in range(STEPS):
            x, y = residual[n, 2 * step], residual[n, 2 * step + 1]
            offsets[n, step, 0] += c * x - s * y
            offsets[n, step, 1] += s * x + c * y
            along = (std[step] * np.exp(min(max(spread[n, 2 * step], low), high))) ** 2
            across = (std[step] * np.exp(min(max(spread[n, 2 * step + 1], low), high))) ** 2
            covariances[n, step, 0, 0] = c * c * along + s * s * across
            covariances[n, step, 1, 1] = s * s * along + c * c * across
            covariances[n, step, 0, 1] = covariances[n, step, 1, 0] = c * s * (along - across)
    return offsets, covariances
