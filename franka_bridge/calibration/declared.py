"""The scene as a scenario file declares it, with nothing left to a seed."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.loading import ScenarioFile, naming
from foresight_isaac.scenario.shelf import ShelfScenario
from foresight_isaac.scenario.shelf_layout import ShelfLayout, draw_shelf_layout
from franka_bridge.calibration.poses import pose_of, transform
from franka_bridge.calibration.records import fingerprint


def declared_layout(scenario_file: ScenarioFile) -> ShelfLayout:
    """The layout without any scatter."""
    scenario = scenario_file.settings
    if not isinstance(scenario, ShelfScenario):
        raise InputError(f"{scenario_file.path}: only a shelf scenario can be calibrated")
    obstacles = tuple(replace(obstacle, scatter=(0, 0, 0)) for obstacle in scenario.obstacles)
    fixed = replace(scenario, obstacles=obstacles, place=replace(scenario.place, scatter=(0, 0)))
    with naming(scenario_file.path):
        return draw_shelf_layout(fixed, seed=0)


def declared_solids(scenario: ShelfScenario) -> list[Solid]:
    """The table, the boards and the obstacles, in that order."""
    return [
        Solid(name=s.name, shape=s.shape, size=s.size, position=s.position, rpy=s.rpy)
        for s in (scenario.table, *scenario.boards, *scenario.obstacles)
    ]


def measured_place(scenario: ShelfScenario, measured: Sequence[Solid]) -> Array:
    """The place [3], carried along with the solid that it is on."""
    place, written = np.array(scenario.place.position), declared_solids(scenario)
    foot = place - [0, 0, scenario.object.radius]
    under = int(np.argmin([abs(solid.distance(foot)) for solid in written]))
    return transform(pose_of(measured[under]) @ np.linalg.inv(pose_of(written[under])), place)


def declared_fingerprint(scenario: ShelfScenario) -> str:
    """Changes with the solids or the object, but not with the place or the planner's settings."""
    solids = [asdict(solid) for solid in declared_solids(scenario)]
    return fingerprint([solids, scenario.object.position, scenario.object.radius])
