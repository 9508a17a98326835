"""The people of an episode: who is present, and where. The robot never gets pushed by them."""

import copy
from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.geometry.polyline import arclength
from foresight_isaac.scenario.arrivals import GROUP_GAP_M
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.sim import walking

ARRIVAL_CLEARANCE_M = 2.0


class People(ABC):
    """Between calls of `decide`, everyone walks straight.

    Attributes:
        ids: [N] indices into the layout's people, of those present.
        bodies: [N, 5] rows of x, y, vx, vy and radius.
        delays: [population] seconds that each arrival has waited for the robot to move away.
    """

    def __init__(self, layout: CrowdLayout, due: Array, entrances: Array) -> None:
        self.layout = layout
        self.ids = np.empty(0, np.int64)
        self.bodies = np.empty((0, 5))
        self.delays = np.zeros(layout.population)
        self._due, self._entrances = due, entrances

    @property
    def positions(self) -> Array:
        """[N, 2], as a view."""
        return self.bodies[:, :2]

    def fork(self) -> Self:
        """A copy that goes on by itself from here."""
        other = copy.copy(self)
        other.bodies, other.delays = self.bodies.copy(), self.delays.copy()
        other._due = self._due.copy()
        return other

    def walk(self, dt: float) -> None:
        """Move everyone on by `dt` seconds."""
        walking.walk(self.bodies, dt)

    def decide(self, time: float, dt: float, robot: Array) -> None:
        """Let people leave and arrive, and set their velocities for the next `dt` seconds.

        Args:
            time: Seconds since the episode began.
            dt: Seconds until the next call.
            robot: x, y, vx, vy and radius.
        """
        if not self.layout.population:
            return
        staying = self._staying(time)
        if not staying.all():
            self.ids, self.bodies = self.ids[staying], self.bodies[staying]
        for person in np.flatnonzero(self._due <= time + 1e-9).tolist():
            entrance = self._entrances[person]
            if np.hypot(*(entrance - robot[:2])) - robot[4] < ARRIVAL_CLEARANCE_M:
                self.delays[person] += dt
            elif (velocity := self._enter(person, time)) is not None:
                self._due[person] = np.inf
                self.ids = np.append(self.ids, person)
                body = [*entrance, *velocity, self.layout.scenario.crowd.radius]
                self.bodies = np.vstack([self.bodies, body])
        self.bodies[:, 2:4] = self._velocities(time, dt, robot)

    @abstractmethod
    def _staying(self, time: float) -> Array:
        """Mask [N] of those who have not finished."""

    @abstractmethod
    def _enter(self, person: int, time: float) -> Array | None:
        """The velocity [2] with which someone appears now, or None if they must wait."""

    @abstractmethod
    def _velocities(self, time: float, dt: float, robot: Array) -> Array:
        """[N, 2]."""


class SimulatedPeople(People):
    """People who follow their routes under ORCA or a social force model."""

    def __init__(self, layout: CrowdLayout) -> None:
        def column(name: str, *shape: int) -> Array:
            values = [getattr(arrival, name) for arrival in layout.arrivals]
            return np.array(values, dtype=np.float64).reshape(-1, *shape)

        super().__init__(layout, column("time"), column("start", 2))
        self._goals, self._speeds = column("goal", 2), column("speed")
        self._compliance = column("compliance")
        self._groups = column("group").astype(np.int64)
        self._costs = np.empty((layout.population, len(layout.roadmap.nodes)))
        self._left_at = np.full(layout.population, np.nan)
        whims = [
            (person, begin, end, factor.real, factor.imag)
            for person, arrival in enumerate(layout.arrivals)
            for begin, end, factor in arrival.whims
        ]
        self._whims = np.array(whims, dtype=np.float64).reshape(-1, 5)

    def fork(self) -> Self:
        other = super().fork()
        other._left_at = self._left_at.copy()
        return other

    def twin(self) -> Self | None:
        """The same people, to whom the robot does not exist; None if that changes nothing."""
        if not self._compliance.any():
            return None
        other = self.fork()
        other._compliance = np.zeros_like(self._compliance)
        return other

    def finishing_times(self, time: float) -> Array:
        """[population] when each left, or would by walking on unhindered; NaN before arrival."""
        times, roadmap = self._left_at.copy(), self.layout.roadmap
        for person, position in zip(self.ids, self.positions.copy(), strict=True):
            route = roadmap.route(position, self._goals[person], self._costs[person])
            if route is not None and self._speeds[person] > 0:
                way = max(arclength(route)[-1] - walking.DONE_WITHIN_M, 0)
                times[person] = time + way / self._speeds[person]
        return times

    def _staying(self, time: float) -> Array:
        staying = walking.on_their_way(self.bodies, self.ids, self._goals, self._speeds)
        self._left_at[self.ids[~staying]] = time
        return staying

    def _enter(self, person: int, time: float) -> Array | None:
        roadmap, entrance = self.layout.roadmap, self._entrances[person]
        if (lengths(self.positions - entrance) < 2 * roadmap.radius).any():
            return None
        self._costs[person] = roadmap.costs_to(self._goals[person])
        return self._preferred(np.array([person]), np.array([[*entrance, 0, 0, roadmap.radius]]))[0]

    def _preferred(self, ids: Array, bodies: Array) -> Array:
        roadmap = self.layout.roadmap
        trips = self._goals, self._speeds, self._costs
        return walking.preferred_velocities(bodies, ids, *trips, roadmap.nodes, roadmap.walls)

    def _velocities(self, time: float, dt: float, robot: Array) -> Array:
        preferred = self._preferred(self.ids, self.bodies)
        walking.keep_together(preferred, self.bodies, self._groups[self.ids], GROUP_GAP_M)
        walking.follow_whims(preferred, self.ids, self._whims, time)
        top_speeds, compliance = walking.HURRY * self._speeds[self.ids], self._compliance[self.ids]
        state = self.bodies, preferred, top_speeds, compliance, robot, self.layout.walls, dt
        model = self.layout.scenario.crowd.model
        if model == "orca":
            return walking.orca_velocities(*state)
        return walking.force_velocities(*state, walking.FORCE_MODELS[model])


class ReplayedPeople(People):
    """Recorded people. One who arrives late walks their whole track that much later."""

    def __init__(self, layout: CrowdLayout) -> None:
        due = np.array([max(track[0, 0], 0.0) for track in layout.replayed])
        entrances = [_along(track, time) for track, time in zip(layout.replayed, due, strict=True)]
        super().__init__(layout, due, np.array(entrances).reshape(-1, 2))
        self._ends = np.array([track[-1, 0] for track in layout.replayed])

    def _staying(self, time: float) -> Array:
        return time - self.delays[self.ids] < self._ends[self.ids] + 1e-9

    def _enter(self, person: int, time: float) -> Array | None:
        return np.zeros(2)

    def _velocities(self, time: float, dt: float, robot: Array) -> Array:
        tracks = self.layout.replayed
        targets = [_along(tracks[person], time + dt - self.delays[person]) for person in self.ids]
        return (np.array(targets).reshape(-1, 2) - self.positions) / dt


def _along(track: Array, time: float) -> list[float]:
    return [float(np.interp(time, track[:, 0], track[:, axis])) for axis in (1, 2)]


def make_people(layout: CrowdLayout) -> People:
    """The layout's people, before anyone has appeared."""
    replay = layout.scenario.crowd.model == "replay"
    return ReplayedPeople(layout) if replay else SimulatedPeople(layout)
