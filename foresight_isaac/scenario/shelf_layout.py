"""A shelf scenario with every random choice made."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.settings import SettingError
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel, pack_solids
from foresight_isaac.geometry.spheres import SCENE, SELF, panda_body
from foresight_isaac.scenario.arm_layout import ArmLayout, Stream, check_range
from foresight_isaac.scenario.hand import HandCfg
from foresight_isaac.scenario.hand_routine import Boxes, HandRoutine
from foresight_isaac.scenario.shelf import ObstacleCfg, ShelfScenario

_RESTING_M = 0.002
_NO_ROOM = "every pose tried overlaps another solid, or is within object.keep_clear of the object"
_GRID = np.array(list(itertools.product(np.linspace(-0.5, 0.5, 9), repeat=3)))


@dataclass(frozen=True, kw_only=True)
class ShelfLayout(ArmLayout):
    """One episode's scene.

    Attributes:
        solids: The table, the boards and the obstacles, in that order.
        target: [3] the object's centre.
        place: [3] where it should go.
        supports: Indices of the solids that the object rests on, at either.
    """

    scenario: ShelfScenario
    target: Array
    place: Array
    supports: tuple[int, ...]

    @property
    def landmarks(self) -> Array:
        return np.array([self.target, self.place])

    @property
    def viewing_bearing(self) -> float:
        """From farther behind the arm if there is a hand, so as not to look along its forearm."""
        return super().viewing_bearing - (0.0 if self.scenario.hand is None else 0.3)

    @property
    def boxes(self) -> Boxes:
        """Those that the hand reaches for."""
        return tuple(self.solids[index] for index in self.scenario.box_indices)

    def with_boxes(self, boxes: Boxes) -> "ShelfLayout":
        """The scene after the hand has moved them."""
        moved = dict(zip(self.scenario.box_indices, boxes, strict=True))
        return replace(self, solids=tuple(moved.get(i, s) for i, s in enumerate(self.solids)))

    def miscalibrated(self) -> "ShelfLayout":
        """The place is off by as much as the solid that it is on."""
        errors, solids = self.scene_errors(), super().miscalibrated().solids
        under = _beneath(self.place, self.scenario.object.radius, self.solids)
        place = self.place + (errors[under[0]] if under else 0)
        return replace(self, solids=solids, target=self.target + errors[-1], place=place)

    @property
    def _task(self) -> dict[str, Any]:
        radius = self.scenario.object.radius
        return {"target": self.target, "target_radius": radius, "place": self.place}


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
            moved = _scatter(scenario, index, [*fixed, *others], np.array([target, place]), rng)
            if moved is None:
                raise SettingError(f"obstacles[{index}].scatter", _NO_ROOM)
            obstacles[index] = moved
    solids = (*fixed, *obstacles)
    start = np.array(scenario.robot.start or panda.HOME)
    _check_start(scenario, start, solids)
    supports = [
        *_supports("object.position", target, scenario.object.radius, solids),
        *_supports("place.position", place, scenario.object.radius, solids),
    ]
    for index in set(supports) & set(scenario.box_indices):
        problem = f"the object or its place is on {solids[index].name!r}, which may not be moved"
        raise SettingError("hand.boxes", problem)
    return ShelfLayout(
        scenario=scenario,
        solids=solids,
        start=start,
        target=target,
        place=place,
        supports=tuple(supports),
        seed=seed,
    )


def hand_routine(layout: ShelfLayout, cfg: HandCfg) -> HandRoutine:
    """The seed's hand. It moves a box within its `scatter`, or puts it back if there is no room."""
    scenario, rng = layout.scenario, layout.random(Stream.HAND)

    def relocate(boxes: Boxes, which: int) -> Solid:
        others, index = list(layout.with_boxes(boxes).solids), scenario.box_indices[which]
        box = others.pop(index)
        return (
            _scatter(scenario, index - scenario.first_obstacle, others, layout.landmarks, rng)
            or box
        )

    return HandRoutine(cfg, layout.boxes, relocate, rng)


def rearranged(layout: ShelfLayout, solids: tuple[Solid, ...], place: Array) -> ShelfLayout:
    """The layout after someone has moved things. Whether it is still possible is not checked."""
    radius = layout.scenario.object.radius
    supports = [i for centre in (layout.target, place) for i in _beneath(centre, radius, solids)]
    return replace(layout, solids=solids, place=place, supports=tuple(supports))


def _scatter(
    scenario: ShelfScenario, index: int, others: list[Solid], spots: Array, rng: Generator
) -> ObstacleCfg | None:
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
    return None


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
    check_range("robot.start", start)
    body = panda_body(scenario.robot.mounts)
    for solid in solids:
        gaps = CollisionModel(body, pack_solids([solid])).clearances(start[None], 0.01)[0]
        if gaps[SCENE] < 0 or gaps[SELF] < 0:
            other = repr(solid.name) if gaps[SCENE] < 0 else "itself"
            raise SettingError("robot.start", f"the arm starts inside {other}; give a clear pose")
