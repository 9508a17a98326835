"""A base that must reach its goal among people."""

import math
from typing import Any

import numpy as np

from foresight_isaac.control.drives import BaseDrive
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.messages import BaseObservation
from foresight_isaac.core.results import Trace
from foresight_isaac.geometry.planar import wall_distances
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.sim.judge import APART_M
from foresight_isaac.sim.people import make_people
from foresight_isaac.sim.task import Task
from foresight_isaac.sim.world import State

_PEOPLE_DECIDE_S = 0.1


class CrowdTask(Task):
    """`goal` may be moved while the episode runs."""

    def __init__(self, layout: CrowdLayout, dt: float) -> None:
        super().__init__(dt)
        self.layout, self.goal, self.people = layout, layout.goal, make_people(layout)
        self._robot, self._drive = layout.scenario.robot, BaseDrive(layout.scenario.robot)
        self._command, self._position = np.zeros(2), layout.start
        self._stride = round(_PEOPLE_DECIDE_S / dt)
        self._rows: list[tuple[Array, Array, Array]] = []

    def update(self, time: float, state: State) -> None:
        people, radius, position = self.people, self._robot.radius, state.position
        people.walk(self.dt)
        if round(time / self.dt) % self._stride == 0:
            robot = np.array([*position, *state.velocity, radius])
            people.decide(time, self._stride * self.dt, robot)
        to_people = lengths(people.positions - position) - people.bodies[:, 4]
        to_walls = wall_distances(position[0], position[1], self.layout.walls)
        gaps, count = np.concatenate([to_people, to_walls]) - radius, len(to_people)
        close = {
            f"person {people.ids[row]}" if row < count else f"wall {row - count}": float(gaps[row])
            for row in np.flatnonzero(gaps < APART_M)
        }
        self.judge.record(time, float(gaps.min(initial=np.inf)), close)
        self.path_m += math.dist(position, self._position)
        self._position = position
        self.reached = math.dist(position, self.goal) <= self._robot.goal_tolerance

    def observe(self, time: float, state: State) -> BaseObservation:
        return BaseObservation(
            time=time,
            position=state.position,
            velocity=state.velocity,
            goal=self.goal,
            people=self.people.positions,
            ids=self.people.ids,
            walls=self.layout.walls,
            person_radius=self.layout.scenario.crowd.radius,
        )

    def accept(self, state: State, velocity: Array, grip: bool) -> None:
        self._command = self._drive.limit(state.position, velocity)

    def servo(self, state: State) -> Array:
        return self._drive.accelerate(state.velocity, self._command, self.dt)

    def sample(self, state: State) -> None:
        self._rows.append((state.position, self.people.ids, self.people.positions.copy()))

    def trace(self) -> Trace:
        robot, ids, positions = zip(*self._rows, strict=True)
        seen = np.unique(np.concatenate(ids))
        people = np.full((len(robot), len(seen), 2), np.nan)
        for frame, present, points in zip(people, ids, positions, strict=True):
            frame[np.searchsorted(seen, present)] = points
        return {"robot": np.array(robot), "people": people, "person_ids": seen}

    def details(self) -> dict[str, Any]:
        delays = self.people.delays
        return {
            "delayed_arrivals": int(np.count_nonzero(delays)),
            "arrival_delay_s": round(float(delays.sum()), 6),
        }
