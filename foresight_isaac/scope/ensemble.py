"""The baseline that SCOPE replaces: many diffusion samples, and a mixture fitted to them (D.2)."""

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.blas import one_thread
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.model import Modes, Scope

_RIDGE = 0.05
"""In units of a mode's own scale. Without it, a few samples give a singular covariance."""
_CACHED_DRAWS = 260
"""So many are decoded together, which is the fastest: their layers stay in the cache."""


def ensemble(model: Scope, context: Context, samples: int, rng: Generator) -> Mixture:
    """Share `samples` draws among the likeliest modes, and fit a full Gaussian to each mode's."""
    with one_thread():
        modes = model.modes(context)
        rows, size = modes.offsets.shape
        each = max(-(-samples // modes.weights.shape[1]), 2)
        draws = rng.standard_normal((rows, each, size), np.float32)
        for first in range(0, rows, together := max(_CACHED_DRAWS // each, 1)):
            part = slice(first, first + together)
            some = Modes._make(field if field is None else field[part] for field in modes)
            draws[part] = model.decode(some, draws[part].reshape(-1, size)).reshape(-1, each, size)
        centre = draws.mean(1)
        spread = (draws - centre[:, None]).astype(np.float64)
        covariance = spread.swapaxes(1, 2) @ spread / (each - 1) + _RIDGE * np.eye(size)
        colouring = model.colouring * modes.scales[:, None]
        return model.mixture(modes, centre, colouring @ covariance @ colouring.swapaxes(1, 2))
