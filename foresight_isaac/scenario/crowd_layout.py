"""A crowd scenario with every random choice made, so that all planners meet the same people."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.settings import SettingError
from foresight_isaac.geometry.routes import Roadmap
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.recordings.table import read_recording
from foresight_isaac.scenario.arrivals import Arrival, schedule
from foresight_isaac.scenario.crowd import CrowdCfg, CrowdScenario
from foresight_isaac.scenario.maze import MazeScenario
from foresight_isaac.scenario.trips import draw_robot_trip, shared_roadmap

MAX_TRACED = 100_000_000
"""Ticks times people: 1.6 GB of trace."""


@dataclass(frozen=True, kw_only=True)
class CrowdLayout:
    """One episode's walls [W, 4], trip and people.

    Attributes:
        heading: Of a differential base, at the start.
        arrivals: Simulated people.
        roadmap: Their routes.
        replayed: Recorded people, each [samples, 3] of episode time, x and y.
        tracking_seed: Fixes the errors of the detections.
    """

    scenario: CrowdScenario | MazeScenario
    walls: Array
    start: Array
    goal: Array
    heading: float = 0.0
    roadmap: Roadmap
    arrivals: list[Arrival]
    replayed: list[Array]
    tracking_seed: int = 0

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
    robot_rng, people_rng, tracking_rng = np.random.default_rng(seed).spawn(3)
    trip = draw_robot_trip(scenario.robot, scenario.walls, robot_rng)
    (east, north), heading = trip[1] - trip[0], scenario.robot.heading
    roadmap = shared_roadmap(scenario.walls, scenario.crowd.radius)
    layout = CrowdLayout(
        scenario=scenario,
        walls=roadmap.walls.copy(),
        start=trip[0],
        goal=trip[-1],
        heading=math.atan2(north, east) if heading is None else heading,
        roadmap=roadmap,
        arrivals=schedule(scenario.crowd.flows, roadmap, scenario.timeout_s, people_rng),
        replayed=_excerpt(scenario, people_rng),
        tracking_seed=int(tracking_rng.integers(2**63)),
    )
    if scenario.timeout_s * scenario.robot.rate_hz * layout.population > MAX_TRACED:
        problem = f"a trace of {layout.population} people over this long would need more than"
        raise SettingError("timeout_s", f"{problem} {MAX_TRACED:,} positions; shorten it")
    return layout


def _excerpt(scenario: CrowdScenario, rng: Generator) -> list[Array]:
    """The recorded tracks that overlap the episode. Busier moments are likelier to start it."""
    crowd = scenario.crowd
    if crowd.recording is None:
        return []
    path = Path(crowd.recording)
    edition = (path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else None
    recording, moments = _read(crowd, path.absolute(), edition)
    begin = rng.choice(moments) if crowd.start_s is None else crowd.start_s
    if begin >= recording.duration:
        raise SettingError("crowd.start_s", f"the recording ends at {recording.duration:g} s")
    return [
        track - [begin, 0, 0]
        for track in recording.tracks
        if track[-1, 0] > begin and track[0, 0] < begin + scenario.timeout_s
    ]


@lru_cache(maxsize=2)
def _read(crowd: CrowdCfg, path: Path, edition: object) -> tuple[Recording, Array]:
    """The recording, and the times at which an excerpt may begin, once for each `edition`."""
    try:
        recording = read_recording(path, crowd.fps, crowd.unit, crowd.columns)
    except InputError as error:
        raise SettingError("crowd.recording", str(error)) from None
    moments = np.concatenate([track[:, 0] for track in recording.tracks])
    return recording, moments[moments <= max(recording.duration - 20, moments.min())]
