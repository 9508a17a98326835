"""A crowd scenario with every random choice made, so that all planners meet the same people."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.settings import SettingError
from foresight_isaac.geometry.planar import wall_distance, wall_distances
from foresight_isaac.geometry.polyline import arclength
from foresight_isaac.geometry.routes import Roadmap
from foresight_isaac.recordings.table import read_recording
from foresight_isaac.scenario.crowd import Corners, CrowdScenario, Region, Trip

MAX_ARRIVALS = 20_000


@dataclass(frozen=True)
class Arrival:
    """A simulated person, due at `time`. Compliance 0 ignores the robot, and 1 gives way."""

    time: float
    start: Array
    goal: Array
    speed: float
    compliance: float


@dataclass(frozen=True, kw_only=True)
class CrowdLayout:
    """One episode's walls [W, 4], trip and people.

    Attributes:
        arrivals: Simulated people.
        roadmap: Their routes.
        replayed: Recorded people, each [samples, 3] of episode time, x and y.
    """

    scenario: CrowdScenario
    walls: Array
    start: Array
    goal: Array
    roadmap: Roadmap
    arrivals: list[Arrival]
    replayed: list[Array]

    @property
    def population(self) -> int:
        """How many people can appear, over the whole episode."""
        return len(self.arrivals) + len(self.replayed)

    def bounds(self) -> Array:
        """Lower and upper corner [2, 2] of everything in the scene."""
        trips = [point for person in self.arrivals for point in (person.start, person.goal)]
        tracks = [track[:, 1:] for track in self.replayed]
        points = np.vstack([self.start, self.goal, self.walls.reshape(-1, 2), *trips, *tracks])
        return np.array([points.min(0), points.max(0)])


def draw_crowd_layout(scenario: CrowdScenario, seed: int) -> CrowdLayout:
    """Make the scenario's random choices."""
    scenario.site.check_surveyed(scenario.stage)
    robot_rng, people_rng = np.random.default_rng(seed).spawn(2)
    roadmap = _roadmap(scenario.walls, scenario.crowd.radius)
    walls = roadmap.walls.copy()
    start, goal = _draw_trip(scenario.robot, "robot", walls, scenario.robot.radius, robot_rng)
    return CrowdLayout(
        scenario=scenario,
        walls=walls,
        start=start,
        goal=goal,
        roadmap=roadmap,
        arrivals=_schedule(scenario, roadmap, people_rng),
        replayed=_excerpt(scenario, people_rng),
    )


@lru_cache(maxsize=8)
def _roadmap(walls: tuple[Corners, ...], radius: float) -> Roadmap:
    return Roadmap(np.array(walls, dtype=np.float64).reshape(-1, 4), radius)


def _draw_trip(
    trip: Trip, key: str, walls: Array, radius: float, rng: Generator, taken: Array | None = None
) -> tuple[Array, Array]:
    if trip.start is not None and trip.goal is not None:
        ends = [("start", trip.start), ("goal", trip.goal)]
    else:
        regions = trip.between or ()
        ends = [(f"between[{i}]", regions[i]) for i in rng.permutation(len(regions))[:2]]
    (start_key, start), (goal_key, goal) = ends
    return (
        _draw_point(start, f"{key}.{start_key}", walls, radius, rng, taken),
        _draw_point(goal, f"{key}.{goal_key}", walls, radius, rng),
    )


def _draw_route(
    trip: Trip, key: str, roadmap: Roadmap, rng: Generator, taken: Array | None = None
) -> Array:
    """A trip [L, 2] that can be made. Part of a region may be shut off, as inside a pillar."""
    for _ in range(50):
        start, goal = _draw_trip(trip, key, roadmap.walls, roadmap.radius, rng, taken)
        if (route := roadmap.route(start, goal, roadmap.costs_to(goal))) is not None:
            return route
    ends = f"{start.round(2).tolist()} to {goal.round(2).tolist()}"
    raise SettingError(key, f"the walls leave no way from {ends}")


def _draw_point(
    region: Region,
    key: str,
    walls: Array,
    radius: float,
    rng: Generator,
    taken: Array | None = None,
) -> Array:
    """A point clear of the walls and, where there is room, of the people at `taken` [N, 2]."""
    corner, opposite = np.array(region[:2]), np.array(region[-2:])
    fitting = None
    for _ in range(1 if len(region) == 2 else 200):
        point = corner + rng.random(2) * (opposite - corner)
        if wall_distance(point[0], point[1], walls) >= radius:
            fitting = point
            if taken is None or (lengths(taken - point) > 2.2 * radius).all():
                break
    if fitting is None:
        wall = wall_distances(point[0], point[1], walls).argmin()
        raise SettingError(
            key,
            f"{list(region)} is inside walls[{wall}]; "
            f"valid places are at least the radius, {radius:g} m, from every wall",
        )
    return fitting


def _draw_number(span: float | tuple[float, float], rng: Generator) -> float:
    return float(rng.uniform(min(span), max(span))) if isinstance(span, tuple) else span


def _schedule(scenario: CrowdScenario, roadmap: Roadmap, rng: Generator) -> list[Arrival]:
    """A respawn is due when its forerunner would finish unhindered, whatever the robot does."""
    arrivals: list[Arrival] = []
    taken = np.empty((0, 2))
    for index, flow in enumerate(scenario.crowd.flows):
        key = f"crowd.flows[{index}]"
        for stream in rng.spawn(flow.count):
            time = 0.0
            while time < scenario.timeout_s:
                others = None if time else taken
                route = _draw_route(flow, key, roadmap, stream, others)
                start, goal = route[0], route[-1]
                speed = _draw_number(flow.speed, stream)
                compliance = _draw_number(flow.compliance, stream)
                arrivals.append(Arrival(time, start, goal, speed, compliance))
                if len(arrivals) > MAX_ARRIVALS:
                    raise SettingError(key, f"more than {MAX_ARRIVALS} arrivals within timeout_s")
                taken = taken if time else np.vstack([taken, start])
                if not flow.respawn or speed == 0:
                    break
                time += max(arclength(route)[-1] / speed, 1.0)
    return arrivals


def _excerpt(scenario: CrowdScenario, rng: Generator) -> list[Array]:
    """The recorded tracks that overlap the episode. Busier moments are likelier to start it."""
    crowd = scenario.crowd
    if crowd.recording is None:
        return []
    try:
        recording = read_recording(Path(crowd.recording), crowd.fps, crowd.unit)
    except InputError as error:
        raise SettingError("crowd.recording", str(error)) from None
    begin = crowd.start_s
    if begin is None:
        moments = np.concatenate([track[:, 0] for track in recording.tracks])
        begin = rng.choice(moments[moments <= max(recording.duration - 20, moments.min())])
    if begin >= recording.duration:
        raise SettingError("crowd.start_s", f"the recording ends at {recording.duration:g} s")
    return [
        track - [begin, 0, 0]
        for track in recording.tracks
        if track[-1, 0] > begin and track[0, 0] < begin + scenario.timeout_s
    ]
