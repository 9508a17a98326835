"""`foresight train scope-arm`: demonstrations from RRT-Connect, in randomly sized shelves."""

import contextlib
from typing import Any

import numpy as np
from numpy.random import Generator

from foresight_isaac.control.arm.cell import GUARD_MARGIN
from foresight_isaac.control.arm.grasps import find_grasps
from foresight_isaac.control.arm.paths import WAYPOINTS
from foresight_isaac.control.arm.prior import FRACTIONS, describe, straight_line
from foresight_isaac.control.arm.task_plan import TaskPlanner
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.progress import progress
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.polyline import resample
from foresight_isaac.scenario.shelf import ShelfScenario
from foresight_isaac.scenario.shelf_layout import ShelfLayout, draw_shelf_layout
from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.model import Scope
from foresight_isaac.training.job import Job
from foresight_isaac.training.scope import Examples, Recipe, fit_scope, score_scope


def train(job: Job) -> tuple[Scope, dict[str, Any]]:
    """Shelves are split 80/10/10 into training, calibration and test."""
    rng = np.random.default_rng(job.seed)
    scenes = [_demonstrate(rng) for _ in progress(range(job.scaled(3000, 20)), "Demonstrating")]
    held = len(scenes) // 10
    training, calibration, test = (
        Examples.join([part for scene in split for part in scene])
        for split in (scenes[2 * held :], scenes[:held], scenes[held : 2 * held])
    )
    cfg = ScopeCfg(
        steps=len(FRACTIONS),
        dim=7,
        dt=1 / (WAYPOINTS - 1),
        features=training.features.shape[1],
        item_features=training.items.shape[2],
        modes=4,
        kept_modes=2,
        width=192,
        bandwidth=1,
        rank=8,
    )
    recipe = Recipe(
        backbone_steps=job.scaled(12_000),
        head_steps=job.scaled(1000),
        head_batch=48,
        levels=(0.3, 0.6),
        resolution=0.004,
    )
    model, level = fit_scope(cfg, training, calibration.thinned(800), recipe, job.device)
    scores = score_scope(model, training, test.thinned(800))
    return model, {"noise_level": level, "demonstrations": len(training.features) // 2} | scores


def _demonstrate(rng: Generator) -> list[Examples]:
    """Approaches and carries with some of the best grasps, each also run backwards."""
    layout = random_shelf(rng)
    seen, examples = layout.observe(0.0, layout.start, np.zeros(7)), []
    planner = TaskPlanner(layout.scenario.robot, GUARD_MARGIN, None, rng)
    (empty, loaded), above = (
        planner.models(seen, layout.target),
        layout.place + np.array([0, 0, 0.005]),
    )
    picks = find_grasps(layout.target, empty, loaded, layout.start, 0.005)
    if not picks:
        return []
    places = find_grasps(above, *planner.models(seen, above), picks[0].lift[-1], 0.005)
    for rank in (0, rng.integers(1, 12)) if places else ():
        pick, place = picks[rank % len(picks)], places[rank % len(places)]
        legs = [(loaded, pick.lift[-1], place.lift[-1])]
        legs += [(empty, layout.start, pick.withdraw[-1])] if rank == 0 else []
        for model, start, goal in legs:
            transit = planner.connect(model, start, goal, layout.solids, model is loaded)
            if transit is not None and len(transit.path) == WAYPOINTS:
                for path in (
                    resample(transit.path, WAYPOINTS),
                    resample(transit.path[::-1], WAYPOINTS),
                ):
                    features, items = describe(path[0], path[-1], layout.solids, model is loaded)
                    detour = path[1:-1] - straight_line(path[0], path[-1])
                    examples.append(Examples(features[None], items[None], detour[None]))
    return examples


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
