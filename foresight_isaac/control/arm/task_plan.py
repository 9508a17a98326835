"""From the scene to the paths of a pick-and-place or a reach, before the arm moves."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from foresight_isaac.control.arm.cell import carrying, empty_handed
from foresight_isaac.control.arm.grasps import Grasp, GraspSearch
from foresight_isaac.control.arm.paths import roomiest, way_out
from foresight_isaac.control.arm.transits import Router, Transit, roundabout, without_tube
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.messages import ArmObservation
from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.geometry.collision import CollisionModel

_TRIES, _SAME_GRASP_RAD = 3, 0.25
_STRAIGHT_GAP, _LAST_RESORT_GAP, _ROOMY_GAP = 0.002, 0.0005, 0.007
"""On top of the guard's margin: for straight moves, for those that lack room, and for a goal."""


class Unreachable(Exception):
    """No path was found. The message says to what."""


@dataclass(frozen=True)
class TaskPlanner:
    """Plans whole tasks.

    Attributes:
        failed: Poses [7] of grasps that missed or got stuck. Others are tried first.
    """

    robot: ArmCfg
    router: Router
    failed: list[Array] = field(default_factory=list)

    def grasps_at(self, seen: ArmObservation, centre: Array) -> GraspSearch:
        """For the object lying at `centre` [3]."""
        empty = empty_handed(self.robot, seen, centre, self.router.margin)
        loaded = carrying(self.robot, seen.obstacles, seen.target_radius)
        return GraspSearch(centre, empty, loaded, self.router.margin + _STRAIGHT_GAP)

    def releases(self, seen: ArmObservation) -> GraspSearch:
        """The object is let go just above its place, so that it is never pressed into it."""
        above = np.array([0, 0, self.router.margin + _STRAIGHT_GAP])
        return self.grasps_at(seen, seen.errand.place + above)

    def whole_task(self, seen: ArmObservation, centre: Array) -> tuple[Transit, Transit, Transit]:
        """The approach to the object at `centre` [3], the carry and the retreat."""
        margin, search = self.router.margin, self.grasps_at(seen, centre)
        problem = Unreachable(f"no way to grasp the object with {1000 * margin:.0f} mm to spare")
        out = way_out(search.empty, seen.position, margin)
        for way, grasp in itertools.islice(self._ways(seen, search, out[-1], loaded=False), 2):
            try:
                return way.extended(out, grasp.withdraw[::-1]), *self.place(seen, grasp.lift)
            except Unreachable as error:
                problem = error
        raise problem

    def place(self, seen: ArmObservation, lift: Array) -> tuple[Transit, Transit]:
        """The carry that begins with the moves `lift` [M, 7], and the retreat after letting go."""
        for way, grasp in self._ways(seen, self.releases(seen), lift[-1], loaded=True):
            return way.extended(lift, grasp.lift[::-1]), without_tube(grasp.withdraw)
        raise Unreachable("no collision-free way to carry the object to its place")

    def move(
        self, seen: ArmObservation, model: CollisionModel, goal: Array, tolerance: float
    ) -> Transit:
        """A way to within `tolerance` of the joints `goal` [7], with whatever `model` holds."""
        router = self.router
        aim = roomiest(model, goal, tolerance, router.margin + _ROOMY_GAP)
        if aim is None:
            raise Unreachable("the goal is beyond a joint limit")
        if model.clearances(aim[None], 1.0).min() < router.margin:
            raise Unreachable(f"the goal is within {1000 * router.margin:.0f} mm of a collision")
        out, back = (way_out(model, end, router.margin) for end in (seen.position, aim))
        modes = router.modes(out[-1], back[-1], seen.obstacles, False)
        for repair, mode in itertools.product((False, True), modes):
            if way := router.fit(model, mode, back[-1], repair):
                return way.extended(out, back[::-1])
        if way := router.search(model, out[-1], back[-1]):
            return way.extended(out, back[::-1])
        raise Unreachable("no collision-free way to the goal")

    def _ways(
        self, seen: ArmObservation, search: GraspSearch, start: Array, loaded: bool
    ) -> Iterator[tuple[Transit, Grasp]]:
        """Paths from `start` to where a grasp's straight move begins, best first."""
        router, model = self.router, search.loaded if loaded else search.empty

        def entry(grasp: Grasp) -> Array:
            return grasp.lift[-1] if loaded else grasp.withdraw[-1]

        modes = router.modes(start, search.facing(), seen.obstacles, loaded)
        for repair, mode in itertools.product((False, True), modes):
            for grasp in search.like(mode.path[-1], adjust=repair)[:1]:
                way = (
                    None
                    if self._has_failed(grasp)
                    else router.fit(model, mode, entry(grasp), repair)
                )
                if way:
                    yield way, grasp
        squeezing = replace(search, margin=router.margin + _LAST_RESORT_GAP)
        grasps = search.everywhere(start) or squeezing.everywhere(start)
        ways = []
        for grasp in sorted(grasps, key=self._has_failed)[:_TRIES]:
            if router.routing == "decoded" and modes:
                ways.append((modes[0].pinned(entry(grasp)), grasp))
            elif way := router.search(model, start, entry(grasp)):
                ways.append((way, grasp))
        late = roundabout([way for way, _ in ways])
        yield from (ways[index] for index in np.argsort(late, kind="stable"))

    def _has_failed(self, grasp: Grasp) -> bool:
        return any(lengths(grasp.withdraw[0] - pose) < _SAME_GRASP_RAD for pose in self.failed)
