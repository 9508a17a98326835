"""A base that must reach its goal among people."""

import math
from typing import Any

import numpy as np

from foresight_isaac.control.drives import BaseDrive
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.messages import BaseObservation
from foresight_isaac.core.results import Trace
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import norm, offset_from_wall, sweep_offset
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
        if self.layout.population and round(time / self.dt) % self._stride == 0:
            robot = np.array([*position, *state.velocity, radius])
            people.decide(time, self._stride * self.dt, robot)
        gaps, least, moved = _gaps(
            self._position, position, radius, people.bodies, self.layout.walls
        )
        self.judge.record(time, least, self._touching(gaps) if least < APART_M else {})
        self.path_m += moved
        self._position = position
        self.reached = (
            math.dist(position.tolist(), self.goal.tolist()) <= self._robot.goal_tolerance
        )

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

    def _touching(self, gaps: Array) -> dict[str, float]:
        ids, count = self.people.ids, len(self.people.ids)
        return {
            f"person {ids[row]}" if row < count else f"wall {row - count}": float(gaps[row])
            for row in np.flatnonzero(gaps < APART_M)
        }


@kernel
def _gaps(
    before: Array, now: Array, radius: float, people: Array, walls: Array
) -> tuple[Array, float, float]:
    """Gaps [N + W] to people and walls, the least of them, and the distance moved.

    A wall within a step's length is measured along the whole step: a small, fast base could
    otherwise clip a corner between two.
    """
    x, y, least = now[0], now[1], math.inf
    gaps, moved = np.empty(len(people) + len(walls)), norm(x - before[0], y - before[1])
    for n in range(len(people)):
        gaps[n] = norm(people[n, 0] - x, people[n, 1] - y) - people[n, 4] - radius
    for w in range(len(walls)):
        distance = norm(*offset_from_wall(x, y, walls[w]))
        if distance < radius + moved:
            distance = norm(*sweep_offset(before[0], before[1], x, y, walls[w]))
        gaps[len(people) + w] = distance - radius
    for gap in gaps:
        least = min(least, gap)
    return gaps, least, moved
