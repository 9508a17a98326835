"""A base that must reach its goal among people."""

import math
from typing import Any

import numpy as np

from foresight_isaac.control.drives import Motion, base_drive
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.messages import BaseObservation, Command
from foresight_isaac.core.results import Trace
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import norm, offset_from_wall, sweep_offset
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.sim.judge import APART_M
from foresight_isaac.sim.people import make_people
from foresight_isaac.sim.sensing import Sensor
from foresight_isaac.sim.social import Manners
from foresight_isaac.sim.task import Task
from foresight_isaac.sim.world import State

_PEOPLE_DECIDE_S = 0.1


class CrowdTask(Task):
    """`goal` may be moved while the episode runs. People decide every `stride_s` seconds."""

    def __init__(self, layout: CrowdLayout, dt: float) -> None:
        super().__init__(dt)
        self.layout, self.goal, self.people = layout, layout.goal, make_people(layout)
        self._stride = round(_PEOPLE_DECIDE_S / dt)
        self.stride_s = self._stride * dt
        self._robot, self._drive = layout.scenario.robot, base_drive(layout.scenario.robot)
        self._control, self._position = np.zeros(2), layout.start
        at_rest = Motion(np.append(layout.start, layout.heading), np.zeros(2))
        self._rolling = at_rest if self._robot.drive == "differential" else None
        self._sensor, self._manners = Sensor(layout), Manners(self.people, dt, self.stride_s)
        self._rows: list[tuple[Array, Array, Array]] = []
        self._scrapes: dict[int, int] = {}

    def update(self, time: float, state: State) -> None:
        people, radius, position, robot = self.people, self._robot.radius, state.position, None
        people.walk(self.dt)
        if round(time / self.dt) % self._stride == 0:
            robot = np.array([*position.tolist(), *state.velocity.tolist(), radius])
            people.decide(time, self.stride_s, robot)
        gaps, to_people, least, moved = _gaps(
            self._position, position, radius, people.bodies, self.layout.walls
        )
        self.judge.record(time, least, self._touching(gaps, least))
        self._manners.record(time, to_people, robot)
        self.path_m += moved
        self._position, to_goal = position, math.dist(position.tolist(), self.goal.tolist())
        self.reached = to_goal <= self._robot.goal_tolerance

    def observe(self, time: float, state: State) -> BaseObservation:
        people, walls = self.people, self.layout.walls
        ids, positions = self._sensor.detect(state.position, people.ids, people.positions, walls)
        return BaseObservation(
            time=time,
            **self._drive.observed(self._motion(state)),
            goal=self.goal,
            people=positions,
            ids=ids,
            walls=walls,
            person_radius=self.layout.scenario.crowd.radius,
        )

    def accept(self, state: State, command: Command) -> None:
        self._control = self._drive.control(self._motion(state), command)

    def servo(self, state: State) -> Array:
        if self._rolling is None:
            return self._drive.accelerate(state.velocity, self._control, self.dt)
        motion = self._motion(state)
        self._rolling = self._drive.advance(motion, self._control, self.dt)
        return (self._rolling.pose - motion.pose) / self.dt

    def sample(self, state: State) -> None:
        self._rows.append((self._motion(state).pose, self.people.ids, self.people.positions.copy()))

    def trace(self) -> Trace:
        poses, ids, positions = zip(*self._rows, strict=True)
        robot, seen = np.array(poses), np.unique(np.concatenate(ids))
        people = np.full((len(robot), len(seen), 2), np.nan)
        for frame, present, points in zip(people, ids, positions, strict=True):
            frame[np.searchsorted(seen, present)] = points
        trace = {"robot": robot[:, :2].copy(), "people": people, "person_ids": seen}
        return trace if self._rolling is None else trace | {"heading": np.unwrap(robot[:, 2])}

    def details(self) -> dict[str, Any]:
        delays = self.people.delays
        return {
            "delayed_arrivals": int(np.count_nonzero(delays)),
            "arrival_delay_s": round(float(delays.sum()), 6),
            **self._manners.figures(),
        }

    def _motion(self, state: State) -> Motion:
        """Engines move a plain disc, so a differential base's heading and twist are kept here."""
        if self._rolling is None:
            return Motion(state.position, state.velocity)
        heading = self._rolling.pose[2] if state.heading is None else state.heading
        return Motion(np.array([*state.position.tolist(), heading]), self._rolling.rates)

    def _touching(self, gaps: Array, least: float) -> dict[str, float]:
        """The gaps below `APART_M`, by name."""
        if least >= APART_M:
            self._scrapes.clear()
            return {}
        ids = self.people.ids
        to_people, to_walls = np.split(gaps, [len(ids)])
        close = {
            f"person {ids[n]}": float(to_people[n]) for n in np.flatnonzero(to_people < APART_M)
        }
        touched = np.flatnonzero(to_walls < APART_M).tolist()
        self._scrapes = _scrapes(touched, self._scrapes, self.layout.walls)
        for wall, first in self._scrapes.items():
            name = f"wall {first}"
            close[name] = min(float(to_walls[wall]), close.get(name, math.inf))
        return close


def _scrapes(touched: list[int], before: dict[int, int], walls: Array) -> dict[int, int]:
    """For each touched wall, the one on which its scrape began. A scrape goes on round corners."""
    known = dict(before)
    for wall in touched:
        ends = walls[wall].reshape(2, 1, 2)
        joined = (
            first
            for other, first in known.items()
            if lengths(ends - walls[other].reshape(2, 2)).min() < APART_M
        )
        known.setdefault(wall, next(joined, wall))
    return {wall: known[wall] for wall in touched}


@kernel
def _gaps(
    before: Array, now: Array, radius: float, people: Array, walls: Array
) -> tuple[Array, float, float, float]:
    """Gaps [N + W] to people and walls, the least to a person and to any, and the distance moved.

    A wall within a step's length is measured along the whole step: a small, fast base could
    otherwise clip a corner between two.
    """
    x, y, to_people, to_walls = now[0], now[1], math.inf, math.inf
    gaps, moved = np.empty(len(people) + len(walls)), norm(x - before[0], y - before[1])
    for n in range(len(people)):
        gaps[n] = norm(people[n, 0] - x, people[n, 1] - y) - people[n, 4] - radius
        to_people = min(to_people, gaps[n])
    for w in range(len(walls)):
        distance = norm(*offset_from_wall(x, y, walls[w]))
        if distance < radius + moved:
            distance = norm(*sweep_offset(before[0], before[1], x, y, walls[w]))
        gaps[len(people) + w] = distance - radius
        to_walls = min(to_walls, distance - radius)
    return gaps, to_people, min(to_people, to_walls), moved
