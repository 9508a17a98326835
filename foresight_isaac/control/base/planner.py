"""What the crowd planners share: a route round the walls, and a forecast of the people."""

from abc import ABC, abstractmethod

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.drives import BaseDrive, base_drive
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import BaseObservation, Command
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Forecaster, Tracker, Tracks
from foresight_isaac.geometry.planar import distances_from, path_distance
from foresight_isaac.geometry.polyline import arclength, interpolate
from foresight_isaac.geometry.routes import Roadmap

ROUTE_GAP = 0.05
"""A route keeps this from the walls, on top of the guard's margin."""
_TRACKED_BEYOND_M = 8.0
"""People this far outside the forecast's reach are tracked, so that they enter it with a past."""


def wall_reach(cfg: BaseControlCfg) -> float:
    """The least distance from the robot's centre to a wall that the guard allows."""
    return cfg.robot.radius + (cfg.guard.margin or 0.02)


class CrowdPlanner(ABC):
    """A controller for a base. Subclasses turn the route and the tubes into a command."""

    smooths = False
    """Whether the forecaster is given tracks with their noise filtered out."""

    def __init__(self, cfg: BaseControlCfg, forecaster: Forecaster) -> None:
        self.cfg, self.forecaster, self.drive = cfg, forecaster, base_drive(cfg.robot)
        self._roadmap = Roadmap(np.empty((0, 4)), cfg.robot.radius)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Start a new episode."""
        self._tracker = Tracker(self.forecaster.history_steps, self.forecaster.dt, self.smooths)
        self._goal, self._costs = np.full(2, np.nan), np.empty(0)

    def step(self, observation: BaseObservation) -> Command:
        """Decide one tick."""
        seen, cfg = observation, self.cfg
        near = distances_from(seen.position, seen.people) <= cfg.forecast.reach + _TRACKED_BEYOND_M
        tracks = self._tracker.update(
            seen.time, seen.ids[near], seen.people.compress(near, 0), cfg.robot.delay_s
        )
        route = self._route(seen)
        if route is None:
            width = 2 * self._roadmap.radius
            note = f"the walls leave no way to the goal that is well over {width:.2f} m wide"
            return Command(velocity=np.zeros(2), status="unreachable", feasible=False, note=note)
        tracks = tracks.nearest(seen.position, cfg.forecast.max_people, cfg.forecast.reach)
        return self._plan(seen, route, self._forecast(seen, tracks))

    def _forecast(self, observation: BaseObservation, tracks: Tracks) -> Tubes:
        return self.forecaster(tracks, observation.position, observation.walls)

    @abstractmethod
    def _plan(self, observation: BaseObservation, route: Array, tubes: Tubes) -> Command:
        """`route` [L, 2] runs from the robot to the goal."""

    def _route_radius(self) -> float:
        """The least distance from the route to a wall."""
        return wall_reach(self.cfg) + ROUTE_GAP

    def _along(self, route: Array, times: Array) -> Array:
        """Velocities [T, 2] along the route at top speed, over even steps ending at `times`."""
        travel = self.cfg.robot.max_speed * np.concatenate([[0], times])
        points = interpolate(travel, arclength(route), route)
        return (points[1:] - points[:-1]) / times[0]

    def _route(self, seen: BaseObservation) -> Array | None:
        remapped = seen.walls.tobytes() != self._roadmap.walls.tobytes()
        if remapped:
            self._roadmap = Roadmap(seen.walls, self._route_radius())
        if remapped or seen.goal.tobytes() != self._goal.tobytes():
            self._goal, self._costs = seen.goal, self._roadmap.costs_to(seen.goal)
        return self._roadmap.route(seen.position, seen.goal, self._costs)


class Blind:
    """Drives straight at the goal and sees nothing. It shows what a scenario asks of a planner."""

    def __init__(self, cfg: BaseControlCfg) -> None:
        self._drive = BaseDrive(cfg.robot)

    def reset(self, seed: int = 0) -> None:
        """It remembers nothing."""

    def step(self, observation: BaseObservation) -> Command:
        """Decide one tick."""
        wanted = 3 * (observation.goal - observation.position)
        return Command(velocity=self._drive.limit(observation.position, wanted))


class WallLimits:
    """The guard's view of a base: its swept disc against the walls."""

    def __init__(self, cfg: BaseControlCfg) -> None:
        self._reach = wall_reach(cfg)
        self.reset()

    def reset(self) -> None:
        """Forget the walls."""
        self._walls = np.empty((0, 4))

    def update(self, observation: BaseObservation, grip: bool) -> None:
        """Take in the walls."""
        self._walls = observation.walls

    def room(self, path: Array) -> Array:
        """[1] metres to spare along the path [M, 2]."""
        return np.array([path_distance(path, self._walls) - self._reach])
