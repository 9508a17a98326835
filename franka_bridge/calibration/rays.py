"""Where rays meet solids."""

from collections.abc import Sequence

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.solids import Solid

ROUND_AXES = {"box": 0, "cylinder": 2, "sphere": 3}
"""How many of a shape's leading axes are curved; the rest end in flat faces."""


def ranges_to(solids: Sequence[Solid], origin: Array, directions: Array) -> Array:
    """Distance [solids, N] from [3] or [N, 3] along unit directions [N, 3]; infinite for a miss."""
    ranges = [_range_to(solid, origin, directions) for solid in solids]
    return np.reshape(ranges, (len(solids), len(directions)))


def _range_to(solid: Solid, origin: Array, directions: Array) -> Array:
    half, curved = np.array(solid.size) / 2, ROUND_AXES[solid.shape]
    start = (origin - solid.position) @ solid.rotation / half
    along = directions @ solid.rotation / half + 1e-12
    planes = (np.array([-1, 1])[:, None, None] - start[..., curved:]) / along[:, curved:]
    enter, leave = planes.min(0).max(1, initial=0), planes.max(0).min(1, initial=np.inf)
    if curved:
        start, along = start[..., :curved], along[:, :curved]
        squared = (along**2).sum(1)
        middle = -(along * start).sum(1) / squared
        chord = middle**2 - ((start**2).sum(-1) - 1) / squared
        half_chord = np.sign(chord) * np.sqrt(np.abs(chord))
        enter = np.maximum(enter, middle - half_chord)
        leave = np.minimum(leave, middle + half_chord)
    return np.where(enter <= leave, enter, np.inf)
