"""From the scene to the paths of a pick-and-place, before the arm moves."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from foresight_isaac.control.arm.cell import carrying, empty_handed
from foresight_isaac.control.arm.grasps import Grasp, find_grasps, rising
from foresight_isaac.control.arm.paths import FreeSpace, plan_path, smooth
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import ArmObservation
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.core.solids import Solid
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel
from foresight_isaac.geometry.ik import solve_ik
from foresight_isaac.geometry.polyline import arclength
from foresight_isaac.geometry.spheres import PAYLOAD

Prior = Callable[[Array, Array, tuple[Solid, ...], bool], Tubes]
Source = Literal["learned", "repaired", "geometric"]

_TRIES = 3
_STRAIGHT_GAP, _TRANSIT_GAP = 0.002, 0.006
"""Kept by planned paths, on top of the guard's margin."""


class Unreachable(Exception):
    """No path was found. The message says to what."""


class Transit(NamedTuple):
    """A free path [L, 7], its learned tube [L, 7, 7] (NaN where it has none), and its origin."""

    path: Array
    covariances: Array
    source: Source

    def extended(self, before: Array, after: Array) -> "Transit":
        """With straight moves [M, 7] added, which share their end point with this path."""
        padding = (len(before) - 1, len(after) - 1), (0, 0), (0, 0)
        covariances = np.pad(self.covariances, padding, constant_values=np.nan)
        return Transit(np.vstack([before[:-1], self.path, after[1:]]), covariances, self.source)


def without_tube(path: Array) -> Transit:
    """A path that the prior had no part in."""
    return Transit(path, np.full((len(path), 7, 7), np.nan), "geometric")


@dataclass(frozen=True)
class TaskPlanner:
    """Without a `prior`, every path is geometric, which is how demonstrations are made."""

    robot: ArmCfg
    margin: float
    prior: Prior | None
    rng: Generator

    def pick(self, seen: ArmObservation, centre: Array) -> Iterator[tuple[Transit, Grasp]]:
        """Ways from the arm's position to a grasp of the object at `centre`, best first."""
        empty, loaded = self.models(seen, centre)
        grasps = find_grasps(centre, empty, loaded, seen.position, self.margin + _STRAIGHT_GAP)
        for grasp in grasps[:_TRIES]:
            transit = self.connect(empty, seen.position, grasp.withdraw[-1], seen.obstacles, False)
            if transit is not None:
                yield transit.extended(seen.position[None], grasp.withdraw[::-1]), grasp

    def place(self, seen: ArmObservation, lift: Array) -> tuple[Transit, Transit]:
        """The carry that begins with the moves `lift` [M, 7], and the retreat after letting go."""
        # The object is let go just above its place, so that it is never pressed into the support.
        centre = seen.errand.place + np.array([0, 0, self.margin + _STRAIGHT_GAP])
        empty, loaded = self.models(seen, centre)
        grasps = find_grasps(centre, empty, loaded, lift[-1], self.margin + _STRAIGHT_GAP)
        for grasp in grasps[:_TRIES]:
            transit = self.connect(loaded, lift[-1], grasp.lift[-1], seen.obstacles, True)
            if transit is not None:
                return transit.extended(lift, grasp.lift[::-1]), without_tube(grasp.withdraw)
        raise Unreachable("no collision-free way to carry the object to its place")

    def whole_task(self, seen: ArmObservation, centre: Array) -> tuple[Transit, Transit, Transit]:
        """The approach, the carry and the retreat."""
        problem = Unreachable(
            f"no way to grasp the object with {1000 * self.margin:.0f} mm to spare"
        )
        for approach, grasp in itertools.islice(self.pick(seen, centre), 2):
            try:
                return approach, *self.place(seen, grasp.lift)
            except Unreachable as error:
                problem = error
        raise problem

    def lift_off(self, seen: ArmObservation, model: CollisionModel) -> Array:
        """Joints [M, 7] from where the arm is: straight up if a held object is on its support."""
        here, margin = seen.position[None], self.margin + _STRAIGHT_GAP
        if model.clearances(here, 1.0)[0, PAYLOAD] >= self.margin + _TRANSIT_GAP:
            return here
        rotation = panda.link_frames(seen.position)[None, panda.HAND, :, :3].copy()
        tool = panda.tool_point(seen.position) + rising(margin)[None, 1:]
        lift = np.vstack([here, solve_ik(here, tool, rotation, model.limits)[0]])
        free = np.isfinite(lift).all() and FreeSpace.between(model, here, margin).admits(lift)
        return lift if free else here

    def move(self, seen: ArmObservation, model: CollisionModel, goal: Array) -> Transit:
        """A way to the joints `goal` [7], with whatever `model` holds."""
        inside = ((goal >= model.limits[0]) & (goal <= model.limits[1])).all()
        if not inside or model.clearances(goal[None], 1.0).min() < self.margin:
            raise Unreachable("the pose to move to is in collision, or beyond a joint limit")
        lift = self.lift_off(seen, model)
        transit = replace(self, prior=None).connect(model, lift[-1], goal, seen.obstacles, False)
        if transit is None:
            raise Unreachable("no collision-free way to the pose")
        return transit.extended(lift, goal[None])

    def models(self, seen: ArmObservation, centre: Array) -> tuple[CollisionModel, CollisionModel]:
        """With the object lying at `centre`, and with it in the hand."""
        return (
            empty_handed(self.robot, seen, centre, self.margin),
            carrying(self.robot, seen.obstacles, seen.target_radius),
        )

    def connect(
        self,
        model: CollisionModel,
        start: Array,
        goal: Array,
        obstacles: tuple[Solid, ...],
        loaded: bool,
    ) -> Transit | None:
        """The prior's widest free mode; failing that a repaired one; failing that a search."""
        space = FreeSpace.between(model, np.array([start, goal]), self.margin + _TRANSIT_GAP)
        if self.prior is not None:
            tubes = self.prior(start, goal, obstacles, loaded)
            likely = np.flatnonzero(tubes.weights[0] >= 0.1 * tubes.weights[0, 0])
            # D.7.3: the mode that is widest at its tightest point.
            widths = np.linalg.eigvalsh(tubes.covariances[0, likely]).min((1, 2))
            # Outside its training set, the prior may propose a detour round nothing.
            ends = np.array([start, goal])
            longest = 1.3 * arclength(ends)[-1] if space.admits(ends) else np.inf
            sources: tuple[Source, ...] = ("learned", "repaired")
            for source, mode in itertools.product(sources, likely[np.argsort(-widths)]):
                path = np.vstack([start, tubes.means[0, mode], goal])
                path = smooth(model, path) if source == "repaired" else path
                if arclength(path)[-1] <= longest and space.admits(path):
                    rims = (1, 1), (0, 0), (0, 0)
                    tube = np.pad(tubes.covariances[0, mode], rims, constant_values=np.nan)
                    return Transit(path, tube, source)
        found = plan_path(space, start, goal, self.rng)
        return None if found is None else without_tube(found)
