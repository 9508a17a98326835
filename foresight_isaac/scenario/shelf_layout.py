"""A shelf scenario with every random choice made."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import ArmObservation
from foresight_isaac.core.settings import SettingError
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel, pack_solids
from foresight_isaac.geometry.spheres import SCENE, SELF, panda_body
from foresight_isaac.scenario.shelf import ObstacleCfg, ShelfScenario

_RESTING_M = 0.002
_GRID = np.array(list(itertools.product(np.linspace(-0.5, 0.5, 9), repeat=3)))


@dataclass(frozen=True, kw_only=True)
class ShelfLayout:
    """One episode's scene.

    Attributes:
        solids: The table, the boards and the obstacles, in that order.
        start: [7] joints.
        target: [3] the object's centre.
        place: [3] where it should go.
        supports: Indices of the solids that the object rests on, at either.
    """

    scenario: ShelfScenario
    solids: tuple[Solid, ...]
    start: Array
    target: Array
    place: Array
    supports: tuple[int, ...]

    def observe(
        self, time: float, joints: Array, speeds: Array, width: float = panda.OPEN_WIDTH
    ) -> ArmObservation:
        """What the controller is told: the arm's state, and the scene as calibrated."""
        return ArmObservation(
            time=time,
            position=joints,
            velocity=speeds,
            gripper_width=width,
            obstacles=self.solids,
            target=self.target,
            target_radius=self.scenario.object.radius,
            place=self.place,
        )


def draw_shelf_layout(scenario: ShelfScenario, seed: int) -> ShelfLayout:
    """Make the scenario's random choices, and refuse a scene that is impossible as written."""
    scenario.site.check_surveyed(scenario.stage)
    rng = np.random.default_rng(seed)
    target = np.array(scenario.object.position)
    place = scenario.place.position + rng.uniform(-1, 1, 3) * [*scenario.place.scatter, 0]
    fixed = [scenario.table, *scenario.boards]
    obstacles = list(scenario.obstacles)
    for index, obstacle in enumerate(obstacles):
        if any(obstacle.scatter):
            others = [o for i, o in enumerate(obstacles) if i < index or not any(o.scatter)]
            spots = np.array([target, place])
            obstacles[index] = _scatter(scenario, index, [*fixed, *others], spots, rng)
    solids = (*fixed, *obstacles)
    start = np.array(scenario.robot.start or panda.HOME)
    _check_start(scenario, start, solids)
    supports = [
        *_supports("object.position", target, scenario.object.radius, solids),
        *_supports("place.position", place, scenario.object.radius, solids),
    ]
    return ShelfLayout(
        scenario=scenario,
        solids=solids,
        start=start,
        target=target,
        place=place,
        supports=tuple(supports),
    )


def rearranged(layout: ShelfLayout, solids: tuple[Solid, ...], place: Array) -> ShelfLayout:
    """The layout after someone has moved things. Whether it is still possible is not checked."""
    radius = layout.scenario.object.radius
    supports = [i for centre in (layout.target, place) for i in _beneath(centre, radius, solids)]
    return replace(layout, solids=solids, place=place, supports=tuple(supports))


def _scatter(
    scenario: ShelfScenario, index: int, others: list[Solid], spots: Array, rng: Generator
) -> ObstacleCfg:
    obstacle, room = scenario.obstacles[index], scenario.object.radius + scenario.object.keep_clear
    (x, y, z), (roll, pitch, yaw) = obstacle.position, obstacle.rpy
    for _ in range(200):
        dx, dy, turn = rng.uniform(-1, 1, 3) * obstacle.scatter
        moved = replace(obstacle, position=(x + dx, y + dy, z), rpy=(roll, pitch, yaw + turn))
        points = (_GRID * moved.size) @ moved.rotation.T + moved.position
        points = points[moved.distance(points) < 1e-6]
        overlaps = any(other.distance(points).min() < -_RESTING_M for other in others)
        if not overlaps and moved.distance(spots).min() >= room:
            return moved
    raise SettingError(
        f"obstacles[{index}].scatter",
        "every pose tried overlaps another solid, or is within object.keep_clear of the object",
    )


def _supports(key: str, centre: Array, radius: float, solids: tuple[Solid, ...]) -> list[int]:
    for solid in solids:
        if solid.distance(centre) < radius - _RESTING_M:
            raise SettingError(
                key,
                f"the object would be inside {solid.name!r}; "
                f"its centre must be its radius, {radius:g} m, above a surface",
            )
    found = _beneath(centre, radius, solids)
    if not found:
        raise SettingError(
            key,
            f"nothing supports the object at {centre.round(3).tolist()}; "
            f"its centre must be its radius, {radius:g} m, above a surface",
        )
    return found


def _beneath(centre: Array, radius: float, solids: tuple[Solid, ...]) -> list[int]:
    foot = centre - [0, 0, radius]
    return [i for i, solid in enumerate(solids) if solid.distance(foot) < _RESTING_M]


def _check_start(scenario: ShelfScenario, start: Array, solids: tuple[Solid, ...]) -> None:
    for joint, (angle, low, high) in enumerate(zip(start, panda.LOWER, panda.UPPER, strict=True)):
        if not low <= angle <= high:
            problem = f"expected radians from {low:g} to {high:g}, got {angle:g}"
            raise SettingError(f"robot.start[{joint}]", problem)
    body = panda_body(scenario.robot.mounts)
    for solid in solids:
        gaps = CollisionModel(body, pack_solids([solid])).clearances(start[None], 0.01)[0]
        if gaps[SCENE] < 0 or gaps[SELF] < 0:
            other = repr(solid.name) if gaps[SCENE] < 0 else "itself"
            raise SettingError("robot.start", f"the arm starts inside {other}; give a clear pose")
