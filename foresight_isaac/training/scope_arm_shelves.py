"""Random shelves, and demonstrations in them for the arm's prior."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from foresight_isaac.control.arm.cell import GUARD_MARGIN
from foresight_isaac.control.arm.grasps import GRID, Grasp
from foresight_isaac.control.arm.paths import WAYPOINTS
from foresight_isaac.control.arm.prior import describe, straight_line
from foresight_isaac.control.arm.task_plan import TaskPlanner
from foresight_isaac.control.arm.transits import Router, Transit
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.polyline import resample
from foresight_isaac.scenario.shelf import ShelfScenario
from foresight_isaac.scenario.shelf_layout import ShelfLayout, draw_shelf_layout
from foresight_isaac.training.scope import Examples

FRONT_YAW, SIDE_YAW = np.radians([12, 22])
"""An approach is from the front within the first of these, and from a side beyond the second."""
_AMONG_BEST = 3
_MIRROR, _MIRROR_SHIFT = np.array([-1, 1, -1, 1, -1, 1, -1]), np.pi / 2 * np.eye(7)[6]


def demonstrate(rng: Generator) -> list[Examples]:
    """In one shelf: an approach from the front, one from a side with room, and their carries."""
    layout = random_shelf(rng)
    seen, router = layout.observe(0.0, layout.start, np.zeros(7)), Router(GUARD_MARGIN, None, rng)
    planner, examples = TaskPlanner(layout.scenario.robot, router), []
    picks, releases = planner.grasps_at(seen, layout.target), planner.releases(seen)
    grid = GRID + rng.normal(0, 0.04, GRID.shape)
    grasps = picks.everywhere(layout.start, grid)
    front = [grasp for grasp in grasps if abs(grasp.yaw) < FRONT_YAW]
    side = [grasp for grasp in grasps if abs(grasp.yaw) > SIDE_YAW]
    for choices in filter(None, (front, side)):
        pick = _one_of(choices, rng)
        way = router.search(picks.empty, layout.start, pick.withdraw[-1])
        examples += _examples(way, pick, picks.facing(), layout.solids, loaded=False)
        if choices := releases.everywhere(pick.lift[-1], grid[np.abs(GRID[:, 2]) < 0.1]):
            release = _one_of(choices, rng)
            way = router.search(releases.loaded, pick.lift[-1], release.lift[-1])
            examples += _examples(way, release, releases.facing(), layout.solids, loaded=True)
    return examples


def _one_of(grasps: list[Grasp], rng: Generator) -> Grasp:
    return grasps[rng.integers(min(len(grasps), _AMONG_BEST))]


def _examples(
    way: Transit | None, grasp: Grasp, facing: Array | None, solids: tuple[Solid, ...], loaded: bool
) -> list[Examples]:
    """A path that could be smoothed, and its mirror image."""
    if way is None or facing is None or len(way.path) != WAYPOINTS:
        return []
    poses = np.vstack([resample(way.path, WAYPOINTS), grasp.withdraw[0], facing])
    gripping = np.append(np.full(WAYPOINTS - 1, loaded), not loaded)
    examples = []
    for joints, scene in ((poses, solids), (poses * _MIRROR + _MIRROR_SHIFT, _mirrored(solids))):
        features, items = describe(joints[0], joints[-1], scene, loaded)
        detour = np.column_stack([joints[1:-1], gripping]) - straight_line(joints[0], joints[-1])
        examples.append(Examples(features[None], items[None], detour[None]))
    return examples


def _mirrored(solids: tuple[Solid, ...]) -> tuple[Solid, ...]:
    return tuple(
        replace(s, position=(s.position[0], -s.position[1], s.position[2]), rpy=(0, 0, -s.rpy[2]))
        for s in solids
    )


def random_shelf(rng: Generator) -> ShelfLayout:
    """A two-level shelf in front of the arm, with the object among three boxes on the lower."""
    while True:
        with contextlib.suppress(InputError):
            scenario = ShelfScenario.from_table(_shelf_table(rng))
            return draw_shelf_layout(scenario, int(rng.integers(2**32)))


def _shelf_table(rng: Generator) -> dict[str, Any]:
    uniform, board = rng.uniform, 0.02
    front, depth, width, side = (
        uniform(0.46, 0.6),
        uniform(0.3, 0.38),
        uniform(0.75, 1.0),
        uniform(-0.08, 0.08),
    )
    lower = uniform(0.08, 0.2)
    upper = lower + uniform(0.38, 0.48)
    top, middle = upper + uniform(0.3, 0.4), front + depth / 2
    boards = [([depth, width, board], [middle, side, z - board / 2]) for z in (lower, upper, top)]
    boards += [
        ([depth, board, top], [middle, side + s * (width + board) / 2, top / 2]) for s in (1, -1)
    ]
    boards.append(([board, width, top], [front + depth + board / 2, side, top / 2]))

    x, y, stand = front + uniform(0.12, 0.22), side + uniform(-0.1, 0.1), uniform(0.07, 0.12)
    obstacles: list[dict[str, Any]] = [
        {"shape": "cylinder", "size": [0.08, 0.08, stand], "position": [x, y, lower + stand / 2]}
    ]
    for dx, dy, height in ((-0.05, 0.22, 0.22), (-0.05, -0.22, 0.22), (-0.14, 0, stand)):
        size = [uniform(0.04, 0.07), uniform(0.1, 0.16), height * uniform(0.75, 1.2)]
        position = [x + dx, y + dy, lower + size[2] / 2]
        obstacles.append({"size": size, "position": position, "scatter": [0.03, 0.06, 0.6]})
    return {
        "robot": {"start": panda.HOME + rng.normal(0, 0.12, 7) * rng.integers(2)},
        "table": {"size": [1.6, 1.6, 0.04], "position": [0.4, 0, -0.02]},
        "boards": [{"size": size, "position": position} for size, position in boards],
        "obstacles": obstacles,
        "object": {"position": [x, y, lower + stand + 0.025]},
        "place": {
            "position": [front + uniform(0.06, 0.16), side, upper + 0.025],
            "scatter": [0, 0.18],
        },
    }
