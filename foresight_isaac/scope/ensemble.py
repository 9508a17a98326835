"""The baseline that SCOPE replaces: many diffusion samples, and a mixture fitted to them (D.2)."""

import torch

from foresight_isaac.scope.config import Context
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.model import Modes, Scope

_RIDGE = 0.05
"""In units of a mode's own scale. Without it, a few samples give a singular covariance."""


def ensemble(model: Scope, context: Context, samples: int, generator: torch.Generator) -> Mixture:
    """Share `samples` draws among the likeliest modes, and fit a full Gaussian to each mode's."""
    modes = model.modes(context)
    rows, size = modes.offsets.shape
    each = max(-(-samples // modes.weights.shape[1]), 2)
    repeated = Modes._make(
        part if part is None else part.repeat_interleave(each, 0) for part in modes
    )
    noise = torch.randn(rows * each, size, generator=generator).to(modes.offsets)
    draws = model.decode(repeated, noise).view(rows, each, size)
    centre = draws.mean(1)
    spread = (draws - centre[:, None]).double()
    covariance = spread.mT @ spread / (each - 1) + _RIDGE * torch.eye(size).to(spread)
    colouring = model.colouring * modes.scales[:, None]
    return Mixture(
        modes.weights,
        model.trajectories(modes, centre),
        (colouring @ covariance @ colouring.mT).unflatten(0, modes.weights.shape),
    )
