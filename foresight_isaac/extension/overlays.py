"""A command's plan and tubes as lines in the world. Tubes are drawn at one standard deviation."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array, unit_circle
from foresight_isaac.core.messages import Command
from foresight_isaac.core.solids import Solid
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.panda import tool_point

FORECASTS, PLAN, ROLLOUTS = "Forecast tubes", "Plan", "Best rollouts"
REFERENCE, HANDS, OUTLINE = "Arm's reference and tube", "Hand's tube", "Preview of your stage"
OVERLAYS = (FORECASTS, PLAN, ROLLOUTS, REFERENCE, HANDS, OUTLINE)

_ORANGE, _BLUE, _RED = (0.95, 0.5, 0.1), (0.1, 0.45, 0.95), (0.9, 0.1, 0.15)
_PURPLE, _CYAN = (0.7, 0.25, 0.85), (0.0, 0.85, 0.85)
_CIRCLE = unit_circle(16)[np.arange(17) % 16]  # Closed, to be drawn as a line.
_HEIGHT_M, _LEAST_WEIGHT, _MOST_RINGS = 0.05, 0.05, 12


class Stroke(NamedTuple):
    """Lines through `points` [..., L, 3], with an RGBA colour and a width in pixels."""

    points: Array
    colour: tuple[float, ...]
    width: float


def strokes(command: Command, shown: Collection[str]) -> Iterator[Stroke]:
    """The lines of the overlays named in `shown`."""
    is_arm = len(command.velocity) > 2
    to_world = tool_point if is_arm else _above_floor
    if command.tubes is not None and (REFERENCE if is_arm else FORECASTS) in shown:
        yield from _tubes(command.tubes, to_world, _ORANGE)
    if command.hand_tubes is not None and HANDS in shown:
        yield from _tubes(command.hand_tubes, np.asarray, _PURPLE)
    if command.rollouts is not None and ROLLOUTS in shown:
        yield Stroke(to_world(command.rollouts), (*_BLUE, 0.3), 1)
    if command.plan is not None and PLAN in shown:
        yield Stroke(to_world(command.plan), (*(_BLUE if command.feasible else _RED), 1), 4)


def wall_strokes(walls: Array, heights: tuple[float, float]) -> Iterator[Stroke]:
    """Walls [W, 4], each as a rectangle between two heights."""
    for ends in walls.reshape(-1, 2, 2):
        corners = np.column_stack([ends[[0, 1, 1, 0, 0]], np.take(heights, [0, 0, 1, 1, 0])])
        yield Stroke(corners, (*_CYAN, 1), 2)


def solid_strokes(solid: Solid) -> Iterator[Stroke]:
    """A wire frame: opposite faces of a box, and rings round what is round."""
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
    for axis in range(3):
        is_cut = solid.shape == "sphere" or (solid.shape == "cylinder" and axis < 2)
        is_round = solid.shape == "sphere" or (solid.shape == "cylinder" and axis == 2)
        for side in (0,) if is_cut else (-1, 1):
            unit = np.insert(_CIRCLE if is_round else square, axis, side, axis=1)
            points = (unit * solid.size / 2) @ solid.rotation.T + solid.position
            yield Stroke(points, (*_CYAN, 1), 2)


def _tubes(
    tubes: Tubes, to_world: Callable[[Array], Array], colour: tuple[float, ...]
) -> Iterator[Stroke]:
    stride, likely = -(-len(tubes.times) // _MOST_RINGS), tubes.weights > _LEAST_WEIGHT
    means, origins = tubes.means[likely], tubes.origins[likely.nonzero()[0]]
    paths = to_world(np.concatenate([origins[:, None], means], 1))
    rings = _rings(means[:, ::stride], tubes.covariances[likely][:, ::stride], to_world)
    for mode, strength in enumerate(np.sqrt(tubes.weights[likely]).tolist()):
        yield Stroke(paths[mode], (*colour, strength), 2)
        yield Stroke(rings[mode], (*colour, strength / 2), 1)


def _rings(means: Array, covariances: Array, to_world: Callable[[Array], Array]) -> Array:
    """Principal ellipses [M, T, 1 or 3, L, 3] of Gaussians [M, T, d], carried into the world."""
    dim = means.shape[2]
    nudged = to_world(means[:, :, None] + 1e-5 * np.eye(dim + 1, dim, k=-1))
    slopes = (nudged[:, :, 1:] - nudged[:, :, :1]) / 1e-5
    variances, axes = np.linalg.eigh(slopes.swapaxes(2, 3) @ covariances @ slopes)
    radii = axes.swapaxes(2, 3) * np.sqrt(variances.clip(0))[..., None]
    planes = [[1, 2]] if dim == 2 else [[1, 2], [0, 2], [0, 1]]
    return nudged[:, :, None, :1] + _CIRCLE @ radii[:, :, planes]


def _above_floor(points: Array) -> Array:
    return np.concatenate([points, np.full_like(points[..., :1], _HEIGHT_M)], axis=-1)
